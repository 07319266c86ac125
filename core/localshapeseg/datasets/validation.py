"""Validating all training cases up front, and then loading them lazily, one at a time."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import overload

import numpy as np

from ..errors import InputError, InputWarning
from ..images.structures import Structure
from ..images.volumes import Case, LabelMap, Scan
from ..io import get_case_name, label_mapping, read_labels, read_scan
from ..io.error_context import attribute_input_errors, format_list, warn_input
from ..io.label_mapping import LabelMapping, get_match_key, parse_structure_names
from ..io.label_values import check_interpolation_artifacts, remap_labels, to_integer_labels
from ..io.labels import read_masks
from ..io.sources import to_path
from .case_sources import CaseImages, CaseLabels, CaseMasks, CaseSource, collect_sources
from .pairing import parse_phase_index


@dataclass(frozen=True)
class CaseCheck:
    """The structures of one case, or the error message if it is invalid. An unpaired file counts as a case."""

    name: str
    structures: tuple[Structure, ...] = ()
    problem: str | None = None


def find_cases(
    images: CaseImages, labels: CaseLabels = None, *, names: Mapping[str, int] | None = None, masks: CaseMasks = None
) -> Sequence[Case]:
    """Pair images with labels, and give all cases the same structures with the same label values.

    Args:
        images: A directory of images, a data set in a known layout, a list of images, or a list of Cases.
        labels: A directory of label maps with the images' names, or a list as long as `images`.
        names: Label value of each structure. It overrides the data set's metadata.
        masks: A directory of target masks with the names of some of the cases, or a list with None for the others.

    Returns:
        A lazy sequence, which reads a case from its source on each access.

    Raises:
        InputError: Lists every file that is missing, unpaired, unreadable or empty.
    """
    checks, cases = _validate_cases(images, labels, names, masks)
    if problems := list(dict.fromkeys(check.problem for check in checks if check.problem)):
        raise InputError("\n".join([f"The cases have {len(problems)} problems:"] * (len(problems) > 1) + problems))
    if not checks:
        raise InputError("There are no cases.")
    return cases


def check_cases(
    images: CaseImages, labels: CaseLabels = None, *, names: Mapping[str, int] | None = None, masks: CaseMasks = None
) -> list[CaseCheck]:
    """Validate like `find_cases`, with the same arguments, but return one CaseCheck per case instead of raising."""
    return _validate_cases(images, labels, names, masks)[0]


@dataclass(frozen=True, eq=False)
class _LazyCases(Sequence[Case]):
    sources: list[CaseSource]
    mapping: LabelMapping

    def __len__(self) -> int:
        return len(self.sources)

    @overload
    def __getitem__(self, index: int) -> Case: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Case]: ...
    def __getitem__(self, index: int | slice) -> Case | Sequence[Case]:
        if isinstance(index, slice):
            return _LazyCases(self.sources[index], replace(self.mapping, value_maps=self.mapping.value_maps[index]))
        with warnings.catch_warnings(action="ignore", category=InputWarning):  # already issued during validation
            case, _ = _read_case(self.sources[index])
        voxels = remap_labels(case.labels.voxels, self.mapping.value_maps[index])
        return replace(case, labels=replace(case.labels, voxels=voxels, structures=self.mapping.structures))


def _validate_cases(
    images: CaseImages, labels: CaseLabels, names: Mapping[str, int] | None, masks: CaseMasks
) -> tuple[list[CaseCheck], _LazyCases]:
    sources, path_problems = collect_sources(images, labels, names, masks)
    aliases: dict[str, tuple[Structure, str]] = {}
    checks = [_check_case(source, aliases) for source in sources]
    valid_indices = [index for index, check in enumerate(checks) if not check.problem]
    mapping = label_mapping.merge_structures([checks[index].structures for index in valid_indices])
    value_sets = {i: frozenset(m.values()) for i, m in zip(valid_indices, mapping.value_maps, strict=True)}
    counts = Counter(value_sets.values())
    reference_index = max(value_sets, key=lambda i: (len(value_sets[i]), counts[value_sets[i]]), default=0)
    for index, values in value_sets.items():
        reference_name, reference_values = checks[reference_index].name, value_sets[reference_index]
        texts = [format_list(s.name for s in mapping.structures if s.value in v) for v in (values, reference_values)]
        message = f"{sources[index].label_source_name}: The case has {texts[0]}, but {reference_name} has {texts[1]}."
        if not values <= reference_values:
            checks[index] = replace(checks[index], problem=f"{message} Give each structure one name in all cases.")
        elif values < reference_values:
            warn_input(f"{message} What it lacks is taken to be absent from its image.")
    checks += [CaseCheck(get_case_name(path), problem=f"{path}: {message}") for path, message in path_problems]
    missing = [s for s in parse_structure_names(names) if all(s.value != other.value for other in mapping.structures)]
    if missing and checks and not any(check.problem for check in checks):
        texts = [format_list(f"{s.name}={s.value}" for s in structures) for structures in (missing, mapping.structures)]
        checks.append(CaseCheck("names", problem=f"No case has {texts[0]}. The labels hold {texts[1]}."))
    return checks, _LazyCases(sources, mapping)


def _check_case(source: CaseSource, aliases: dict[str, tuple[Structure, str]]) -> CaseCheck:
    """Validate one case. `aliases` maps each segment's key to its renamed structure and the first case that had it."""
    try:
        case, file_structures = _read_case(source)
        with attribute_input_errors(to_path(source.image) or source.name):
            if case.scan.voxels.min() == case.scan.voxels.max():
                raise InputError("The image is blank: every voxel has the same value.")
        with attribute_input_errors(source.label_source_name):
            if not (values := to_integer_labels(case.labels.voxels)[1]):
                raise InputError("The label map holds no labels: every voxel is background.")
            check_interpolation_artifacts(case.labels.voxels)
            renamed = label_mapping.match_structures(file_structures, parse_structure_names(source.names))
            for structure in (s for s in file_structures if renamed[s.value].value in values):
                target = renamed[structure.value]
                first_target, first_case_name = aliases.setdefault(get_match_key(structure), (target, source.name))
                if get_match_key(first_target) != get_match_key(target):
                    raise InputError(
                        f"By its value, {structure.name} is {target.name} here, but {first_target.name} in "
                        f"{first_case_name}. State the segments' own names, or none."
                    )
    except InputError as error:
        return CaseCheck(source.name, problem=str(error))
    return CaseCheck(source.name, tuple(structure for structure in case.labels.structures if structure.value in values))


