"""Which files belong to one study, even if an anonymizer gave them different StudyInstanceUIDs."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from .files import FrameTags
from .grouping import group_by

_MIN_PER_FILE_UID_COUNT = 3  # parallel images of one series number with a study UID each


@dataclass(frozen=True, eq=False)
class Instance:
    """The identifiers of one file.

    Attributes:
        study_key: (StudyInstanceUID, PatientID). Some anonymizers give all patients the same study UID.
        orientation: ImageOrientationPatient of the first frame, as text.
        image_key: Identifies the image within a study without using a UID.
    """

    uid: str
    study_key: tuple[str, str]
    study_date: str
    frame_of_reference_uid: str
    series_number: int
    is_multiframe: bool
    orientation: tuple[str, ...]
    image_key: Hashable


def read_instance(tags: FrameTags) -> Instance:
    """Read the identifiers from the `tags` of a file's first frame."""
    series_number = int(tags.get_number("SeriesNumber") or 0)
    position = tags.get_strings("ImagePositionPatient", "PlanePositionSequence")
    return Instance(
        uid=tags.get_text("SOPInstanceUID"),
        study_key=(tags.get_text("StudyInstanceUID"), tags.get_text("PatientID")),
        study_date=tags.get_text("StudyDate"),
        frame_of_reference_uid=tags.get_text("FrameOfReferenceUID"),
        series_number=series_number,
        is_multiframe=(tags.get_number("NumberOfFrames") or 1) > 1,
        orientation=tags.get_strings("ImageOrientationPatient", "PlaneOrientationSequence"),
        image_key=(series_number, tags.get_number("InstanceNumber"), position, tags.get_number("TriggerTime")),
    )


def group_studies(instances: Iterable[Instance]) -> list[list[Instance]]:
    """Group `instances` by study.

    Different study UIDs of one PatientID and StudyDate are one study if they share a FrameOfReferenceUID and no image,
    or if every file has a study UID of its own.
    """
    uid_groups = group_by(instances, lambda instance: instance.study_key)
    studies = []
    for visit in group_by(uid_groups, lambda group: (group[0].study_key[1], group[0].study_date)):
        single_files = []
        for groups in group_by(visit, lambda group: group[0].frame_of_reference_uid or group[0].study_key):
            if len(groups) == 1 and _is_single_image(groups[0]):
                single_files.append(groups[0][0])
            elif all(map(_is_single_image, groups)) or are_disjoint([i.image_key for i in group] for group in groups):
                studies.append([instance for group in groups for instance in group])
            else:
                studies += groups
        counts = Counter((instance.series_number, instance.orientation) for instance in single_files)
        has_per_file_uids = max(counts.values(), default=0) >= _MIN_PER_FILE_UID_COUNT
        studies += [single_files] if has_per_file_uids else [[instance] for instance in single_files]
    return studies


def get_study_uid(study: list[Instance]) -> str:
    """Return the UID that stands for a group of `group_studies`."""
    return min(instance.study_key[0] for instance in study)


def are_disjoint(key_groups: Iterable[Iterable[Hashable]]) -> bool:
    keys = [key for group in key_groups for key in set(group)]
    return len(keys) == len(set(keys))


def _is_single_image(instances: list[Instance]) -> bool:
    return len(instances) == 1 and not instances[0].is_multiframe
