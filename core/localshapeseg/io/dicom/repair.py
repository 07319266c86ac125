"""Repair of what anonymizers and repeated exports do to a study: changed UIDs and copies of files."""

import hashlib
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

from ...errors import InputError
from .frames import Frame
from .grouping import group_by
from .identity import get_study_uid, group_studies
from .pixels import read_rescaled_frames


def repair_identifiers(frames: list[Frame]) -> tuple[list[Frame], dict[str, str]]:
    """Give each study one UID, and also each series whose files have a SeriesInstanceUID each.

    Returns:
        The frames, and the new study UID for each original one.
    """
    study_uids: dict[tuple[str, str], str] = {}
    for study in group_studies(dict.fromkeys(frame.instance for frame in frames)):
        study_uids |= dict.fromkeys((instance.study_key for instance in study), get_study_uid(study))
    series_groups = group_by(frames, lambda frame: frame.series)

    def get_series_key(group: list[Frame]) -> Hashable:
        series = group[0].series
        study_key = study_uids[series.study_key], series.study_key[1]
        is_single_image = len({(frame.instance.uid, frame.instance.image_key, frame.index) for frame in group}) == 1
        return replace(series, study_key=study_key, uid="" if is_single_image else series.uid)

    repaired = []
    for groups in group_by(series_groups, get_series_key):
        first, uid = groups[0][0].series, min(group[0].series.uid for group in groups)
        series = replace(first, study_key=(study_uids[first.study_key], first.study_key[1]), uid=uid)
        repaired += [f if f.series == series else replace(f, series=series) for group in groups for f in group]
    return repaired, {study_key[0]: uid for study_key, uid in study_uids.items()}


def remove_copies(frames: list[Frame]) -> list[Frame]:
    """Keep one of the frames that have equal headers, and either the same SOPInstanceUID or the same pixels."""
    groups = group_by(
        frames, lambda f: (f.series, f.coordinates, f.index, f.instance.image_key, f.instance.orientation)
    )
    # Some anonymizers give all files the same UID, which then identifies nothing.
    uid_counts = Counter(key for group in groups for key in {(frame.instance.uid, frame.index) for frame in group})
    unique_frames = []
    for group in groups:
        uid, index = group[0].instance.uid, group[0].index
        is_one_instance = len(groups) > 1 and uid_counts[uid, index] == 1 and all(f.instance.uid == uid for f in group)
        if len(group) == 1 or is_one_instance:
            unique_frames.append(group[0])
        else:
            unique_frames += group
    return _remove_equal_pixels(unique_frames, groups) if len(unique_frames) > len(groups) else unique_frames


def _remove_equal_pixels(frames: list[Frame], groups: list[list[Frame]]) -> list[Frame]:
    """Keep one of the `frames` that are in the same one of `groups` and have equal pixels."""
    group_indices = {frame: index for index, group in enumerate(groups) for frame in group}
    counts = Counter(group_indices[frame] for frame in frames)
    digests: dict[Frame, bytes] = {}
    for file_frames in group_by((f for f in frames if counts[group_indices[f]] > 1), lambda frame: frame.path):
        images = read_rescaled_frames(file_frames[0].path, [frame.index for frame in file_frames])
        try:
            digests |= {
                f: hashlib.sha256(image.tobytes()).digest() for f, image in zip(file_frames, images, strict=True)
            }
        except InputError:  # raised again if the frame's stack is selected
            digests |= {frame: bytes(frame.path) for frame in file_frames}
    return [copies[0] for copies in group_by(frames, lambda frame: (group_indices[frame], digests.get(frame)))]
