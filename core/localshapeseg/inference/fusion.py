"""Fusing fitted level sets with probabilities, and resampling the result to the scan's grid.

A score for each class, (z, y, x, 1 + structures) in the working space, holds the result with subvoxel accuracy: the
class with the highest score is predicted, and boundaries lie where two scores are equal.
"""

import numpy as np

from ..images.bounding_box import BoundingBox
from ..images.geometry import Geometry
from ..images.topology import LabelTopology
from ..images.working_space import WorkingSpace
from .postprocessing import enforce_topology

_PRIOR_GAIN = 0.4  # log odds per pixel of signed distance
_MAX_LOG_ODDS = 7.0  # of the probabilities, so that the prior decides far from the fitted contour
_ABSENT_SCORE = -30.0


def compute_class_scores(
    level_sets: np.ndarray,
    probabilities: np.ndarray | None,
    is_present: np.ndarray,
    topology: LabelTopology,
    pixel_mm: float,
) -> np.ndarray:
    """Return one section's scores. A few modes cannot represent every detail, so confident probabilities prevail."""
    scores = topology.compute_class_distances(level_sets) * np.float32(_PRIOR_GAIN / pixel_mm)
    if probabilities is not None:
        likelihoods = probabilities.copy()
        for absent in sorted(np.flatnonzero(~is_present).tolist(), key=lambda i: -len(topology.get_ancestors(i))):
            likelihoods[..., topology.parents[absent] + 1] += likelihoods[..., absent + 1]
        scores += np.log(np.maximum(likelihoods, np.float32(np.exp(-_MAX_LOG_ODDS))))
    scores[..., 1:][..., ~is_present] = _ABSENT_SCORE
    return scores


def create_background_scores(shape: tuple[int, ...]) -> np.ndarray:
    scores = np.full(shape, _ABSENT_SCORE, np.float32)
    scores[..., 0] = 0
    return scores


def enforce_score_topology(scores: np.ndarray, topology: LabelTopology, geometry: Geometry) -> None:
    """Change `scores` in place, so that the predicted classes satisfy `topology`."""
    predicted = scores.argmax(axis=-1).astype(np.uint8)
    repaired = predicted.copy()
    enforce_topology(repaired, topology, geometry)
    changed = np.nonzero(repaired != predicted)
    max_scores = scores[changed].max(axis=-1)
    scores[*changed, predicted[changed]] = max_scores - 1
    scores[*changed, repaired[changed]] = max_scores + 1


def resample_to_native_classes(scores: np.ndarray, space: WorkingSpace, box: BoundingBox) -> np.ndarray:
    """Return the predicted classes on the scan's voxels, within `space.to_native_box(box)`.

    Each class is resampled only around where it is predicted, which bounds the time and memory for a clinical CT.
    """
    native_box, predicted = space.to_native_box(box), scores.argmax(axis=-1)
    class_map, max_margins = np.zeros(native_box.shape, np.uint8), np.zeros(native_box.shape, np.float32)
    for index in np.flatnonzero(np.bincount(predicted.ravel())[1:]) + 1:
        class_box = space.to_native_box(BoundingBox.from_mask(predicted == index, margin=2).translate(box.start))
        margins = space.resample_working(scores[..., index] - scores[..., 0], box, class_box)
        crop = class_box.translate(-native_box.start)
        np.copyto(class_map[crop], np.uint8(index), where=margins > max_margins[crop])
        np.maximum(max_margins[crop], margins, out=max_margins[crop])
    return class_map
