"""Selection of one frame for each slice and phase of a stack."""

from dataclasses import replace

import numpy as np

from ...errors import InputError
from ..error_context import format_list, warn_input
from .acquisitions import SliceAcquisition
from .dimensions import Dimension
from .frames import Frame, Plane
from .grouping import group_by
from .stacks import Stack
from .timing import get_acquisition_keys, get_acquisition_times_s, get_phase_values, get_values

_MAX_STEP_RATIO = 1.5  # to the normal time between phases; a longer step is a missing frame
_SELECTED_FRAMES = {  # for frames that are no cardiac phases: the coordinate, the sign of its preference, and a text
    Dimension.INVERSION_TIME: ("inversion_time_ms", 1, "The longest inversion time"),
    Dimension.FLIP_ANGLE: ("flip_angle_degrees", 1, "The largest flip angle"),
    Dimension.B_VALUE: ("b_value", -1, "The lowest b-value"),
    Dimension.ELAPSED_TIME: ("acquisition_time_s", 0, "The last image"),
}


def build_frame_table(stack: Stack) -> list[list[Frame]]:
    """Select the frames of `stack`: the last acquisition of each slice, and one phase only unless it is a cine.

    Returns:
        Frames indexed by [slice][phase], with the sampling of `stack.plane`.

    Raises:
        InputError: A slice lacks phases, or the headers state no order. Slices and phases are numbered from 1.
    """
    table = [_select_last_acquisition(stack, number, items) for number, items in enumerate(stack.slices, 1)]
    if repeats := [number for number, items in enumerate(stack.slices, 1) if len(items) > 1]:
        message = f"The series holds slice {format_list(repeats)} more than once. The last one acquired is used."
        warn_input(message, is_harmless=True)
    if stack.dimension is Dimension.CARDIAC_PHASE:
        table = _order_phases(stack, table)
        table = table if stack.is_cine else _select_one_phase(stack, table)
    elif stack.dimension is not Dimension.ACQUISITION:
        table = _select_one_frame(stack, table)
    rows = zip(table, stack.slice_positions_mm, strict=True)
    return [_align_frames(frames, stack.plane, position_mm) for frames, position_mm in rows]


def _select_last_acquisition(stack: Stack, slice_number: int, acquisitions: list[SliceAcquisition]) -> list[Frame]:
    if len(acquisitions) > 1:
        keys = get_acquisition_keys([acquisition.frames[0] for acquisition in acquisitions])
        if keys[-1] == keys[-2]:
            raise _create_order_error(stack, slice_number, [items.frames[0] for items in acquisitions[-2:]])
    return acquisitions[-1].frames


def _create_order_error(stack: Stack, slice_number: int, frames: list[Frame]) -> InputError:
    return InputError(
        f"The order of the images in {stack} is unknown: slice {slice_number} has images, such as "
        f"{frames[0].path.name} and {frames[1].path.name}, that no TriggerTime, cardiac phase, acquisition time or "
        "InstanceNumber puts in order. File names are not used. Export the series again with these attributes."
    )


def _select_one_frame(stack: Stack, table: list[list[Frame]]) -> list[list[Frame]]:
    name, sign, selection = _SELECTED_FRAMES[stack.dimension]
    selected = []
    for number, frames in enumerate(table, 1):
        keys = [
            (sign * (getattr(frame.coordinates, name) or 0), *key, frame.coordinates.trigger_time_ms or 0)
            for frame, key in zip(frames, get_acquisition_keys(frames), strict=True)
        ]
        if keys.count(max(keys)) > 1:
            raise _create_order_error(stack, number, frames)
        selected.append([frames[keys.index(max(keys))]])
    warn_input(
        f"The frames of {stack} differ in {stack.dimension.value} and not in cardiac phase, so they are no cine and "
        f"give no ejection fraction. {selection} of each slice is used."
    )
    return selected


def _select_one_phase(stack: Stack, table: list[list[Frame]]) -> list[list[Frame]]:
    first, last = table[0][0].coordinates, table[0][-1].coordinates
    extent = f"trigger times from {first.trigger_time_ms or 0:g} to {last.trigger_time_ms or 0:g} ms"
    if first.phase_percent != last.phase_percent:
        extent = f"{first.phase_percent or 0:g}% to {last.phase_percent or 0:g}% of the R-R interval"
    warn_input(
        f"The phases of {stack} do not span a heartbeat ({extent}), so they are no cine and give no ejection "
        "fraction. The last phase is used."
    )
    return [frames[-1:] for frames in table]


