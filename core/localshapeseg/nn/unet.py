"""A small U-Net in which no layer runs at full resolution."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from . import layers
from .layers import Backward, Layer, Weights, create_convolution, create_linear, create_residual, create_sequential

MAX_LEVEL_COUNT = 6
MAX_DEPTH = 8


@dataclass(frozen=True)
class UNet:
    """The architecture only. Weights are passed to each call.

    Attributes:
        ndim: Number of spatial axes, 2 or 3.
        input_count: Number of input channels.
        class_count: Number of classes, including the background.
        widths: Channel count at each level, starting at half resolution.
        depths: Number of encoder convolutions at each level. The decoder has one per level.
        end_distance_unit_mm: If set, an extra output after the class logits is the end distance, in this unit.
    """

    ndim: int
    input_count: int
    class_count: int
    widths: tuple[int, ...]
    depths: tuple[int, ...]
    end_distance_unit_mm: float | None = None

    def __post_init__(self) -> None:
        if self.ndim not in (2, 3) or min(self.input_count, self.class_count, *self.widths) < 1:
            raise ValueError(f"ndim must be 2 or 3, and all channel counts positive, got {self}.")
        if not 0 < len(self.widths) == len(self.depths) <= MAX_LEVEL_COUNT:
            raise ValueError(f"widths and depths must have the same length in [1, {MAX_LEVEL_COUNT}], got {self}.")
        if not all(0 <= depth <= MAX_DEPTH for depth in self.depths):
            raise ValueError(f"depths must be in [0, {MAX_DEPTH}], got {self.depths}.")
        if self.end_distance_unit_mm is not None and not (0 < self.end_distance_unit_mm < np.inf and self.ndim == 2):
            raise ValueError(f"end_distance_unit_mm must be positive and finite, and requires ndim=2, got {self}.")

    @property
    def output_count(self) -> int:
        return self.class_count + bool(self.end_distance_unit_mm)

    @property
    def stride(self) -> int:
        """The size of each spatial axis of the input must be a multiple of this."""
        return 2 ** len(self.widths)

    def __call__(self, weights: Weights, images: np.ndarray) -> tuple[np.ndarray, Backward]:
        """Map (batch, *space, input_count) `images` to (batch, *space, output_count), with the backward function."""
        stem = create_convolution("stem", needs_input_gradient=False)
        body = create_sequential(stem, self._create_level(0), create_linear("head"), layers.upsample)
        return body(weights, layers.pixel_unshuffle(images))

    def _create_level(self, level: int) -> Layer:
        encoder = [create_residual(create_convolution(f"down{level}.{i}")) for i in range(self.depths[level])]
        if level == len(self.widths) - 1:
            return create_sequential(*encoder)
        shrink, grow = create_linear(f"shrink{level}"), create_linear(f"grow{level}")
        coarser = create_sequential(layers.downsample, shrink, self._create_level(level + 1), grow, layers.upsample)
        return create_sequential(*encoder, create_residual(coarser), create_convolution(f"up{level}"))

    @cached_property
    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each weight array. Model files store these keys."""
        tap_count, block_size = 3**self.ndim, 2**self.ndim
        matrices = {
            "stem": (tap_count * block_size * self.input_count, self.widths[0]),
            "head": (self.widths[0], block_size * self.output_count),
        }
        for level, (width, depth) in enumerate(zip(self.widths, self.depths, strict=True)):
            matrices |= {f"down{level}.{i}": (tap_count * width, width) for i in range(depth)}
        for level, (width, next_width) in enumerate(zip(self.widths, self.widths[1:], strict=False)):
            matrices[f"shrink{level}"] = (block_size * width, next_width)
            matrices[f"grow{level}"] = (next_width, block_size * width)
            matrices[f"up{level}"] = (tap_count * width, width)
        return {**matrices, **{f"{name}.bias": shape[1:] for name, shape in matrices.items()}}

    def initialize_weights(self, rng: np.random.Generator) -> Weights:
        """Return zero biases and matrices with variance 0.5 / fan-in, which is stable without normalization layers."""
        return {
            name: (rng.standard_normal(shape) * (len(shape) - 1) * (0.5 / shape[0]) ** 0.5).astype(np.float32)
            for name, shape in self.weight_shapes.items()
        }
