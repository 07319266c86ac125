"""Tolerant parsing of DICOM files, including those that violate the standard."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.datadict import dictionary_VR
from pydicom.dataset import Dataset
from pydicom.tag import Tag
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from ...errors import InputError, LocalShapeSegError

_ASCII_REPRESENTATIONS = {"CS", "DA", "DS", "DT", "IS", "TM", "UI"}
_CONVERTED_GROUPS = (  # of classic files that were merged into an enhanced one
    "UnassignedPerFrameConvertedAttributesSequence",
    "UnassignedSharedConvertedAttributesSequence",
)


@contextmanager
def guard_parsing(path: Path) -> Iterator[None]:
    """Suppress pydicom's warnings, and replace its errors with an InputError that names `path`.

    pydicom parses values lazily, and its messages quote them, so they could identify a patient.
    """
    try:
        with warnings.catch_warnings(action="ignore"), pydicom.config.disable_value_validation():
            yield
    except (LocalShapeSegError, PermissionError, FileNotFoundError):
        raise
    except Exception as error:  # a damaged file makes pydicom and its decoders raise errors of any type
        raise InputError(f"The DICOM file {path.name} is damaged or cut short. Export it again.") from error


def read_dataset(path: Path, *, load_pixels: bool = False, keywords: Sequence[str] = ()) -> Dataset:
    """Read a file that may lack the preamble and the file meta information. Call this inside `guard_parsing`.

    Args:
        path: The DICOM file.
        load_pixels: Whether to read the pixel data.
        keywords: The attributes to read; empty means all.
    """
    tags = _get_tags(*keywords)
    with path.open("rb") as file:  # an ArchivePath cannot be opened by name
        dataset = pydicom.dcmread(file, stop_before_pixels=not load_pixels, force=True, specific_tags=tags)
    if "TransferSyntaxUID" not in dataset.file_meta:
        is_implicit = dataset.is_implicit_VR
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian if is_implicit else ExplicitVRLittleEndian
    return dataset


@cache
def _get_tags(*keywords: str) -> list[Any]:
    return [Tag(keyword) for keyword in keywords]


@cache
def _get_dictionary_entry(keyword: str) -> tuple[int, bool]:
    """Return the tag of `keyword`, and whether its value is ASCII text."""
    return int(Tag(keyword)), dictionary_VR(keyword) in _ASCII_REPRESENTATIONS


class _Item:
    """A dataset with an index by plain integer tags. pydicom's own lookups take most of the time to read a header."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.elements = {int(tag): element for tag, element in dataset.items()}
        self._sequences: dict[str, list[_Item]] = {}

    def get_sequence(self, keyword: str) -> "list[_Item]":
        if keyword not in self._sequences:
            tag = _get_dictionary_entry(keyword)[0]
            self._sequences[keyword] = list(map(_Item, self.dataset[tag].value or ())) if tag in self.elements else []
        return self._sequences[keyword]


class FrameTags:
    """Attribute lookup for one frame: in its per-frame functional groups, then the shared ones, then the top level."""

    def __init__(self, dataset: Dataset | _Item, index: int) -> None:
        self._root = root = dataset if isinstance(dataset, _Item) else _Item(dataset)
        per_frame = root.get_sequence("PerFrameFunctionalGroupsSequence")
        self._groups = [*per_frame[index : index + 1], *root.get_sequence("SharedFunctionalGroupsSequence")]
        converted = [item for groups in self._groups for key in _CONVERTED_GROUPS for item in groups.get_sequence(key)]
        self._fallbacks = [*converted, root]

    def select_frame(self, index: int) -> "FrameTags":
        """Return the lookup for frame `index` of the same dataset, which is not indexed again."""
        return FrameTags(self._root, index)

    def get(self, keyword: str, group: str = "") -> Any:
        """Return the value of `keyword`, or None if absent or empty. `group` is its functional group sequence.

        Unparsed ASCII values are returned as a string or a list of strings, which is much faster than pydicom's types.
        """
        tag, is_ascii = _get_dictionary_entry(keyword)
        items = [item for groups in self._groups for item in groups.get_sequence(group)] if group else []
        for item in items + self._fallbacks:
            if (element := item.elements.get(tag)) is None:
                continue
            if is_ascii and isinstance(element.value, bytes):
                parts = [part.strip(" \0") for part in element.value.decode("latin-1").split("\\")]
                value: Any = parts if len(parts) > 1 else parts[0]
            else:
                value = item.dataset[tag].value
            if value is not None and value != "":
                return value
        return None

    def get_text(self, keyword: str, group: str = "") -> str:
        value = self.get(keyword, group)
        return "" if value is None else str(value)

    def get_strings(self, keyword: str, group: str = "") -> tuple[str, ...]:
        return to_strings(self.get(keyword, group))

    def get_numbers(self, keyword: str, group: str, count: int) -> np.ndarray | None:
        """Return the value as a (`count`,) float array, or None unless it has exactly that many finite numbers."""
        try:
            if (value := self.get(keyword, group)) is None:
                return None
            values = np.array(value, float).reshape(count)
        except ValueError:
            return None
        return values if np.isfinite(values).all() else None

    def get_number(self, keyword: str, group: str = "") -> float | None:
        return to_number(self.get(keyword, group))

    def get_private(self, group_number: int, creator: str, offset: int) -> Any:
        """Return a private value, or None. It is bytes if the file does not state its value representation."""
        for item in (*self._groups, *self._fallbacks):
            for block in range(0x10, 0x14):
                tag = group_number << 16 | block << 8 | offset
                creator_tag = group_number << 16 | block
                if item.elements.keys() >= {tag, creator_tag} and item.dataset[creator_tag].value == creator:
                    return item.dataset[tag].value
        return None


def to_number(value: Any) -> float | None:
    """Return `value` as a float, or None unless it is a single finite number."""
    try:
        return None if value is None or not math.isfinite(number := float(value)) else number
    except (TypeError, ValueError):
        return None


def to_strings(value: Any) -> tuple[str, ...]:
    """Return the items of a single- or multi-valued attribute."""
    return () if value is None else (value,) if isinstance(value, str) else tuple(map(str, value))