def _order_phases(stack: Stack, table: list[list[Frame]]) -> list[list[Frame]]:
    """Sort each slice's frames by phase, and give all slices the same number of phases."""
    orders = [_get_phase_order(frames) for frames in table]
    for number, (frames, (_, keys)) in enumerate(zip(table, orders, strict=True), 1):
        if len(set(keys)) < len(keys):
            tied_indices = max(group_by(range(len(keys)), keys.__getitem__), key=len)
            raise _create_order_error(stack, number, [frames[index] for index in tied_indices])
    table = [[frames[index] for index in np.argsort(keys)] for frames, (_, keys) in zip(table, orders, strict=True)]
    reference = max(table, key=len)
    if len({len(frames) for frames in table}) > 1:
        return _match_phases(stack, table, reference)
    for number, (frames, (source, keys)) in enumerate(zip(table, orders, strict=True), 1):
        if source == "instance number" and len(set(np.diff(np.sort(keys)))) > 1:  # renumbered, so arbitrary
            raise _create_order_error(stack, number, frames)
    if sources := sorted({source for source, _ in orders} - {"phase"}):
        warn_input(
            f"The series has no trigger times, so its phases are ordered by {' or '.join(sources)}, and assumed to "
            "span one heartbeat."
        )
    if 1 < len(reference) < (expected_count := reference[0].protocol.phase_count):
        warn_input(f"The series has {len(reference)} phases, though the scanner acquired {expected_count}.")
    return table


def _get_phase_order(frames: list[Frame]) -> tuple[str, np.ndarray]:
    """Return the name and values of the first attribute that orders `frames`; equal values if there is none."""
    if (phases := get_phase_values(frames)) is not None:
        return "phase", phases
    is_one_file = len({frame.path for frame in frames}) == 1
    for source, keys in (
        ("temporal position", get_values(frames, "temporal_index")),
        ("acquisition time", get_acquisition_times_s(frames)),
        ("instance number", get_values(frames, "instance_number")),
        ("frame number", np.array([frame.index for frame in frames]) if is_one_file else None),
    ):
        if keys is not None and len(set(keys)) == len(frames):
            return source, keys
    return "", np.zeros(len(frames))


def _match_phases(stack: Stack, table: list[list[Frame]], reference: list[Frame]) -> list[list[Frame]]:
    """Give each slice the frames nearest in trigger time to those of `reference`, unless frames are missing."""
    incomplete = {number: frames for number, frames in enumerate(table, 1) if not _is_complete(frames)}
    details = [
        f"slice {number} lacks phase {format_list(_find_missing_phases(frames, reference))}"
        for number, frames in incomplete.items()
        if len(frames) < len(reference)
    ]
    if details:
        raise InputError(f"Images are missing from {stack}: {format_list(details, '; ')}. Export the series again.")
    if get_values([frame for frames in table for frame in frames], "trigger_time_ms") is None:
        raise InputError(
            f"The slices of {stack} have different numbers of phases, and no TriggerTime to match them by."
        )
    message = "The slices were acquired with different numbers of phases, and are matched by trigger time."
    warn_input(message, is_harmless=True)
    return [[_find_nearest_frame(frames, frame) for frame in reference] for frames in table]


def _is_complete(frames: list[Frame]) -> bool:
    """Whether a classic slice has its stated phase count, or an enhanced one is in a single file without a gap."""
    if (phases := get_phase_values(frames)) is None:
        return False
    if not frames[0].instance.is_multiframe:
        return len(frames) == frames[0].protocol.phase_count
    steps = np.diff(phases)
    return len({frame.path for frame in frames}) == 1 and bool(steps.max() < _MAX_STEP_RATIO * steps.min())


def _find_nearest_frame(frames: list[Frame], target: Frame) -> Frame:
    target_ms = target.coordinates.trigger_time_ms or 0
    return min(frames, key=lambda frame: abs((frame.coordinates.trigger_time_ms or 0) - target_ms))


def _find_missing_phases(frames: list[Frame], reference: list[Frame]) -> list[int]:
    """Return the phase numbers that `frames` lacks. Heart rate varies by breath-hold, so its own time step is used."""
    reference_keys, keys = get_phase_values(reference), get_phase_values(frames)
    keys = get_values(frames, "trigger_time_ms") if keys is None else keys
    if reference_keys is None or keys is None:
        return list(range(len(frames) + 1, len(reference) + 1))
    reference_step = np.median(np.diff(reference_keys))
    steps = [step for step in np.diff(keys) if 0 < step < _MAX_STEP_RATIO * reference_step]
    indices = np.rint((keys - reference_keys[0]) / (np.median(steps) if steps else reference_step))
    return [index + 1 for index in range(len(reference)) if index not in indices][: len(reference) - len(frames)]


def _align_frames(frames: list[Frame], reference: Plane, position_mm: float) -> list[Frame]:
    """Move one slice's `frames` to `position_mm` along the normal, with the field of view of `reference`."""
    plane, normal = frames[0].plane, reference.normal
    shift = (position_mm - plane.center @ normal) * normal
    if reference.has_same_sampling(plane):
        is_moved = np.abs(shift).max() > 1e-6
        return (
            [replace(f, plane=replace(f.plane, position=f.plane.position + shift)) for f in frames]
            if is_moved
            else frames
        )
    target = replace(reference, position=reference.position + (position_mm - reference.center @ normal) * normal)
    return [replace(frame, plane=target, stored_plane=frame.plane) for frame in frames]
