"""Network layers on channels-last arrays, (batch, *space, channels), in any dimension.

A layer is a function `(weights, x) -> (y, backward)`. `backward(dy, gradients)` stores the gradients of the layer's
weights in `gradients` and returns `dx`. Layers are stateless, and hence thread-safe.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from .convolution import ConvolutionLayout

Weights = dict[str, np.ndarray]  # no `type` statement: io.serialization does not resolve those within a union
type Backward = Callable[[np.ndarray, Weights], np.ndarray]
type Layer = Callable[[Weights, np.ndarray], tuple[np.ndarray, Backward]]


def create_convolution(name: str, needs_input_gradient: bool = True) -> Layer:
    """Return a zero-padded convolution of width 3, followed by a ReLU. `weights[name]` is (taps * inputs, outputs)."""

    def forward(weights: Weights, x: np.ndarray) -> tuple[np.ndarray, Backward]:
        kernel = weights[name]
        layout = ConvolutionLayout.from_shape(x.shape[:-1], x.shape[-1], kernel.shape[1])
        packed = layout.pack(x)
        y = layout.convolve(packed, kernel) + _broadcast_bias(weights[f"{name}.bias"], x)
        np.maximum(y, 0, out=y)

        def backward(dy: np.ndarray, gradients: Weights) -> np.ndarray:
            dy = layout.pack(dy * (y > 0))
            gradients[name], gradients[f"{name}.bias"] = layout.compute_kernel_gradient(packed, dy), _sum_rows(dy)
            return layout.convolve(dy, _transpose_kernel(kernel, packed.shape[1])) if needs_input_gradient else dy

        return y, backward

    return forward


def create_linear(name: str) -> Layer:
    """Return a per-pixel linear layer (a 1 x 1 convolution). `weights[name]` is (inputs, outputs)."""

    def forward(weights: Weights, x: np.ndarray) -> tuple[np.ndarray, Backward]:
        matrix = weights[name]
        y = (_flatten_pixels(x) @ matrix).reshape(*x.shape[:-1], -1)
        y += _broadcast_bias(weights[f"{name}.bias"], x)

        def backward(dy: np.ndarray, gradients: Weights) -> np.ndarray:
            dy = _flatten_pixels(dy)
            gradients[name], gradients[f"{name}.bias"] = _flatten_pixels(x).T @ dy, _sum_rows(dy)
            return (dy @ matrix.T).reshape(x.shape)

        return y, backward

    return forward


def downsample(_: Weights, x: np.ndarray) -> tuple[np.ndarray, Backward]:
    return pixel_unshuffle(x), lambda dy, _: pixel_shuffle(dy)


def upsample(_: Weights, x: np.ndarray) -> tuple[np.ndarray, Backward]:
    return pixel_shuffle(x), lambda dy, _: pixel_unshuffle(dy)


def create_sequential(*layers: Layer) -> Layer:
    def forward(weights: Weights, x: np.ndarray) -> tuple[np.ndarray, Backward]:
        layer_backwards = []
        for layer in layers:
            x, layer_backward = layer(weights, x)
            layer_backwards.append(layer_backward)

        def backward(dy: np.ndarray, gradients: Weights) -> np.ndarray:
            for layer_backward in reversed(layer_backwards):
                dy = layer_backward(dy, gradients)
            return dy

        return x, backward

    return forward


def create_residual(branch: Layer) -> Layer:
    def forward(weights: Weights, x: np.ndarray) -> tuple[np.ndarray, Backward]:
        y, branch_backward = branch(weights, x)
        return x + y, lambda dy, gradients: dy + branch_backward(dy, gradients)

    return forward


def pixel_unshuffle(x: np.ndarray) -> np.ndarray:
    """Halve each spatial axis, moving every block of 2 x 2 (x 2) pixels into the channels."""
    batch, *space, _ = x.shape
    half_shape = [size // 2 for size in space]
    blocks = x.reshape(batch, *(size for half in half_shape for size in (half, 2)), -1)
    return blocks.transpose(_get_block_order(len(space))).reshape(batch, *half_shape, -1)


def pixel_shuffle(x: np.ndarray) -> np.ndarray:
    """Invert `pixel_unshuffle`."""
    batch, *space, _ = x.shape
    blocks = x.reshape(batch, *space, *(2,) * len(space), -1)
    inverse_order = np.argsort(_get_block_order(len(space))).tolist()
    return blocks.transpose(inverse_order).reshape(batch, *(2 * size for size in space), -1)


@cache
def _get_block_order(ndim: int) -> tuple[int, ...]:
    """Return the axis permutation that moves the within-block axes after the spatial axes."""
    return (0, *range(1, 2 * ndim, 2), *range(2, 2 * ndim + 1, 2), 2 * ndim + 1)


def _transpose_kernel(kernel: np.ndarray, input_count: int) -> np.ndarray:
    return kernel.reshape(-1, input_count, kernel.shape[1])[::-1].transpose(0, 2, 1).reshape(-1, input_count)


def _flatten_pixels(x: np.ndarray) -> np.ndarray:
    return x.reshape(-1, x.shape[-1])


def _broadcast_bias(bias: np.ndarray, x: np.ndarray) -> np.ndarray:
    # NumPy adds a whole image row several times faster than it broadcasts a few channels.
    return bias[None].repeat(x.shape[-2], axis=0)


def _sum_rows(matrix: np.ndarray) -> np.ndarray:
    return np.ones(len(matrix), matrix.dtype) @ matrix
