"""Dataclass fields that declare their own sampling range."""

from dataclasses import field, fields
from typing import Any

import numpy as np


def declare_range(default: float, low: float, high: float, *, probability: float = 1.0) -> Any:
    """Return a dataclass field that is uniform in [`low`, `high`] with `probability`, and `default` otherwise."""
    return field(default=default, metadata={"range": (default, low, high, probability)})


def sample_parameters[T](cls: type[T], rng: np.random.Generator, variability: float = 1.0, **fixed: Any) -> T:
    """Instantiate the dataclass `cls` with random values in the fields made by `declare_range`.

    Args:
        cls: The dataclass.
        rng: Source of the random values.
        variability: 0 gives the defaults and 1 the full ranges; values between interpolate linearly.
        **fixed: Fields to set instead of sampling.
    """
    if not 0 <= variability <= 1:
        raise ValueError(f"variability must be in [0, 1], got {variability}.")
    values = {}
    for parameter in fields(cls):  # type: ignore[arg-type]
        if "range" in parameter.metadata:
            default, low, high, probability = parameter.metadata["range"]
            value = rng.uniform(low, high) if rng.random() < probability else default
            values[parameter.name] = default + variability * (value - default)
    return cls(**(values | fixed))
