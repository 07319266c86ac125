"""What the frames of one slice differ in, whether they span a heartbeat, and which acquisition is the later one."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from .dimensions import SECONDS_PER_DAY, Dimension
from .frames import Frame

MIN_ACQUISITION_GAP_S = 4.0  # a longer pause separates two breath-holds or passes

_MAX_TRIGGER_JITTER_MS = 50.0
_MAX_ED_DISTANCE = 0.15  # from the R wave; this and the next are fractions of the R-R interval
_ES_RANGE = (0.25, 0.6)
_MAX_FIRST_TRIGGER_FRACTION = 0.35  # of the last trigger time, if the R-R interval is unknown
_MAX_HEARTBEAT_MS = 2500.0  # if the R-R interval is unknown
_MAX_RR_FACTOR, _MIN_HEARTBEAT_LIMIT_MS = 1.5, 1500.0  # the stated heart rate can be out of date
_MIN_PHASE_STEP_FRACTION = 0.3  # of the mean step; closer phases suggest two acquisitions
_MIN_DYNAMIC_COUNT = 3


class HasFrames(Protocol):
    @property
    def frames(self) -> list[Frame]: ...


def get_values(frames: Sequence[Frame], name: str) -> np.ndarray | None:
    """Return the field `name` of each frame's coordinates, or None unless all frames state it."""
    values = [getattr(frame.coordinates, name) for frame in frames]
    return None if None in values else np.array(values, float)


def get_varying_values(frames: Sequence[Frame], name: str) -> np.ndarray | None:
    """Return what `get_values` does, but None if all values are equal."""
    values = get_values(frames, name)
    return values if values is not None and values.min() < values.max() else None


def get_phase_values(frames: Sequence[Frame]) -> np.ndarray | None:
    """Return the trigger times, or else the R-R percentages, or None if neither varies."""
    times_ms = get_varying_values(frames, "trigger_time_ms")
    return get_varying_values(frames, "phase_percent") if times_ms is None else times_ms


def get_acquisition_times_s(frames: Sequence[Frame]) -> np.ndarray | None:
    """Return the acquisition times, corrected for a midnight that the dates do not show."""
    times_s = get_values(frames, "acquisition_time_s")
    if times_s is not None and SECONDS_PER_DAY / 2 < np.ptp(times_s) < SECONDS_PER_DAY:
        times_s[times_s < times_s.max() - SECONDS_PER_DAY / 2] += SECONDS_PER_DAY
    return times_s


def has_repeated_phases(phases: np.ndarray) -> bool:
    steps = np.diff(np.sort(phases))
    return bool(steps.min() < _MIN_PHASE_STEP_FRACTION * steps.mean())


def is_whole_heartbeat(frames: Sequence[Frame]) -> bool:
    """Whether the stated phases of `frames` include end-diastole and end-systole."""
    if (percentages := get_varying_values(frames, "phase_percent")) is not None:
        fractions = percentages / 100
    elif (times_ms := get_varying_values(frames, "trigger_time_ms")) is None:
        return False
    elif rr_interval_ms := _get_rr_interval_ms(frames[0]):
        fractions = times_ms / rr_interval_ms
    else:
        starts_at_r_wave = times_ms.min() <= _MAX_FIRST_TRIGGER_FRACTION * times_ms.max()
        return bool(starts_at_r_wave and np.ptp(times_ms) > _MAX_TRIGGER_JITTER_MS)
    has_ed = (np.abs(fractions - np.rint(fractions)) <= _MAX_ED_DISTANCE + 1e-9).any()
    return bool(has_ed and ((fractions % 1 >= _ES_RANGE[0]) & (fractions % 1 <= _ES_RANGE[1])).any())


