"""Grouping of a study's frames into stacks: each series is divided by its dimensions, and then series are joined."""

from collections.abc import Hashable, Iterator

from .acquisitions import (
    ECHO_TIME_TOLERANCE_MS,
    Contrast,
    find_series_dimension,
    group_by_position,
    split_acquisitions,
    split_contrasts,
)
from .descriptions import are_related, is_marked_as_repeat, list_conditions, list_words
from .dimensions import Dimension
from .frames import Frame
from .grouping import group_by, group_by_match
from .passes import separate_conflicts, split_passes, split_repeated_scans
from .stacks import Stack, concatenate_stacks
from .timing import get_phase_values, is_whole_heartbeat

_MIN_MR_SERIES_PER_SLICE = 3  # for single-phase MR series to be the frames of one scan
_MAX_CT_SLAB_SLICE_COUNT = 2  # larger CT series are scans of their own, unless they are contiguous
_MAX_HEART_RATE_RATIO = 1.3  # between a breath-hold and its repeat under another description


def find_stacks(frames: list[Frame]) -> list[Stack]:
    """Return the scans that `frames` form. The result does not depend on the order of `frames`."""
    parts = [
        part
        for series_frames in group_by(sorted(frames, key=_get_instance_key), lambda frame: frame.series)
        for same_sampling in group_by_match(series_frames, lambda a, b: a.plane.has_same_sampling(b.plane))
        for part in split_contrasts(same_sampling).items()
    ]
    stacks = _join_series_per_phase([_create_stack(*part) for part in parts])
    stacks = [scan for stack in stacks for scan in split_passes(stack)]
    groups = [g for similar in group_by(stacks, _get_merge_key) for g in group_by_match(similar, _are_compatible)]
    return sorted((stack for group in groups for stack in _join_slabs(group)), key=lambda s: s.series[0].number)


def _get_instance_key(frame: Frame) -> tuple:
    series, coordinates = frame.series, frame.coordinates
    instance_key = coordinates.instance_number or 0, frame.index, coordinates.trigger_time_ms or 0
    phase_percent = coordinates.phase_percent or 0
    return (
        series.number,
        series.uid,
        *instance_key,
        phase_percent,
        coordinates.image_type,
        frame.plane.position.tolist(),
    )


def _create_stack(contrast: Contrast, frames: list[Frame]) -> Stack:
    return Stack(split_acquisitions(frames), contrast)


def _get_merge_key(stack: Stack) -> Hashable:
    series = stack.series[0]
    return series.study_key, series.modality, list_conditions(series.description), stack.contrast, stack.dimension


def _get_name(stack: Stack) -> str:
    return "".join(list_words(stack.series[0].description))


def _are_compatible(first: Stack, second: Stack) -> bool:
    """Whether echo time and geometry agree. The field of view of a cine can change between breath-holds."""
    first_ms, second_ms = (stack.frames[0].coordinates.echo_time_ms for stack in (first, second))
    if first_ms and second_ms and abs(first_ms - second_ms) > ECHO_TIME_TOLERANCE_MS:
        return False
    if first.dimension is Dimension.CARDIAC_PHASE:
        return first.plane.is_parallel(second.plane)
    return first.plane.has_same_sampling(second.plane)


def _join_series_per_phase(stacks: list[Stack]) -> list[Stack]:
    """Join single-phase series of one name that differ in cardiac phase or in inversion time."""
    joined = [stack for stack in stacks if stack.dimension is not Dimension.ACQUISITION]
    volumes = [stack for stack in stacks if stack.dimension is Dimension.ACQUISITION]
    for similar in group_by(volumes, lambda s: (_get_merge_key(s), _get_name(s), s.plane.thickness_mm)):
        for group in group_by_match(similar, _are_compatible):
            frames = [frame for stack in group for frame in stack.frames]
            is_one_scan = len(group) > 1 and _are_frames_of_one_scan(group_by_position(frames))
            joined += [_create_stack(group[0].contrast, frames)] if is_one_scan else group
    return joined


