"""Discovery of the studies in a directory tree, from a sample of the headers."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ...errors import InputError
from ..directories import is_dicom_file, list_entries, list_subdirectories
from .files import FrameTags, guard_parsing, read_dataset
from .identity import Instance, are_disjoint, get_study_uid, group_studies, read_instance

_SAMPLE_COUNT = 8  # headers per directory; all are read if these disagree

type StudyLocation = tuple[Path, str | None]
type _Reader = Callable[[Iterable[Path]], list[Instance]]


@dataclass(frozen=True)
class _Tree:
    """A directory with its subdirectories: the studies, all files, and the instances that were sampled from them."""

    locations: list[StudyLocation]
    files: list[Path]
    samples: list[Instance]


def find_studies(directory: Path) -> list[StudyLocation]:
    """Distinguish a directory of studies from one study with a subdirectory per series.

    Returns:
        For each study, (the highest directory that contains only that study, None), or (directory, study UID) if the
        directory mixes the files of several studies.
    """
    read_file = cache(_read_file)
    return _search_directory(directory, lambda files: list(filter(None, map(read_file, files)))).locations


def _search_directory(directory: Path, read_instances: _Reader) -> _Tree:
    try:
        files = [path for path in list_entries(directory) if path.is_file()]
        trees = (_search_directory(path, read_instances) for path in list_subdirectories(directory))
        children = [tree for tree in trees if tree.locations]
        sample_files = dict.fromkeys(files[:: max(len(files) // _SAMPLE_COUNT, 1)] + files[-1:])
        samples = read_instances(sample_files)
        if len(samples) < min(len(sample_files), 2) or len({instance.study_key for instance in samples}) != 1:
            samples = read_instances(files)
        is_damaged = not samples and any(map(_is_damaged, files))
        all_files = files + [file for child in children for file in child.files]
        all_samples = samples + [instance for child in children for instance in child.samples]
        is_one_study = len(group_studies(all_samples)) == 1
        if (
            is_one_study and len({instance.study_key for instance in all_samples}) > 1
        ):  # samples can miss a shared image
            is_one_study = len(group_studies(read_instances(all_files))) == 1
        is_one_study = is_one_study and (bool(samples) or _are_parts_of_one_export(children, read_instances))
    except OSError:
        return _Tree([(directory, None)], [], [])
    if is_one_study or (is_damaged and not all_samples):
        return _Tree([(directory, None)], all_files, all_samples)
    locations: list[StudyLocation] = [
        (directory, uid) for uid in dict.fromkeys(map(get_study_uid, group_studies(samples)))
    ]
    return _Tree(locations + [location for child in children for location in child.locations], all_files, all_samples)


def _are_parts_of_one_export(trees: list[_Tree], read_instances: _Reader) -> bool:
    """Whether `trees` hold different images. Copies of a study in sibling directories are separate cases."""
    if not all(tree.samples for tree in trees):
        return False
    samples = [instance for tree in trees for instance in tree.samples]
    if len({instance.study_key for instance in samples}) == 1:
        return are_disjoint([instance.uid for instance in tree.samples] for tree in trees)
    has_one_reference = len({instance.frame_of_reference_uid or instance.uid for instance in samples}) == 1
    instance_groups = (read_instances(tree.files) for tree in trees)
    return are_disjoint([i.image_key if has_one_reference else i.series_number for i in g] for g in instance_groups)


def _read_file(file: Path) -> Instance | None:
    if is_dicom_file(file):
        with suppress(InputError), guard_parsing(file):
            if "SOPInstanceUID" in (dataset := read_dataset(file)) and dataset.get("Modality") != "SEG":
                return read_instance(FrameTags(dataset, 0))
    return None


def _is_damaged(file: Path) -> bool:
    """Whether `file`, for which `_read_file` returned None, is DICOM but no segmentation."""
    if not is_dicom_file(file):
        return False
    with suppress(InputError), guard_parsing(file):
        return read_dataset(file, keywords=["Modality"]).get("Modality") != "SEG"
    return True
