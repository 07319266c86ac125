"""Separation of acquisitions that cover the same region but are different scans."""

from dataclasses import replace

import numpy as np

from .acquisitions import SliceAcquisition
from .dimensions import Dimension
from .grouping import group_by
from .stacks import Stack, concatenate_stacks
from .timing import get_values, label_time_clusters, sort_by_acquisition

_MIN_SLICE_DISTANCE = 0.85  # as a fraction of the slice spacing or thickness; closer slices overlap
_MAX_SLAB_OVERLAP = 0.5  # fraction of the smaller slab's slices that a CT slab can share with the next
_MAX_TRIGGER_DIFFERENCE_MS = 100.0
_MIN_PASS_SLICE_COUNT = 4
_MIN_SCAN_FRACTION = 0.7  # of all slice positions, for a run of series to count as a scan of its own


def split_passes(stack: Stack) -> list[Stack]:
    """Divide the `stack` of one series where its acquisitions conflict. Slabs and repeated slices stay together."""
    first_frames = [acquisition.frames[0] for acquisition in stack.acquisitions]
    is_volume = stack.dimension is Dimension.ACQUISITION
    keys = {
        acquisition: (frame.coordinates.acquisition_number, is_volume and frame.coordinates.phase_percent, cluster)
        for acquisition, frame, cluster in zip(
            stack.acquisitions, first_frames, label_time_clusters(first_frames), strict=True
        )
    }
    groups = group_by(stack.acquisitions, keys.__getitem__)
    if len(groups) == 1 and not stack.is_mr and is_volume:
        groups = _split_at_table_returns(stack)
    if len(groups) == 1 or len(scans := separate_conflicts([Stack(group, stack.contrast) for group in groups])) == 1:
        return [stack]
    numbers = [scan[0].frames[0].coordinates.acquisition_number for scan in scans]
    has_numbers = None not in numbers and len(set(numbers)) == len(numbers)
    labels = [f"acquisition {number:g}" if has_numbers else f"pass {n}" for n, number in enumerate(numbers, 1)]
    return [replace(concatenate_stacks(scan), label=label) for scan, label in zip(scans, labels, strict=True)]


def _split_at_table_returns(stack: Stack) -> list[list[SliceAcquisition]]:
    """Return the runs in which the position is monotonic in the instance number, unless that number is arbitrary."""
    numbers = get_values(stack.frames, "instance_number")
    if numbers is None or len(set(numbers)) < len(numbers) or len(numbers) < 2 * _MIN_PASS_SLICE_COUNT:
        return [stack.acquisitions]
    order = np.argsort(numbers)
    steps_mm = np.diff([stack.frames[index].plane.position @ stack.plane.normal for index in order])
    runs = np.split(order, np.flatnonzero(steps_mm * np.median(steps_mm) < 0) + 1)
    if min(map(len, runs)) < _MIN_PASS_SLICE_COUNT:
        return [stack.acquisitions]
    return [[stack.acquisitions[index] for index in run] for run in runs]


def separate_conflicts(slabs: list[Stack]) -> list[list[Stack]]:
    """Assign each slab, in order of acquisition, to the first scan that holds no conflicting slab."""
    normal = slabs[0].plane.normal
    positions_mm = {slab: np.sort([items[-1].plane.center @ normal for items in slab.slices]) for slab in slabs}
    extents_mm = {slab: (float(values[0]), float(values[-1])) for slab, values in positions_mm.items()}

    def is_conflict(first: Stack, second: Stack) -> bool:
        if extents_mm[first][1] < extents_mm[second][0] or extents_mm[second][1] < extents_mm[first][0]:
            return False
        larger, smaller = sorted((first, second), key=lambda slab: -len(slab.slices))
        return _is_conflict(larger, positions_mm[larger], smaller, positions_mm[smaller])

    scans: list[list[Stack]] = []
    for slab in sort_by_acquisition(slabs):
        if scan := next((scan for scan in scans if not any(is_conflict(other, slab) for other in scan)), None):
            scan.append(slab)
        else:
            scans.append([slab])
    return scans


def _is_conflict(larger: Stack, larger_mm: np.ndarray, smaller: Stack, smaller_mm: np.ndarray) -> bool:
    """Whether `smaller` is interleaved with `larger`, or is a second CT pass through the same slice positions."""
    if len(larger_mm) == 1:
        return False
    distances_mm = np.abs(smaller_mm[:, None] - larger_mm).min(axis=1)
    is_repeat = distances_mm <= concatenate_stacks([larger, smaller]).position_tolerance_mm
    if not larger.is_mr and is_repeat.sum() > max(2, _MAX_SLAB_OVERLAP * len(smaller_mm)):
        return True
    min_distance_mm = float(np.median(np.diff(larger_mm)))
    if larger.is_mr and _have_same_phase(larger, smaller):  # MR acquires odd and even slices separately
        min_distance_mm = min(min_distance_mm, larger.frames[0].protocol.slice_thickness_mm or np.inf)
    is_inside = (smaller_mm > larger_mm[0]) & (smaller_mm < larger_mm[-1])
    return bool((is_inside & ~is_repeat & (distances_mm < _MIN_SLICE_DISTANCE * min_distance_mm)).any())


def _have_same_phase(first: Stack, second: Stack) -> bool:
    first_ms, second_ms = (get_values(stack.frames, "trigger_time_ms") for stack in (first, second))
    if first.dimension is not Dimension.ACQUISITION or first_ms is None or second_ms is None:
        return True
    return bool(abs(np.median(first_ms) - np.median(second_ms)) <= _MAX_TRIGGER_DIFFERENCE_MS)


def split_repeated_scans(stacks: list[Stack]) -> list[list[Stack]]:
    """Divide `stacks`, in order of acquisition, where most slices are acquired again, as at rest and under stress."""
    slices = concatenate_stacks(stacks).slices
    slice_indices = {acquisition: index for index, items in enumerate(slices) for acquisition in items}
    coverages = [{slice_indices[acquisition] for acquisition in stack.acquisitions} for stack in stacks]
    if sum(map(len, coverages)) == len(slices):
        return [stacks]
    scores = {}
    for index in range(1, len(stacks)):
        counts = [len(set().union(*part)) for part in (coverages[:index], coverages[index:])]
        if min(counts) > _MIN_SCAN_FRACTION * len(slices):
            scores[index] = sum(counts), len(coverages[index])
    if not scores:
        return [stacks]
    index = max(scores, key=scores.__getitem__)
    return split_repeated_scans(stacks[:index]) + split_repeated_scans(stacks[index:])
