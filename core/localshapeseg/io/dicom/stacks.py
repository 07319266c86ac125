"""A stack of parallel slices, each with all its acquisitions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .acquisitions import Contrast, SliceAcquisition, cluster_values, get_mode, get_position_tolerance_mm
from .dimensions import Dimension
from .frames import Frame, Plane, Series
from .grouping import group_by, group_by_match
from .timing import get_phase_values, is_whole_heartbeat, sort_by_acquisition

SPACING_TOLERANCE = 0.1  # maximum deviation of a slice from even spacing, as a fraction of the spacing
_REPEAT_TOLERANCE = 0.4  # maximum offset of a repeated breath-hold, as a fraction of the slice spacing


@dataclass(frozen=True, eq=False)
class Stack:
    """Parallel slices of one `contrast` that form one scan. `label` distinguishes it from others of its series."""

    acquisitions: list[SliceAcquisition]
    contrast: Contrast
    label: str = ""

    @cached_property
    def frames(self) -> list[Frame]:
        return [frame for acquisition in self.acquisitions for frame in acquisition.frames]

    @property
    def dimension(self) -> Dimension:
        return self.acquisitions[0].dimension

    @cached_property
    def series(self) -> list[Series]:
        return sorted({frame.series for frame in self.frames}, key=lambda series: (series.number, series.uid))

    @cached_property
    def plane(self) -> Plane:
        """A plane with the most frequent sampling, which defines the normal."""
        planes = (acquisition.plane for acquisition in self.acquisitions)
        return max(group_by_match(planes, Plane.has_same_sampling), key=len)[0]

    @property
    def is_mr(self) -> bool:
        return self.series[0].modality == "MR"

    @cached_property
    def position_tolerance_mm(self) -> float:
        """The largest distance between two acquisitions of the same slice. MR operators reposition a repeat."""
        tolerance_mm = get_position_tolerance_mm(self.plane)
        if not self.is_mr or (self.dimension is not Dimension.CARDIAC_PHASE and len(self.series) == 1):
            return tolerance_mm
        groups = group_by(self.acquisitions, lambda acquisition: acquisition.frames[0].series)
        gaps_mm = np.concatenate([np.diff(np.sort(self._get_positions_mm(group))) for group in groups])
        gaps_mm = gaps_mm[gaps_mm > tolerance_mm]
        spacing_mm = min(self.plane.thickness_mm, np.percentile(gaps_mm, 75) if len(gaps_mm) else np.inf)
        return max(tolerance_mm, _REPEAT_TOLERANCE * float(spacing_mm))

    @cached_property
    def slices(self) -> list[list[SliceAcquisition]]:
        """The acquisitions of each slice from first to last, with the slices in ascending order along the normal."""
        clusters = cluster_values(self._get_positions_mm(self.acquisitions), self.position_tolerance_mm)
        slices = [[self.acquisitions[index] for index in indices] for indices in clusters]
        return [sort_by_acquisition(items) if len(items) > 1 else items for items in slices]

    @cached_property
    def slice_positions_mm(self) -> np.ndarray:
        """The last acquisitions' positions, or the first ones' if only those are evenly spaced."""
        last_mm, first_mm = (self._get_positions_mm([items[index] for items in self.slices]) for index in (-1, 0))
        return first_mm if _is_evenly_spaced(first_mm) and not _is_evenly_spaced(last_mm) else last_mm

    @property
    def is_evenly_spaced(self) -> bool:
        return _is_evenly_spaced(self.slice_positions_mm)

    @cached_property
    def is_cine(self) -> bool:
        """Whether the frames of most slices span one heartbeat, or are cardiac phases without stated times."""
        if self.dimension is not Dimension.CARDIAC_PHASE:
            return False
        cycles = [items[-1].frames for items in self.slices]
        return 2 * sum(is_whole_heartbeat(frames) or get_phase_values(frames) is None for frames in cycles) >= len(
            cycles
        )

    def _get_positions_mm(self, acquisitions: list[SliceAcquisition]) -> np.ndarray:
        return np.array([acquisition.plane.center for acquisition in acquisitions]) @ self.plane.normal

    def __str__(self) -> str:
        first, last, slice_count = self.series[0], self.series[-1], len(self.slices)
        numbers = f"{first.number}" if first.number == last.number else f"{first.number} to {last.number}"
        frame_count = get_mode([len(items[-1].frames) for items in self.slices])
        frames = f"{frame_count} phase{'s' * (frame_count > 1)}"
        if self.dimension not in (Dimension.CARDIAC_PHASE, Dimension.ACQUISITION):
            frames = f"{frame_count} values of {self.dimension.value}"
        details = [first.description, str(self.contrast), self.label, f"{slice_count} slice{'s' * (slice_count > 1)}"]
        return f"series {numbers} ({', '.join(filter(None, [*details, frames]))})"


def concatenate_stacks(stacks: list[Stack]) -> Stack:
    if len(stacks) == 1:
        return stacks[0]
    return Stack([acquisition for stack in stacks for acquisition in stack.acquisitions], stacks[0].contrast)


def _is_evenly_spaced(positions_mm: np.ndarray) -> bool:
    if len(positions_mm) < 3:
        return True
    expected_mm, spacing_mm = np.linspace(positions_mm[0], positions_mm[-1], len(positions_mm), retstep=True)
    return bool(np.abs(positions_mm - expected_mm).max() <= SPACING_TOLERANCE * spacing_mm)
