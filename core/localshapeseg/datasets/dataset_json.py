"""The dataset.json of the Medical Segmentation Decathlon and of nnU-Net."""

import json
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..io.error_context import warn_input
from ..io.label_mapping import parse_structure_names
from ..limits import MAX_HEADER_BYTES

_CHANNEL_KEYS = ("channelnames", "modality", "modalities")
_MODALITY_PATTERNS = {
    "CT": re.compile(r"\b(c?cta?|cect|computed tomography)\b"),
    "MR": re.compile(r"\b(c?mr[ia]?|magnetic resonance|t[12](w|ce|gd)?|flair|adc|dwi|lge|b?ssfp)\b"),
}
_NORMALIZATION_NAMES = ("zscore", "nonorm", "rescale to 0 1", "rgb to 0 1")  # nnU-Net takes them as channel names


@dataclass(frozen=True)
class DatasetDescription:
    """The attributes are as in `Layout`."""

    names: dict[str, int]
    modality: str | None
    channel_count: int
    ignore_value: int | None


def read_dataset_json(path: Path) -> DatasetDescription:
    """Read `path`. Keys and modalities match in any case, character width and punctuation."""
    with path.open("rb") as file:
        text = file.read(MAX_HEADER_BYTES)
    try:
        metadata = {_normalize_text(key).replace(" ", ""): value for key, value in json.loads(text).items()}
        names = _parse_labels(metadata.get("labels", {}))
        parse_structure_names(names)
        channels = _parse_channels(next((metadata[key] for key in _CHANNEL_KEYS if metadata.get(key)), []))
    except (ValueError, AttributeError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"The file is no valid description of a data set ({str(error).rstrip('.')[:200]}).") from error
    ignore_value = next((names.pop(name) for name in list(names) if _normalize_text(name) == "ignore"), None)
    return DatasetDescription(
        names, _parse_modality(channels[0], path) if channels else None, len(channels), ignore_value
    )


def _normalize_text(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


def _parse_labels(labels: dict[str, Any]) -> dict[str, int]:
    """The Decathlon and nnU-Net 1 map values to names; nnU-Net 2 maps names to values or regions."""
    names = {}
    for key, value in labels.items():
        name, values = (value, key) if key.strip().isdecimal() else (key, value)
        if not isinstance(values, list) or len(values) == 1:
            names[name.strip()] = _parse_label_value(values[0] if isinstance(values, list) else values)
    return names


def _parse_label_value(value: str | float) -> int:
    if not float(value).is_integer():
        raise ValueError(f"the label {value} is not a whole number")
    return int(float(value))


def _parse_channels(channels: Any) -> list[Any]:
    """Return the channel names in index order, from one name, a list, or a mapping from indices."""
    if isinstance(channels, dict):
        keys = sorted((key for key in channels if key.strip().isdecimal()), key=int)
        return [channels[key] for key in keys or channels]
    return channels if isinstance(channels, list) else [channels]


def _parse_modality(channel: Any, path: Path) -> str | None:
    text = _normalize_text(str(channel or ""))
    modalities = [modality for modality, pattern in _MODALITY_PATTERNS.items() if pattern.search(text)]
    if len(modalities) == 1:
        return modalities[0]
    if text not in _NORMALIZATION_NAMES:
        warn_input(f"{path.name} gives the modality {channel!r:.60}, not CT or MR, so the intensities decide.")
    return None
