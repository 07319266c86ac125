"""The header of each frame, in one representation for classic and enhanced DICOM files."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset

from ...errors import InputError
from ...images.volumes import Vitals
from ...limits import check_size
from ..error_context import register_redacted_terms
from .dimensions import Coordinates, Protocol, read_coordinates, read_protocol
from .files import FrameTags, guard_parsing, read_dataset
from .identity import Instance, read_instance

_NON_SCAN_MODALITIES = {"SEG": "a segmentation", "RTDOSE": "a dose map"}
_MIN_PARALLEL_COSINE = np.cos(np.radians(1))


class NotAScanError(InputError):
    """A valid DICOM file that contains `content` instead of a scan."""

    def __init__(self, content: str) -> None:
        super().__init__(f"The file holds {content}, not a scan.")
        self.content = content


@dataclass(frozen=True, eq=False)
class Plane:
    """A frame's geometry in LPS mm: the first pixel's `position`, and (2, 3) `steps` to the next row and column."""

    shape: tuple[int, int]
    steps: np.ndarray
    position: np.ndarray
    thickness_mm: float

    @cached_property
    def normal(self) -> np.ndarray:
        normal = np.cross(self.steps[1], self.steps[0])
        return normal / np.linalg.norm(normal)

    @cached_property
    def center(self) -> np.ndarray:
        return self.position + np.subtract(self.shape, 1) / 2 @ self.steps

    def is_parallel(self, other: "Plane") -> bool:
        return bool(abs(self.normal @ other.normal) > _MIN_PARALLEL_COSINE)

    def has_same_sampling(self, other: "Plane") -> bool:
        """Whether `other` has the same shape, pixel spacing and orientation, up to rounding."""
        return self.shape == other.shape and abs(self.steps - other.steps).max() < 2e-3 * abs(self.steps).max()


@dataclass(frozen=True)
class Series:
    """A DICOM series. `study_key` is (StudyInstanceUID, PatientID)."""

    study_key: tuple[str, str]
    uid: str
    number: int
    description: str
    modality: str


@dataclass(frozen=True, eq=False)
class Frame:
    """The header of one 2-D image.

    Attributes:
        index: Zero-based frame index within the file `path`.
        plane, coordinates: The frame's position along the slice dimension, and along all other dimensions.
        stored_plane: The geometry of the stored pixels, if they must be resampled to `plane`.
    """

    path: Path
    index: int
    instance: Instance
    series: Series
    plane: Plane
    coordinates: Coordinates
    protocol: Protocol
    vitals: Vitals
    stored_plane: Plane | None = None


def read_frames(path: Path) -> list[Frame]:
    """Read the header of each frame in the file `path`. Raise NotAScanError if it contains no CT- or MR-like image."""
    with guard_parsing(path):
        dataset = read_dataset(path)
        patient_names = re.findall(r"[^\W_]+", str(dataset.get("PatientName", "")))
        register_redacted_terms([*patient_names, str(dataset.get("PatientID", ""))])
        if content := _describe_non_scan(dataset):
            raise NotAScanError(content)
        frame_count = int(dataset.get("NumberOfFrames") or 1)
        check_size((dataset.Columns, dataset.Rows))
        if frame_count > 1 and frame_count > len(dataset.get("PerFrameFunctionalGroupsSequence") or []):
            raise NotAScanError("several frames without a position for each")
        tags = FrameTags(dataset, 0)
        instance = read_instance(tags)
        return [_read_frame(path, index, instance, tags.select_frame(index)) for index in range(frame_count)]


def read_plane(tags: FrameTags) -> Plane:
    """Read a frame's geometry. Raise NotAScanError if it is absent or degenerate."""
    position = tags.get_numbers("ImagePositionPatient", "PlanePositionSequence", 3)
    axes = tags.get_numbers("ImageOrientationPatient", "PlaneOrientationSequence", 6)
    spacing = tags.get_numbers("PixelSpacing", "PixelMeasuresSequence", 2)
    if position is None or axes is None or spacing is None or spacing.min() <= 0:
        raise NotAScanError("an image without position or pixel size")
    if abs(axes[:3] @ axes[3:]) > 0.5 or min(axes[:3] @ axes[:3], axes[3:] @ axes[3:]) < 0.5:
        raise NotAScanError("an image without a valid orientation")
    directions = axes.reshape(2, 3)[::-1]
    steps = directions * (spacing / np.linalg.norm(directions, axis=1))[:, None]
    distances_mm = (tags.get_number(key, "PixelMeasuresSequence") for key in ("SpacingBetweenSlices", "SliceThickness"))
    shape = int(tags.get("Rows")), int(tags.get("Columns"))
    return Plane(shape, steps, position, abs(next(filter(None, distances_mm), 1.0)))


def _describe_non_scan(dataset: Dataset) -> str | None:
    if "Rows" not in dataset:
        sop_class = dataset.get("SOPClassUID") or dataset.file_meta.MediaStorageSOPClassUID
        if re.search(r"(MR|CT) Image Storage", sop_class.name):
            raise EOFError("An image storage instance has no Rows attribute.")
        return "a report, plan or other record"
    if dataset.get("SamplesPerPixel", 1) != 1 or dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
        return "a colour image"
    if "MOSAIC" in (dataset.get("ImageType") or ""):
        return "a mosaic of slices"
    return _NON_SCAN_MODALITIES.get(dataset.get("Modality", ""))


def _read_frame(path: Path, index: int, instance: Instance, tags: FrameTags) -> Frame:
    series = Series(
        instance.study_key,
        tags.get_text("SeriesInstanceUID"),
        instance.series_number,
        tags.get_text("SeriesDescription"),
        tags.get_text("Modality"),
    )
    protocol = read_protocol(tags, instance.is_multiframe)
    vitals = _read_vitals(tags, protocol.rr_interval_ms)
    return Frame(path, index, instance, series, read_plane(tags), read_coordinates(tags), protocol, vitals)


def _read_vitals(tags: FrameTags, rr_interval_ms: float | None) -> Vitals:
    size = tags.get_number("PatientSize")  # in meters by the standard, but often entered in cm
    vitals = Vitals.from_header(tags.get_number("HeartRate"), size and 100 * size, tags.get_number("PatientWeight"))
    return Vitals.from_header(rr_interval_ms and 60_000 / rr_interval_ms, size, None).override(vitals)