def _are_frames_of_one_scan(slices: list[list[Frame]]) -> bool:
    dimension, frames = find_series_dimension(slices), sorted(slices, key=len)[len(slices) // 2]
    if frames[0].series.modality == "MR" and len(frames) < _MIN_MR_SERIES_PER_SLICE:
        return False
    if dimension is Dimension.CARDIAC_PHASE and (phases := get_phase_values(frames)) is not None:
        return len(set(phases)) == len(phases) and is_whole_heartbeat(frames)
    return dimension is Dimension.INVERSION_TIME


def _join_slabs(stacks: list[Stack]) -> Iterator[Stack]:
    """Join the compatible `stacks` that hold different slices of one scan, or repeats of its slices."""
    if len(stacks) == 1 or _is_contiguous(stacks):
        yield concatenate_stacks(stacks)
        return
    named_stacks = [stack for same_name in group_by(stacks, _get_name) for stack in _join_same_name(same_name)]
    remaining = sorted(named_stacks, key=lambda stack: -len(stack.slices))
    while remaining:
        scan = remaining.pop(0)
        while part := next((stack for stack in remaining if _is_renamed_part(scan, stack)), None):
            remaining.remove(part)
            scan = concatenate_stacks([scan, part])
        yield scan


def _join_same_name(stacks: list[Stack]) -> list[Stack]:
    """Gaps are kept, so that a missing slice is reported if the stack is selected."""
    if len(stacks) == 1 or _is_contiguous(stacks):
        return [concatenate_stacks(stacks)]
    is_ct_volume = not stacks[0].is_mr and stacks[0].dimension is not Dimension.CARDIAC_PHASE
    if is_ct_volume and sum(len(stack.slices) > _MAX_CT_SLAB_SLICE_COUNT for stack in stacks) > 1:
        return stacks
    return [concatenate_stacks(scan) for slabs in separate_conflicts(stacks) for scan in split_repeated_scans(slabs)]


def _is_contiguous(stacks: list[Stack]) -> bool:
    """Whether `stacks` are disjoint, together evenly spaced, and not separate passes."""
    merged = concatenate_stacks(stacks)
    is_disjoint = len(merged.slices) == sum(len(stack.slices) for stack in stacks)
    return is_disjoint and merged.is_evenly_spaced and len(separate_conflicts(stacks)) == 1


def _is_renamed_part(scan: Stack, part: Stack) -> bool:
    """Whether `part`, which has another description, extends `scan` or repeats some of its slices."""
    if _get_name(scan) == _get_name(part) or not _have_same_protocol(scan, part):
        return False
    if _is_contiguous([scan, part]):
        distance_mm = abs((scan.plane.center - part.plane.center) @ scan.plane.normal)
        return len(scan.slices) > 1 or bool(distance_mm < 2 * scan.plane.thickness_mm)  # any two are evenly spaced
    descriptions = scan.series[0].description, part.series[0].description
    is_similar_cine = scan.is_cine and are_related(*descriptions) and scan.plane.has_same_sampling(part.plane)
    if not (scan.is_mr and (is_similar_cine or any(map(is_marked_as_repeat, descriptions)))):
        return False
    is_one_scan = len(separate_conflicts([scan, part])) == len(split_repeated_scans([scan, part])) == 1
    merged = concatenate_stacks([scan, part])
    return is_one_scan and (merged.is_evenly_spaced or len(merged.slices) == len(scan.slices))


def _have_same_protocol(first: Stack, second: Stack) -> bool:
    frames = first.frames[0], second.frames[0]
    rates_bpm = [frame.vitals.heart_rate_bpm or 0 for frame in frames]
    if min(rates_bpm) and max(rates_bpm) > _MAX_HEART_RATE_RATIO * min(rates_bpm):
        return False
    return len({(frame.protocol.sequence, round(frame.protocol.slice_thickness_mm or 0, 1)) for frame in frames}) == 1