def find_varying_dimension(frames: Sequence[Frame]) -> Dimension:
    """Return the dimension along which the `frames` of one slice, image type and echo differ."""
    if len(frames) == 1:
        return Dimension.ACQUISITION
    if get_varying_values(frames, "inversion_time_ms") is not None:
        return Dimension.INVERSION_TIME
    times_ms = get_values(frames, "trigger_time_ms")
    trigger_range_ms = 0 if times_ms is None else np.ptp(times_ms)
    if trigger_range_ms > _get_max_heartbeat_ms(frames[0]):
        return Dimension.ELAPSED_TIME
    if (phases := get_phase_values(frames)) is not None and is_whole_heartbeat(frames):
        if frames[0].protocol.is_inversion_recovery:  # Look-Locker: the trigger time is the inversion time
            return Dimension.INVERSION_TIME
        is_dynamic = has_repeated_phases(phases) and _has_several_heartbeats(frames)
        return Dimension.ELAPSED_TIME if is_dynamic else Dimension.CARDIAC_PHASE
    if get_varying_values(frames, "phase_percent") is not None:
        return Dimension.CARDIAC_PHASE
    for name, dimension in (("b_value", Dimension.B_VALUE), ("flip_angle_degrees", Dimension.FLIP_ANGLE)):
        if get_varying_values(frames, name) is not None:
            return dimension
    if not _has_several_heartbeats(frames) and _may_be_cardiac_phases(frames, trigger_range_ms):
        return Dimension.CARDIAC_PHASE
    return Dimension.ELAPSED_TIME if len(frames) >= _MIN_DYNAMIC_COUNT else Dimension.ACQUISITION


def _may_be_cardiac_phases(frames: Sequence[Frame], trigger_range_ms: float) -> bool:
    """Whether `frames` cover part of a heartbeat, or state no phase and nothing that contradicts a cine."""
    first = frames[0]
    has_one_phase = bool(first.coordinates.trigger_time_ms or first.coordinates.phase_percent or trigger_range_ms)
    if (has_one_phase and trigger_range_ms <= _MAX_TRIGGER_JITTER_MS) or first.protocol.phase_count == 1:
        return False
    if first.protocol.phase_count > 1:
        return True
    are_separate = len({frame.coordinates.acquisition_number for frame in frames}) == len(frames)
    return not are_separate and (trigger_range_ms > 0 or len(frames) >= _MIN_DYNAMIC_COUNT)


def _has_several_heartbeats(frames: Sequence[Frame]) -> bool:
    """Whether `frames` were acquired one by one over more than a heartbeat, rather than in a few breath-holds."""
    if len(frames) < _MIN_DYNAMIC_COUNT:
        return False
    max_duration_ms = _get_max_heartbeat_ms(frames[0])
    if (times_s := get_acquisition_times_s(frames)) is None or not np.ptp(times_s):
        return (frames[0].protocol.temporal_resolution_ms or 0) * (len(frames) - 1) > max_duration_ms
    gaps_s = np.diff(np.sort(times_s))
    is_pause = gaps_s > MIN_ACQUISITION_GAP_S
    duration_s = gaps_s.sum() if is_pause.mean() > 0.5 else max(map(np.ptp, split_at_pauses(np.sort(times_s))))
    return bool(1000 * duration_s > max_duration_ms)


def split_at_pauses(sorted_times_s: np.ndarray) -> list[np.ndarray]:
    return np.split(sorted_times_s, np.flatnonzero(np.diff(sorted_times_s) > MIN_ACQUISITION_GAP_S) + 1)


def label_time_clusters(frames: Sequence[Frame]) -> list[int]:
    """Return a number for each frame that changes at each pause in the acquisition times."""
    if (times_s := get_acquisition_times_s(frames)) is None:
        return [0] * len(frames)
    return np.searchsorted([cluster[0] for cluster in split_at_pauses(np.sort(times_s))], times_s, "right").tolist()


def _get_rr_interval_ms(frame: Frame) -> float | None:
    heart_rate_bpm = frame.vitals.heart_rate_bpm
    return heart_rate_bpm and 60_000 / heart_rate_bpm


def _get_max_heartbeat_ms(frame: Frame) -> float:
    rr_interval_ms = _get_rr_interval_ms(frame)
    return max(_MAX_RR_FACTOR * rr_interval_ms, _MIN_HEARTBEAT_LIMIT_MS) if rr_interval_ms else _MAX_HEARTBEAT_MS


def get_acquisition_keys(frames: Sequence[Frame]) -> list[tuple[float, ...]]:
    """Return keys that sort `frames` from first to last acquired. Equal keys mean that the headers state no order."""
    columns = [
        get_acquisition_times_s(frames),
        [frame.series.number for frame in frames],
        *(get_values(frames, name) for name in ("acquisition_number", "temporal_index", "instance_number")),
        [frame.index for frame in frames] if len({frame.path for frame in frames}) == 1 else None,
    ]
    return list(zip(*(column for column in columns if column is not None), strict=True))


def sort_by_acquisition[Item: HasFrames](items: Sequence[Item]) -> list[Item]:
    """Sort `items` by the acquisition of their first frames."""
    keys = get_acquisition_keys([item.frames[0] for item in items])
    return [items[index] for index in sorted(range(len(items)), key=keys.__getitem__)]
