"""The implementations of f_in and f_out in the region energy (equation 5)."""

from typing import Protocol

import numpy as np
from scipy import ndimage

from ...images.interpolation import LinearInterpolator
from ...images.topology import LabelTopology
from ..protocol import FitInput

_MAX_LOG_ODDS = 4.0  # limits the influence of a single pixel


class RegionTerms(Protocol):
    def compute_log_odds(
        self, pixels: np.ndarray, level_sets: np.ndarray, domain: np.ndarray, nodes: np.ndarray, channels: np.ndarray
    ) -> np.ndarray:
        """Return the (n,) values of f_out - f_in, positive where the image favors the inside.

        Args:
            pixels: (nodes, ndim) position of every grid node in the section's pixel indices.
            level_sets: (nodes, structures) current level sets in mm.
            domain: (nodes,) bool: the target mask.
            nodes: (n,) node index of each value.
            channels: (n,) structure index of each value.
        """


class LearnedTerms:
    """f_in and f_out are the negative log probabilities of the network."""

    def __init__(self, fit_input: FitInput, topology: LabelTopology) -> None:
        inside = fit_input.probabilities.reshape(fit_input.image.size, -1) @ topology.membership.astype(np.float32)
        min_probability = 1 / (1 + np.exp(_MAX_LOG_ODDS))
        np.clip(inside, min_probability, 1 - min_probability, out=inside)
        self._log_odds = np.log(inside / (1 - inside)).reshape(*fit_input.image.shape, -1)

    def compute_log_odds(
        self, pixels: np.ndarray, level_sets: np.ndarray, domain: np.ndarray, nodes: np.ndarray, channels: np.ndarray
    ) -> np.ndarray:
        coordinates = [*pixels.take(nodes, axis=0).T, channels]
        return ndimage.map_coordinates(self._log_odds, coordinates, order=1, mode="nearest")


class ChanVeseTerms:
    """f_in = (I - mu)^2 and f_out = (I - nu)^2, with the mean intensities mu and nu taken within the target mask.

    With several structures, mu and nu belong to the two classes that a contour separates. Dividing by twice the pooled
    variance converts the difference to log odds, so that both energies use the same weight against the prior.
    """

    def __init__(self, fit_input: FitInput, topology: LabelTopology) -> None:
        self._image, self._is_present, self._topology = fit_input.image, fit_input.is_present, topology

    def compute_log_odds(
        self, pixels: np.ndarray, level_sets: np.ndarray, domain: np.ndarray, nodes: np.ndarray, channels: np.ndarray
    ) -> np.ndarray:
        intensities = LinearInterpolator(pixels, self._image.shape)(self._image)[:, 0]
        distances = self._topology.compute_class_distances(np.where(self._is_present, level_sets, -1))
        classes, class_count = distances.argmax(axis=1)[domain], len(self._topology.parents) + 1
        sizes = np.bincount(classes, minlength=class_count)
        means = np.bincount(classes, intensities[domain], class_count) / np.maximum(sizes, 1)
        variance = np.square(intensities[domain] - means[classes]).sum() / max(len(classes), 1) + 1e-4
        inner, outer = channels + 1, np.take(self._topology.parents, channels) + 1
        difference = (intensities[nodes] - means[outer]) ** 2 - (intensities[nodes] - means[inner]) ** 2
        difference *= (sizes[inner] > 0) & (sizes[outer] > 0)  # the mean of an empty class is undefined
        return np.clip(difference / (2 * variance), -_MAX_LOG_ODDS, _MAX_LOG_ODDS).astype(np.float32)


class MaskTerms:
    """The maximum log odds inside a binary mask and the minimum outside it, for fitting to existing labels."""

    def __init__(self, mask: np.ndarray) -> None:
        self._log_odds = np.where(mask, np.float32(_MAX_LOG_ODDS), np.float32(-_MAX_LOG_ODDS))

    def compute_log_odds(
        self, pixels: np.ndarray, level_sets: np.ndarray, domain: np.ndarray, nodes: np.ndarray, channels: np.ndarray
    ) -> np.ndarray:
        return LinearInterpolator(pixels.take(nodes, axis=0), self._log_odds.shape)(self._log_odds)[:, 0]


REGION_TERMS: dict[str, type[LearnedTerms | ChanVeseTerms]] = {"learned": LearnedTerms, "chan-vese": ChanVeseTerms}
