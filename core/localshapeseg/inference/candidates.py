"""Groups of connected components in a probability map that may be the structures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..model.dataset_statistics import DatasetStatistics

_MIN_RELATIVE_SCORE = 0.25  # of the best candidate's


@dataclass(frozen=True, eq=False)
class Candidate:
    """Nearby connected components. `score` is 1 if the best of them has every structure at its median volume."""

    mask: np.ndarray
    score: float
    center_mm: np.ndarray


def find_candidates(
    probabilities: np.ndarray, spacing: np.ndarray, statistics: DatasetStatistics
) -> Iterator[Candidate]:
    """Yield the candidates in (z, y, x, classes) `probabilities` by descending score."""
    foreground = probabilities[..., 0] < 0.5
    components, count = ndimage.label(foreground)
    if count == 0:
        return
    indices, columns = components[foreground] - 1, probabilities[foreground].T[1:]
    volumes_ml = np.array([np.bincount(indices, column**2, count) for column in columns]).T * spacing.prod() / 1000
    scores = np.sqrt(np.minimum(volumes_ml / statistics.volumes_ml[1], 2)).mean(axis=1) ** 2
    position_sums = np.array([np.bincount(indices, positions, count) for positions in np.nonzero(foreground)]).T
    centers = position_sums / np.bincount(indices)[:, None] * spacing
    is_pending = scores >= _MIN_RELATIVE_SCORE * scores.max()
    while is_pending.any():
        best = int(np.where(is_pending, scores, -1).argmax())
        is_grouped = np.linalg.norm(centers - centers[best], axis=1) <= 1.5 * statistics.component_distance_mm
        is_pending &= ~is_grouped
        yield Candidate(np.append(False, is_grouped)[components], float(scores[best]), centers[best])


def suppress_other_components(probabilities: np.ndarray, mask: np.ndarray) -> None:
    """Assign every connected component that does not overlap the (z, y, x) `mask` to the background, in place."""
    components, count = ndimage.label(probabilities[..., 0] < 0.7)
    is_retained = np.zeros(count + 1, bool)
    is_retained[components[mask]] = is_retained[0] = True
    probabilities[~is_retained[components]] = np.eye(probabilities.shape[-1])[0]
