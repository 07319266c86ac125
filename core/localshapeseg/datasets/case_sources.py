"""Converting directories, data sets and lists into one source description per training case."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..errors import UsageError
from ..images.structures import Structure
from ..images.volumes import Case
from ..io.error_context import attribute_input_errors, format_list
from ..io.filenames import AnyPath, get_case_name, normalize_filename
from ..io.label_mapping import get_match_key, parse_structure_names
from ..io.labels import LabelSource
from ..io.scans import ImageSource
from ..io.sources import get_source_name, to_path
from .layouts import Layout, find_layout, list_label_files
from .pairing import find_matching_indices, get_pairing_key, get_patient_key, parse_phase_index

type CaseImages = AnyPath | Sequence[ImageSource] | Sequence[Case]
type CaseLabels = AnyPath | Sequence[LabelSource] | None
type CaseMasks = AnyPath | Sequence[LabelSource | None] | None


@dataclass(frozen=True, eq=False)
class CaseSource:
    """The arguments for reading one case. `modality`, `channel_count` and `ignore_value` are as in `Layout`."""

    name: str
    image: ImageSource
    labels: LabelSource
    names: Mapping[str, int] | None
    masks: "LabelSource | dict[str, np.ndarray]" = field(default_factory=dict)
    patient: str = ""
    series: str | None = None
    modality: str | None = None
    channel_count: int = 1
    ignore_value: int | None = None

    @property
    def label_source_name(self) -> object:
        return to_path(self.labels) or self.name


def collect_sources(
    images: CaseImages, labels: CaseLabels, names: Mapping[str, int] | None, masks: CaseMasks
) -> tuple[list[CaseSource], list[tuple[Path, str]]]:
    """Return the source of each case, and each unpaired path with its error message. See `find_cases`."""
    requested = parse_structure_names(names)
    problems: list[tuple[Path, str]] = []
    if (image_path := to_path(images)) and (labels is None or to_path(labels)):
        layout = find_layout(image_path, to_path(labels))
        sources, problems = _collect_from_layout(layout, requested), layout.problems
    elif isinstance(images, Sequence) and not image_path and not to_path(labels):
        sources = _collect_from_lists(images, labels, names)
    else:
        raise UsageError("Give images and labels both as folders or both as lists.")
    return _attach_masks(_assign_unique_names(sources), masks, problems), problems


def _collect_from_layout(layout: Layout, requested: list[Structure]) -> list[CaseSource]:
    overridden_keys = {key for structure in requested for key in (structure.value, get_match_key(structure))}
    names = {n: v for n, v in layout.names.items() if not {v, get_match_key(Structure(v, n))} & overridden_keys}
    names |= {structure.name: structure.value for structure in requested}
    sources = []
    for image, file in layout.pairs:
        name = image.name
        if not get_patient_key(name):
            name = "_".join([get_case_name(image.path.parent), *get_pairing_key(name)])
        if parse_phase_index(name) is None and (phase_index := parse_phase_index(get_case_name(file))) is not None:
            name = f"{name}_frame{phase_index + 1:02}"
        source = CaseSource(name, image.path, file, names, series=image.series, modality=layout.modality)
        sources.append(replace(source, channel_count=layout.channel_count, ignore_value=layout.ignore_value))
    return sources


def _collect_from_lists(images: Sequence, labels: object, names: Mapping[str, int] | None) -> list[CaseSource]:
    if labels is None and all(isinstance(case, Case) for case in images):
        return [CaseSource(case.scan.name, case.scan, case.labels, names, case.masks, case.patient) for case in images]
    if not isinstance(labels, Sequence) or len(labels) != len(images):
        raise UsageError(f"Give a list with one label map for each of the {len(images)} images.")
    pairs = zip(images, labels, strict=True)
    return [CaseSource(get_source_name(image, "image"), image, label_map, names) for image, label_map in pairs]


def _assign_unique_names(sources: list[CaseSource]) -> list[CaseSource]:
    """Append a number to duplicate names, such as those of in-memory images, and derive missing patient keys."""
    counts = Counter(normalize_filename(source.name) for source in sources)
    names = [f"{s.name}_{i}" if counts[normalize_filename(s.name)] > 1 else s.name for i, s in enumerate(sources, 1)]
    return [
        replace(source, name=name, patient=source.patient or get_patient_key(name) or name)
        for source, name in zip(sources, names, strict=True)
    ]


def _attach_masks(sources: list[CaseSource], masks: CaseMasks, problems: list[tuple[Path, str]]) -> list[CaseSource]:
    """Return `sources` with their target masks, and append unpaired mask files to `problems`."""
    if masks is None:
        return sources
    if not (path := to_path(masks)):
        if not isinstance(masks, Sequence) or len(masks) != len(sources):
            raise UsageError(f"masks must be a folder, or a list with a mask or None for each of {len(sources)} cases.")
        return [s if mask is None else replace(s, masks=mask) for s, mask in zip(sources, masks, strict=True)]
    with attribute_input_errors(path):
        files = list_label_files(path) if path.is_dir() else [path] * path.exists()
    if not files:
        problems.append((path, "The folder holds no masks." if path.exists() else "The path does not exist."))
    names, updated_sources = [source.name for source in sources], list(sources)
    for file in files:
        indices = find_matching_indices(get_case_name(file), names)
        if len(indices) != 1:
            problems.append((file, f"A mask needs the name of one case. The cases are {format_list(names)}."))
        elif updated_sources[indices[0]] is not sources[indices[0]]:
            problems.append((file, f"{names[indices[0]]} has two mask files. Put all its masks into one."))
        else:
            updated_sources[indices[0]] = replace(sources[indices[0]], masks=file)
    return updated_sources
