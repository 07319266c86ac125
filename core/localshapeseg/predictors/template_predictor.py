"""Localization without a network: the mean shape, in its mean intensities, is matched by normalized correlation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from operator import attrgetter

import numpy as np
from scipy import fft, ndimage

from ..images.bounding_box import BoundingBox
from ..images.interpolation import resample
from ..parallel import ParallelMap
from .protocol import Prediction
from .test_time_augmentation import Roi, get_roi_box

_SEARCH_SIZE = 28  # the template's width in pixels during the search
_RIM_FRACTION = 0.12  # of the shape's width: the background that is part of the template
_RIM_WEIGHT = 0.3  # where structures contrast with each other, the mixed background is less informative
_MIN_RELATIVE_CORRELATION = 0.6  # of the best slice's
_MAX_SLICE_SHIFT = 3  # search pixels
_BY_CORRELATION = attrgetter("correlation")


@dataclass(frozen=True)
class _Match:
    correlation: float
    rotation: np.ndarray
    scale: float
    center: np.ndarray


def _find_peak(scores: np.ndarray, rotation: np.ndarray, scale: float) -> _Match:
    return _Match(scores.max(), rotation, scale, np.array(np.unravel_index(scores.argmax(), scores.shape)))


@dataclass(frozen=True, eq=False)
class TemplatePredictor:
    """A `Predictor` whose one-hot output marks the best match of a template.

    Attributes:
        class_map: The mean shape, 2-D or 3-D, with pixels that are `pixel_size` working pixels wide.
        intensities: (1 + structures,) the mean intensity of the nearby background and of each structure.
        scales, rotations: (n,) and (m, ndim, ndim) candidates for the template's pose.
    """

    class_map: np.ndarray
    pixel_size: float
    intensities: np.ndarray
    scales: np.ndarray
    rotations: np.ndarray

    is_probabilistic = False
    orienter = None

    def __post_init__(self) -> None:
        if self.rotations.shape[1:] != (self.ndim,) * 2 or not 0 < self.class_map.max() < self.class_count:
            raise ValueError("class_map does not match rotations and intensities")

    @property
    def ndim(self) -> int:
        return self.class_map.ndim

    @property
    def class_count(self) -> int:
        return len(self.intensities)

    def predict_full_image(
        self, image: np.ndarray, slice_mm: float, slice_indices: Sequence[int], parallel_map: ParallelMap
    ) -> np.ndarray:
        return self._predict(image[slice_indices] if self.ndim == 2 else image)

    def predict_roi(
        self, image: np.ndarray, slice_mm: float, roi: Roi, tta_indices: slice, parallel_map: ParallelMap
    ) -> Prediction:
        return Prediction(self._predict(image[get_roi_box(roi)]))

    def _predict(self, image: np.ndarray) -> np.ndarray:
        sections = image.reshape(-1, *image.shape[-self.ndim :])
        step = max(1.0, max(self.class_map.shape) * self.pixel_size / _SEARCH_SIZE / 1.5)
        coarse = resample(sections, [None, *(np.arange(0, size, step) for size in sections.shape[1:])])
        middle_indices = np.unique(np.rint((len(sections) - 1) * np.array([0.35, 0.5, 0.65])).astype(int))
        anchor = self._find_joint_match(coarse[middle_indices], step)
        is_near = (np.abs(np.indices(coarse.shape[1:]).T - anchor.center) <= _MAX_SLICE_SHIFT).all(axis=-1).T
        matches_by_scale = [
            [_find_peak(np.where(is_near, score, -np.inf), rotation, scale) for score in scores]
            for scores, rotation, scale in self._compute_correlations(coarse, anchor.rotation[None], self.scales, step)
        ]
        matches = [max(candidates, key=_BY_CORRELATION) for candidates in zip(*matches_by_scale, strict=True)]
        min_correlation = _MIN_RELATIVE_CORRELATION * max(map(_BY_CORRELATION, matches))
        class_map = np.zeros(sections.shape, np.uint8)
        for section, match in zip(class_map, matches, strict=True):
            if match.correlation > max(min_correlation, 0):
                section[...] = self._draw(section.shape, match.rotation, match.scale, match.center * step)
        return np.eye(self.class_count, dtype=np.float32)[class_map.reshape(image.shape)]

    def _find_joint_match(self, sections: np.ndarray, step: float) -> _Match:
        """Return the best pose for all `sections` together. A false match seldom persists through several slices."""
        scales = self.scales[len(self.scales) // 2 :] if len(sections) > 1 else self.scales  # the middle is widest
        correlations = self._compute_correlations(sections, self.rotations, scales, step)
        matches = (_find_peak(scores.mean(axis=0), rotation, scale) for scores, rotation, scale in correlations)
        return max(matches, key=_BY_CORRELATION)

    def _compute_correlations(
        self, sections: np.ndarray, rotations: np.ndarray, scales: np.ndarray, step: float
    ) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
        """Yield the normalized correlation over the shape and its rim at every pixel, for each rotation and scale."""
        shape, ndim, axes = sections.shape[1:], self.ndim, tuple(range(-self.ndim, 0))
        radius = int(max(self.class_map.shape) * self.pixel_size * scales.max() / step / 2) + 1
        padded = np.pad(sections, [(0, 0)] + [(radius, radius)] * ndim, mode="edge")
        lengths = [fft.next_fast_len(size, real=True) for size in padded.shape[1:]]
        spectra = fft.rfftn(padded, lengths, axes), fft.rfftn(padded**2, lengths, axes)

        def correlate(spectrum: np.ndarray, kernel: np.ndarray) -> np.ndarray:
            full = fft.irfftn(spectrum * fft.rfftn(kernel.astype(np.float32), lengths).conj(), lengths, axes)
            return full[:, *map(slice, shape)]

        rim_weight = _RIM_WEIGHT if self.class_count > 2 else 1
        for rotation, scale in product(rotations, scales):
            class_map = self._draw((2 * radius + 1,) * ndim, rotation, scale / step, np.full(ndim, radius))
            class_map[(radius,) * ndim] += not class_map.any()  # a shape may be smaller than a pixel
            rim = max(2, round(_RIM_FRACTION * np.count_nonzero(class_map) ** (1 / ndim) * 1.5))
            weights = np.where(class_map > 0, 1, rim_weight * ndimage.binary_dilation(class_map > 0, iterations=rim))
            pattern = self.intensities[class_map] - np.average(self.intensities[class_map], weights=weights)
            variance = correlate(spectra[1], weights) - correlate(spectra[0], weights) ** 2 / weights.sum()
            # Uniform regions would correlate by chance, so the variance of faint noise is added.
            norms = np.sqrt((variance + 4e-3 * weights.sum()) * (weights * pattern**2).sum() + 1e-12)
            yield correlate(spectra[0], weights * pattern) / norms, rotation, scale

    def _draw(self, shape: tuple[int, ...], rotation: np.ndarray, scale: float, center: np.ndarray) -> np.ndarray:
        matrix = rotation / (scale * self.pixel_size)
        offset = (np.array(self.class_map.shape) - 1) / 2 - matrix @ center
        return ndimage.affine_transform(self.class_map, matrix, offset, shape, order=0)


def learn_template(
    class_map: np.ndarray, pixel_size: float, intensities: np.ndarray, areas: Sequence[int], rotations: np.ndarray
) -> TemplatePredictor:
    """Crop the mean shape, and choose scales that cover the training shapes' `areas` in working pixels."""
    padding = round(1.5 * _RIM_FRACTION * max(class_map.shape))
    class_map = np.pad(class_map[BoundingBox.from_mask(class_map > 0)], padding).astype(np.uint8)
    training_scales = (np.array(areas) / np.count_nonzero(class_map)) ** (1 / class_map.ndim) / pixel_size
    smallest, largest = np.percentile(training_scales, [3, 90]) * (0.9, 1.1)
    scales = np.geomspace(smallest, largest, max(5, round(np.log(largest / smallest) / 0.14)))
    return TemplatePredictor(class_map, pixel_size, intensities, scales, rotations)
