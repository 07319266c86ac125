"""Decoding of DICOM pixel data."""

import re
import struct
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import MultiFrameGrayscaleWordSecondaryCaptureImageStorage, generate_uid

from ...errors import InputError
from .files import FrameTags, guard_parsing, read_dataset

_ITEM_TAG = b"\xfe\xff\x00\xe0"
_JPEG_FRAME_HEADER = re.compile(rb"\xff[\xc0-\xc3\xf7]\x00\x0b(.....)\x01", re.DOTALL)
_PIXEL_KEYWORDS = (
    *("Rows", "Columns", "NumberOfFrames", "SamplesPerPixel"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation", "PixelData"),
)
_RESCALE_KEYWORDS = (
    *("PhotometricInterpretation", "Modality", "RescaleSlope", "RescaleIntercept"),
    *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"),
)


def read_rescaled_frames(path: Path, indices: Sequence[int]) -> Iterator[np.ndarray]:
    """Yield the (row, column) frames at `indices` in modality units, such as HU, with MONOCHROME2 polarity."""
    with guard_parsing(path):
        dataset = read_dataset(path, load_pixels=True, keywords=_PIXEL_KEYWORDS + _RESCALE_KEYWORDS)
        images = decode_pixels(dataset, path)
        tags = FrameTags(dataset, 0)
        rescales = [_read_rescale(tags.select_frame(index)) for index in indices]
    for index, (slope, intercept) in zip(indices, rescales, strict=True):
        yield images[index] if (slope, intercept) == (1, 0) else images[index] * np.float32(slope) + intercept


def decode_pixels(dataset: Dataset, path: Path) -> np.ndarray:
    """Return the (frame, row, column) stored values. Call this inside `guard_parsing`."""
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        pixels = dataset.pixel_array
    except (RuntimeError, OverflowError) as error:  # OverflowError: pydicom 2 on NumPy 2, with signed JPEG 2000
        try:
            pixels = _decode_with_itk(dataset)
        except InputError:
            message = f"The pixels of {path.name} ({syntax.name}) cannot be decoded. Export the series uncompressed."
            raise InputError(message) from error
    return pixels.reshape(-1, dataset.Rows, dataset.Columns)


def _read_rescale(tags: FrameTags) -> tuple[float, float]:
    """Return (slope, intercept), which also invert MONOCHROME1 unless the modality is CT."""
    slope = tags.get_number("RescaleSlope", "PixelValueTransformationSequence") or 1.0
    intercept = tags.get_number("RescaleIntercept", "PixelValueTransformationSequence") or 0.0
    if tags.get("PhotometricInterpretation") != "MONOCHROME1" or tags.get("Modality") == "CT":
        return slope, intercept
    inversion_offset = -1 if tags.get("PixelRepresentation") else 2 ** int(tags.get("BitsStored")) - 1
    return -slope, intercept + slope * inversion_offset


def _check_encapsulated_data(dataset: Dataset) -> None:
    """Reject invalid fragment lengths, on which GDCM hangs, and JPEG headers that contradict `dataset` and crash it."""
    stream, offset = dataset.PixelData, 0
    while stream.startswith(_ITEM_TAG, offset):
        offset += 8 + int.from_bytes(stream[offset + 4 : offset + 8], "little")
    if offset != len(stream):
        raise ValueError(f"The fragments of PixelData end at byte {offset}, expected {len(stream)}.")
    for header in _JPEG_FRAME_HEADER.findall(stream):
        bit_count, *shape = struct.unpack(">BHH", header)
        if not 2 <= bit_count <= min(dataset.BitsAllocated, 16) or shape != [dataset.Rows, dataset.Columns]:
            raise ValueError(f"The JPEG header ({bit_count} bits, shape {shape}) contradicts the image pixel module.")


def _decode_with_itk(dataset: Dataset) -> np.ndarray:
    """Decode with ITK's GDCM what pydicom cannot: lossless JPEG, and JPEG-LS if pyjpegls is not installed.

    ITK reads only files. The temporary file contains only `_PIXEL_KEYWORDS`, so ITK applies no rescale and no patient
    identifier is written to disk.
    """
    from ..formats.itk import read_with_itk

    _check_encapsulated_data(dataset)
    copy = Dataset()
    copy.update({dataset[key].tag: dataset[key] for key in _PIXEL_KEYWORDS if key in dataset})
    copy.PhotometricInterpretation = "MONOCHROME2"
    copy.file_meta = FileMetaDataset()
    copy.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    copy.SOPClassUID = copy.file_meta.MediaStorageSOPClassUID = MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    copy.SOPInstanceUID = copy.file_meta.MediaStorageSOPInstanceUID = generate_uid()
    copy.is_little_endian, copy.is_implicit_VR = True, False
    with tempfile.TemporaryDirectory() as directory:
        copy.save_as(Path(directory, "pixels.dcm"), write_like_original=False)
        return read_with_itk(Path(directory, "pixels.dcm")).voxels
