"""Applying user-specified structure names, and matching structures between files."""

import itertools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral

from ..errors import UsageError
from ..images.structures import Structure, normalize_name
from ..images.volumes import LabelMap
from ..limits import MAX_LABEL_VALUE
from .label_values import remap_labels


def get_match_key(structure: Structure) -> str:
    """Return the key by which structures match between files. "LV" and "left ventricle" have the same key."""
    return structure.role or normalize_name(structure.name) or structure.name


def _get_match_keys(structures: Sequence[Structure]) -> list[str]:
    """Return the keys within one file. Structures that share a role, such as parts of the aorta, are keyed by name."""
    keys_and_names = [(get_match_key(structure), normalize_name(structure.name)) for structure in structures]
    name_counts = Counter(key for key, _ in set(keys_and_names))
    return [key if name_counts[key] == 1 else name for key, name in keys_and_names]


def find_unused_value(preferred_value: int, used_values: Collection[int]) -> int:
    """Return `preferred_value` if it is not in `used_values`, else the smallest positive value that is not."""
    return next(value for value in itertools.chain([preferred_value], itertools.count(1)) if value not in used_values)


def parse_structure_names(names: Mapping[str, int] | None) -> list[Structure]:
    """Validate a mapping from name to label value and convert it to structures. The background, 0, is skipped."""
    structures: list[Structure] = []
    for name, value in (names or {}).items():
        if not (isinstance(name, str) and name.strip() and isinstance(value, Integral)):
            raise UsageError(f"names must give a whole number for each name, such as lv=3, not {name!r}={value!r}.")
        if not 0 <= int(value) <= MAX_LABEL_VALUE:
            raise UsageError(f"The value of {name} must be from 1 to {MAX_LABEL_VALUE}, not {value}.")
        structures += [Structure(int(value), name.strip())] if value else []
    for first, second in itertools.combinations(structures, 2):
        if first.value == second.value or normalize_name(first.name) == normalize_name(second.name) != "":
            raise UsageError(f"{first.name}={first.value} and {second.name}={second.value} name one structure twice.")
    return structures


def apply_names(labels: LabelMap, requested: Sequence[Structure]) -> LabelMap:
    """Rename and renumber the structures of `labels` as in `requested`. See `match_structures`."""
    if not requested:
        return labels
    mapping = match_structures(labels.structures, requested)
    structures = {structure.value: structure for structure in (*requested, *mapping.values())}
    voxels = remap_labels(labels.voxels, {old: new.value for old, new in mapping.items()})
    return replace(labels, voxels=voxels, structures=tuple(structures[value] for value in sorted(structures)))


def match_structures(structures: Sequence[Structure], requested: Sequence[Structure]) -> dict[int, Structure]:
    """Map the label value of each of `structures` to its structure after renaming.

    A `requested` structure matches by key, or else by value if the structure with that value has no role.
    """
    by_key = dict(zip(_get_match_keys(structures), structures, strict=True))
    mapping, unmatched = {}, []
    for key, target in zip(_get_match_keys(requested), requested, strict=True):
        if source := by_key.get(key):
            mapping[source.value] = replace(source, value=target.value, name=target.name)
        else:
            unmatched.append(target)
    for target in unmatched:
        is_binary = len(requested) == len(structures) == 1  # binary masks are often stored as 0 and 255
        values = (target.value, 255) if is_binary else (target.value,)
        if source := next((s for s in structures if s.value in values and s.value not in mapping and not s.role), None):
            mapping[source.value] = replace(source, value=target.value, name=target.name)
    for source in structures:
        if source.value not in mapping:
            used_values = {structure.value for structure in (*requested, *mapping.values())}
            mapping[source.value] = replace(source, value=find_unused_value(source.value, used_values))
    return mapping


@dataclass(frozen=True)
class LabelMapping:
    """The union of the structures of all cases, and for each case a map from its label values to the common ones."""

    structures: tuple[Structure, ...]
    value_maps: list[dict[int, int]]


def merge_structures(cases: Sequence[Sequence[Structure]]) -> LabelMapping:
    """Match the structures of all `cases` by key. Each keeps the value of its first occurrence, if that is unused."""
    if {tuple(case) for case in cases} == {(Structure.from_value(1),), (Structure.from_value(255),)}:
        return LabelMapping((Structure.from_value(1),), [{case[0].value: 1} for case in cases])
    merged: dict[str, Structure] = {}
    value_maps = []
    for case in cases:
        keyed_structures = list(zip(_get_match_keys(case), case, strict=True))
        for key, structure in keyed_structures:
            if key not in merged:
                used_values = {other.value for other in merged.values()}
                merged[key] = replace(structure, value=find_unused_value(structure.value, used_values))
        value_maps.append({structure.value: merged[key].value for key, structure in keyed_structures})
    return LabelMapping(tuple(sorted(merged.values(), key=lambda structure: structure.value)), value_maps)
