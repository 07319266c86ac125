"""Division of the frames of one series by image type, echo, slice and acquisition."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np

from .dimensions import Component, Dimension, get_component
from .frames import Frame, Plane
from .grouping import group_by
from .timing import find_varying_dimension, get_phase_values, has_repeated_phases, label_time_clusters

ECHO_TIME_TOLERANCE_MS = 0.7  # the shortest echo time varies between breath-holds; real echoes are further apart

_POSITION_TOLERANCE_MM = 0.05
_POSITION_TOLERANCE_FRACTION = 0.05  # of the slice thickness; the larger tolerance applies
_MAX_START_FRACTION = 0.35  # of the range of phases, for the first phase of an acquisition


@dataclass(frozen=True)
class Contrast:
    """An image type and echo. `image_type` is empty unless it alone distinguishes images of the same slice."""

    component: Component
    is_derived: bool
    image_type: tuple[str, ...]
    echo_number: int

    @property
    def rank(self) -> tuple[int, int]:
        """Lower is preferred."""
        return list(Component).index(self.component), self.echo_number

    def __str__(self) -> str:
        component = f"{self.component.value} images" * (self.component is not Component.MAGNITUDE)
        echo = f"echo {self.echo_number}" * (self.echo_number > 1)
        return ", ".join(filter(None, [component, "/".join(self.image_type[2:]), echo]))


@dataclass(frozen=True, eq=False)
class SliceAcquisition:
    """One acquisition of one slice. Its `frames` differ along `dimension`; for ACQUISITION there is only one."""

    frames: list[Frame]
    dimension: Dimension

    @property
    def plane(self) -> Plane:
        return self.frames[0].plane


def get_position_tolerance_mm(plane: Plane) -> float:
    return max(_POSITION_TOLERANCE_MM, _POSITION_TOLERANCE_FRACTION * min(plane.thickness_mm, 10))


def cluster_values(values: np.ndarray, tolerance: float) -> list[np.ndarray]:
    """Return the indices of `values` in ascending clusters, which end at each gap over `tolerance`."""
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order]) > tolerance) + 1)


def group_by_position(frames: list[Frame]) -> list[list[Frame]]:
    """Group `frames` of the same sampling by slice position, keeping their order."""
    positions_mm = np.array([frame.plane.position for frame in frames]) @ frames[0].plane.normal
    clusters = cluster_values(positions_mm, get_position_tolerance_mm(frames[0].plane))
    return [[frames[index] for index in sorted(indices)] for indices in clusters]


def split_contrasts(frames: list[Frame]) -> dict[Contrast, list[Frame]]:
    """Divide `frames` of one series and sampling. Only a difference within a slice makes an echo time a dimension."""
    slices = group_by_position(frames)
    has_variants = 2 * sum(map(_has_image_type_variants, slices)) > len(slices)
    contrasts = defaultdict(list)
    for slice_frames in slices:
        for frame, echo_number in zip(slice_frames, _number_echoes(slice_frames), strict=True):
            terms = frame.coordinates.image_type
            contrasts[Contrast(get_component(terms), "DERIVED" in terms, terms * has_variants, echo_number)].append(
                frame
            )
    return contrasts


def _has_image_type_variants(frames: list[Frame]) -> bool:
    image_types = {frame.coordinates.image_type for frame in frames}
    return len(image_types) > len({(get_component(terms), "DERIVED" in terms) for terms in image_types})


def _number_echoes(frames: list[Frame]) -> list[int]:
    numbers = [int(frame.coordinates.echo_number) for frame in frames]
    times_ms = [frame.coordinates.echo_time_ms or 0 for frame in frames]
    if len(set(numbers)) == 1 and len(set(times_ms)) > 1:
        for offset, indices in enumerate(cluster_values(np.array(times_ms), ECHO_TIME_TOLERANCE_MS)):
            for index in indices:
                numbers[index] += offset
    return numbers


def find_series_dimension(slices: list[list[Frame]]) -> Dimension:
    """Return the dimension that varies in most `slices`, so that a few incomplete or repeated ones do not decide."""
    counts = Counter(map(find_varying_dimension, slices))
    return max(Dimension, key=counts.__getitem__)


def split_acquisitions(frames: list[Frame]) -> list[SliceAcquisition]:
    """Divide `frames` of one sampling and contrast, which are in instance order, by slice and acquisition."""
    slices = group_by_position(frames)
    dimension = find_series_dimension(slices)
    if dimension is Dimension.ACQUISITION:
        return [SliceAcquisition([frame], dimension) for slice_frames in slices for frame in slice_frames]
    if dimension is Dimension.CARDIAC_PHASE:
        typical_count = get_mode([len(slice_frames) for slice_frames in slices])
        slices = [cycle for slice_frames in slices for cycle in _split_cycles(slice_frames, typical_count)]
    return [SliceAcquisition(slice_frames, dimension) for slice_frames in slices]


def get_mode(counts: list[int]) -> int:
    """Return the most frequent value, and the largest of equally frequent ones."""
    return max(Counter(counts).items(), key=lambda item: item[::-1])[0]


def _split_cycles(frames: list[Frame], typical_count: int) -> list[list[Frame]]:
    """Divide the `frames` of one slice into acquisitions that each start the cardiac cycle anew."""
    phases, phase_count = get_phase_values(frames), frames[0].protocol.phase_count or typical_count
    has_excess_frames = len(frames) > phase_count
    for keys in _generate_acquisition_keys(frames):
        if 1 < len(set(keys)) < len(frames):
            groups = group_by(range(len(frames)), keys.__getitem__)
            if _are_cycles(groups, phases):
                return [cycle for g in groups for cycle in _split_cycles([frames[i] for i in g], typical_count)]
    if len({(frame.series.number, frame.coordinates.instance_number, frame.index) for frame in frames}) < len(frames):
        return [frames]
    if phases is None:
        is_repeated = has_excess_frames and len(frames) % phase_count == 0 and phase_count > 1
        return [list(batch) for batch in batched(frames, phase_count)] if is_repeated else [frames]
    if has_excess_frames or has_repeated_phases(phases):
        groups = [run.tolist() for run in np.split(np.arange(len(frames)), np.flatnonzero(np.diff(phases) <= 0) + 1)]
        if _are_cycles(groups, phases):
            return [[frames[index] for index in group] for group in groups]
    return [frames]


def _generate_acquisition_keys(frames: list[Frame]) -> Iterator[Sequence[Hashable]]:
    """Yield each attribute that can separate acquisitions. Any of them can also vary within one."""
    yield [frame.path for frame in frames]
    yield [frame.coordinates.acquisition_number for frame in frames]
    yield label_time_clusters(frames)
    if get_phase_values(frames) is not None:
        yield [frame.coordinates.temporal_index for frame in frames]


def _are_cycles(groups: list[list[int]], phases: np.ndarray | None) -> bool:
    """Whether each group of indices into `phases` starts near the first phase, rather than continuing another group."""
    if phases is None:
        return min(map(len, groups)) > 1
    starts, ends = np.array([(phases[group].min(), phases[group].max()) for group in groups]).T
    is_overlapping = starts.max() <= np.sort(ends)[-2:][0]
    return bool(is_overlapping and starts.max() <= phases.min() + _MAX_START_FRACTION * np.ptp(phases))
