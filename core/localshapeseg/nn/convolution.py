"""Convolution as matrix products on strided views of the input, without an im2col copy.

A batch is flattened into one buffer of pixels, with zero padding after each row, slice and image. A pixel's neighbors
are then at fixed offsets, and the three within a row are contiguous. The neighborhoods of every third pixel therefore
form an ordinary matrix, which BLAS reads in place.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import ceil, prod

import numpy as np

_MAX_SMALL_GEMM_SIZE = 10**6  # multiplication count up to which OpenBLAS does not repack its operands
_MIN_ROW_COUNT = 64
_CACHE_SIZE_FLOATS = 2**17


@dataclass(frozen=True)
class ConvolutionLayout:
    """The buffer layout for pixels of `shape` (batch, *space): `chunk_count` chunks of `row_count` pixel triples."""

    shape: tuple[int, ...]
    chunk_count: int
    row_count: int

    @staticmethod
    @lru_cache(64)
    def from_shape(shape: tuple[int, ...], input_count: int, output_count: int) -> "ConvolutionLayout":
        triple_count = ceil(shape[0] * prod(size + 1 for size in shape[1:]) / 3)
        chunk_count = ceil(triple_count / max(_MIN_ROW_COUNT, _MAX_SMALL_GEMM_SIZE // (3 * input_count * output_count)))
        return ConvolutionLayout(shape, chunk_count, ceil(triple_count / chunk_count))

    @cached_property
    def _strides(self) -> tuple[int, ...]:
        """The stride of each axis of `shape`, in pixels."""
        return tuple(prod(size + 1 for size in self.shape[axis + 1 :]) for axis in range(len(self.shape)))

    @cached_property
    def _margin(self) -> int:
        return sum(self._strides[1:])

    def pack(self, x: np.ndarray) -> np.ndarray:
        """Copy (batch, *space, channels) values into a zero-padded (pixels, channels) buffer."""
        buffer = np.zeros((3 * self.chunk_count * self.row_count + 2 * self._margin, x.shape[-1]), x.dtype)
        _create_view(buffer[self._margin :], x.shape, self._strides)[...] = x
        return buffer

    def convolve(self, buffer: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        """Correlate a packed `buffer` with a (taps * inputs, outputs) `kernel`, giving (batch, *space, outputs)."""
        neighborhoods, output_count = self._get_neighborhoods(buffer), kernel.shape[1]
        kernel_rows = kernel.reshape(-1, 3 * buffer.shape[1], output_count)
        row_inputs = [neighborhoods[index] for index in np.ndindex(neighborhoods.shape[:-4])]
        (first_inputs, first_taps), *other_rows = zip(row_inputs, kernel_rows, strict=True)
        result = np.empty((self.chunk_count, self.row_count, 3, output_count), buffer.dtype)
        block_size = max(1, _CACHE_SIZE_FLOATS // result[0].size)
        for start in range(0, self.chunk_count, block_size):
            block = slice(start, start + block_size)
            total, term = result[block], np.empty_like(result[block])
            np.matmul(first_inputs[block], first_taps, out=total.swapaxes(1, 2))
            for inputs, taps in other_rows:
                np.matmul(inputs[block], taps, out=term.swapaxes(1, 2))
                total += term
        return _create_view(result.reshape(-1, output_count), (*self.shape, output_count), self._strides)

    def compute_kernel_gradient(self, buffer: np.ndarray, output_gradient: np.ndarray) -> np.ndarray:
        """Return the (taps * inputs, outputs) gradient, given the packed input and the packed output gradient."""
        output_count = output_gradient.shape[1]
        chunks = output_gradient[self._margin : -self._margin].reshape(self.chunk_count, -1, 3, output_count)
        terms = self._get_neighborhoods(buffer).swapaxes(-1, -2) @ chunks.swapaxes(1, 2)
        return terms.sum(axis=(-4, -3)).reshape(-1, output_count)

    def _get_neighborhoods(self, buffer: np.ndarray) -> np.ndarray:
        """Return a view with axes (*kernel rows, chunk, index in a triple, row, 3 * channels)."""
        row_strides = self._strides[1:-1]
        shape = (*(3,) * len(row_strides), self.chunk_count, 3, self.row_count, 3 * buffer.shape[1])
        return _create_view(buffer, shape, (*row_strides, 3 * self.row_count, 1, 3))


def _create_view(buffer: np.ndarray, shape: tuple[int, ...], strides: tuple[int, ...]) -> np.ndarray:
    """`strides` are in pixels, for all axes but the last. Unlike `as_strided`, the constructor checks the bounds."""
    pixel_bytes, value_bytes = buffer.strides
    return np.ndarray(shape, buffer.dtype, buffer, strides=(*(stride * pixel_bytes for stride in strides), value_bytes))
