"""MetaImage, PNG and TIFF files, through SimpleITK."""

import errno
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import SimpleITK as sitk

from ...errors import InputError
from ...images.itk import from_itk, to_itk
from ...images.volumes import LabelMap, Scan
from ...limits import check_size
from ..filenames import get_extension
from .raw_image import RawImage, has_layers, move_components_to_phases

_IMAGE_IO_NAMES = {".mha": "Meta", ".mhd": "Meta", ".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF", ".dcm": "GDCM"}
_STDERR_DESCRIPTOR = 2
_stderr_lock = threading.Lock()


def to_raw_image(image: sitk.Image, is_color: bool | None = None) -> RawImage:
    """Convert `image`, keeping the metadata that describes Slicer segments and sequences.

    Args:
        is_color: Whether its components are color channels. By default they are if it is like an 8-bit 2-D bitmap.
    """
    voxels, grid = from_itk(image)
    if is_color is None:
        is_color = grid.is_2d and voxels.dtype == "uint8" and len(voxels) in (3, 4)
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if key.startswith(("Segment", "axis 0"))}
    if "axis 0 index values" in fields and voxels.shape[1] == 1:
        return RawImage(voxels.swapaxes(0, 1), grid, fields=fields)
    return RawImage(
        voxels if is_color or has_layers(fields) else move_components_to_phases(voxels), grid, fields=fields
    )


def read_with_itk(path: Path) -> RawImage:
    """Read `path` with the ImageIO for its extension, checking the size limits before the voxels are loaded."""
    io_name = _IMAGE_IO_NAMES[get_extension(path)]
    reader = sitk.ImageFileReader()
    reader.SetImageIO(f"{io_name}ImageIO")
    read_error = InputError(f"The file is damaged, cut short, or not a {io_name.replace('Meta', 'MetaImage')} file.")
    with _use_ascii_path(path, is_output=False) as ascii_path, _capture_stderr() as stderr:
        try:
            reader.SetFileName(str(ascii_path))
            reader.ReadImageInformation()
            size = reader.GetSize()
            check_size([*size[:3], *size[4:], reader.GetNumberOfComponents()], size[3] if len(size) > 3 else 1)
            image = reader.Execute()
        except RuntimeError as error:
            raise read_error from error
        if io_name == "Meta" and stderr.tell():  # MetaIO reports truncated data on stderr only
            raise read_error
    return to_raw_image(image, is_color=io_name != "Meta")  # MetaImage cannot declare color


def write_with_itk(path: Path, volume: Scan | LabelMap) -> None:
    """Write `volume` and read it back, because ITK does not detect every failed write."""
    try:
        with _use_ascii_path(path, is_output=True) as ascii_path, _capture_stderr():
            sitk.WriteImage(to_itk(volume), str(ascii_path), useCompression=True)
        read_with_itk(path)
    except (RuntimeError, InputError) as error:
        raise OSError(errno.EIO, "not all of it reached the disk, which may be full") from error


@contextmanager
def _use_ascii_path(path: Path, is_output: bool) -> Iterator[Path]:
    """Redirect a non-ASCII `path` to a temporary copy: on Windows, ITK opens only paths in the system code page."""
    if str(path).isascii() or get_extension(path) == ".mhd":  # a .mhd header refers to its data file by name
        yield path
        return
    with tempfile.TemporaryDirectory() as directory:
        ascii_path = Path(directory, f"image{get_extension(path)}")
        if not is_output:
            shutil.copyfile(path, ascii_path)
        yield ascii_path
        if is_output:
            shutil.copyfile(ascii_path, path)


@contextmanager
def _capture_stderr() -> Iterator[IO[bytes]]:
    """Redirect file descriptor 2, to which ITK's C libraries write directly, to a temporary file."""
    with _stderr_lock, tempfile.TemporaryFile(buffering=0) as file, ExitStack() as exit_stack:
        with suppress(OSError):  # a GUI process may have no stderr
            original_descriptor = os.dup(_STDERR_DESCRIPTOR)
            exit_stack.callback(os.close, original_descriptor)
            exit_stack.callback(os.dup2, original_descriptor, _STDERR_DESCRIPTOR)
            os.dup2(file.fileno(), _STDERR_DESCRIPTOR)
        yield file