def _read_case(source: CaseSource) -> tuple[Case, tuple[Structure, ...]]:
    """Return the case, and the structures of its label file before `source.names` is applied."""
    try:
        scan = read_scan(source.image, series=source.series)
    except InputError as image_error:
        try:
            read_labels(source.labels)
        except InputError as label_error:
            raise InputError(f"{image_error}\n{label_error}") from label_error
        raise
    file_labels = read_labels(source.labels, like=scan)
    labels = label_mapping.apply_names(file_labels, parse_structure_names(source.names))
    with attribute_input_errors(source.label_source_name):
        scan = _select_labeled_phases(scan, labels, source.channel_count)
    scan = replace(scan, name=source.name, modality=scan.modality or source.modality)
    labels = _clear_ignored_slices(labels, source.ignore_value)
    if isinstance(source.masks, dict):
        masks = source.masks
    else:
        masks = read_masks(source.masks, scan, phase=int(labels.voxels.any(axis=(1, 2, 3)).argmax()))
    return Case(scan, replace(labels, name=source.name), masks, source.patient), file_labels.structures


def _select_labeled_phases(scan: Scan, labels: LabelMap, channel_count: int) -> Scan:
    phase_count = len(scan.voxels)
    if len(labels.voxels) == phase_count:
        return scan
    if len(labels.voxels) > 1:
        raise InputError(f"The label map has {len(labels.voxels)} phases, but its image has {phase_count}.")
    if channel_count == phase_count:
        warn_input(f"The image has {phase_count} channels. The first is used.")
    phase_index = 0 if channel_count == phase_count else parse_phase_index(labels.name)
    if phase_index is None or not 0 <= phase_index < phase_count:
        raise InputError(
            f"The label map has one phase, but its image has {phase_count}. Say which phase it shows by ending its "
            f"name in one of _frame1 to _frame{phase_count}, or save it with all phases, leaving unlabelled ones empty."
        )
    return replace(scan, voxels=scan.voxels[[phase_index]], times_ms=None, dicom_frames=None)


def _clear_ignored_slices(labels: LabelMap, ignore_value: int | None) -> LabelMap:
    """Clear each slice that contains `ignore_value`. Training skips empty slices between labeled ones."""
    if ignore_value is None:
        return labels
    in_plane_axes = tuple(1 + axis for axis in range(3) if axis != labels.grid.slice_axis)
    is_ignored = (labels.voxels == ignore_value).any(in_plane_axes, keepdims=True)
    return replace(labels, voxels=np.where(is_ignored, 0, labels.voxels))
