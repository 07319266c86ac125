"""Training options, declared once for Python, the command line and the Slicer panel."""

from dataclasses import dataclass, field, fields
from typing import Any

from .errors import UsageError


def _define_choice(default: str, label: str, description: str, *choices: str) -> Any:
    return field(default=default, metadata={"label": label, "help": description, "choices": choices})


def _define_number(default: float, label: str, description: str, low: float, high: float) -> Any:
    return field(default=default, metadata={"label": label, "help": description, "range": (low, high)})


@dataclass(frozen=True)
class TrainOptions:
    """Each field's metadata holds a `label`, a `help` text, and its `choices` or `range`."""

    method: str = _define_choice(
        "local",
        "Method",
        "shape model: level sets with modes for each target or for the whole shape, or an active appearance model",
        *("local", "global", "aam-pca", "aam-ica"),
    )
    energy: str = _define_choice(
        "learned",
        "Region energy",
        "image term of the contour: a small network trained on the cases, or intensities alone",
        *("learned", "chan-vese"),
    )
    effort: str = _define_choice(
        "standard",
        "Effort",
        "training time: from under a minute to about 40 minutes on two cores",
        *("quick", "standard", "thorough"),
    )
    dilate: float = _define_number(8.0, "Mask margin", "dilation of structures into target masks, in mm", 0.0, 50.0)
    modes: int = _define_number(0, "Shape modes", "modes for each target; 0 leaves the number to the method", 0, 64)
    seed: int = _define_number(0, "Seed", "the same cases, options and seed give the same model", 0, 2**31 - 1)

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if choices := option.metadata.get("choices"):
                if value not in choices:
                    raise UsageError(f"{option.name} must be one of {', '.join(choices)}, not {value!r}.")
                continue
            low, high = option.metadata["range"]
            number_type, noun = (int, "whole number") if option.type is int else (int | float, "number")
            if not isinstance(value, number_type) or not low <= value <= high:
                raise UsageError(f"{option.name} must be a {noun} from {low} to {high}, not {value!r}.")
