"""Corresponding landmarks on labeled slices with arbitrary in-plane rotation and reflection."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...errors import UsageError
from ...images.structures import Structure
from ..protocol import ShapeTrainingSample
from . import procrustes, ventricles
from .contours import CONTOUR_POINT_COUNT, flip_contours, trace_contour

LandmarkRule = Callable[[np.ndarray, dict[str, np.ndarray]], Mapping[str, ArrayLike]]
"""A user-defined landmark function. Takes a slice's intensities and its traced contours by structure name. Returns,
under the same names, each closed outline's landmarks in order. All points are (n, 2) arrays of (row, column)."""

MAX_OUTLINE_LANDMARKS = 200

_LANDMARK_STRIDE = 6  # contour points per landmark, for structures other than the ventricles
_ROTATIONS = np.exp(2j * np.pi * np.arange(72) / 72)
_ITERATION_COUNT = 4


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The landmarks of several slices.

    Attributes:
        shapes: (slices, landmarks) in pixels, all with the same handedness.
        is_mirrored: (slices,) bool: whether the slice shows the conjugate of its shape.
        outlines: For each structure, the indices of its landmarks in contour order.
    """

    shapes: np.ndarray
    is_mirrored: np.ndarray
    outlines: tuple[np.ndarray, ...]


def compute_landmarks(
    samples: Sequence[ShapeTrainingSample],
    scan_ids: np.ndarray,
    structures: dict[int, Structure],
    rule: LandmarkRule | None = None,
) -> Landmarks:
    """Compute corresponding landmarks: by `rule`, else the 105 ventricular ones, else 35 equidistant ones per contour.

    Args:
        samples: 2-D slices.
        scan_ids: (slices,) index of each sample's scan. The slices of a scan have the same handedness.
        structures: The structures to outline, by level-set index. Each is present in every sample.
        rule: The user's landmark function.

    Raises:
        UsageError: `rule` returns an invalid outline, or a varying number of points.
    """
    contours = np.array([[trace_contour(sample.level_sets[..., index]) for index in structures] for sample in samples])
    if rule:
        shapes, outlines = _apply_rule(rule, samples, contours, [structure.name for structure in structures.values()])
        return _select_handedness(np.stack([shapes, shapes.conj()], axis=1), scan_ids, outlines)
    contour_pairs = np.stack([contours, flip_contours(contours)], axis=1)
    roles = [structure.role or "" for structure in structures.values()]
    if sorted(roles) != list(ventricles.ROLES):
        return _compute_equidistant_landmarks(contour_pairs, scan_ids)
    candidates = [
        [ventricles.compute_landmarks(lv, myocardium, rv, sample.fit_input.pixel_mm) for lv, myocardium, rv in pair]
        for sample, pair in zip(samples, contour_pairs[:, :, np.argsort(roles)], strict=True)
    ]
    return _select_handedness(np.array(candidates), scan_ids, tuple(ventricles.OUTLINES[role] for role in roles))


def _select_handedness(candidates: np.ndarray, scan_ids: np.ndarray, outlines: tuple[np.ndarray, ...]) -> Landmarks:
    """From (slices, 2, landmarks) original and reflected shapes, select per scan those that best match the mean."""
    # The initial split is along the principal direction of the differences between shapes and their reflections.
    aligned = procrustes.align_shapes(procrustes.compute_mean_shape(candidates[:, 0]), candidates)
    asymmetries = np.zeros((scan_ids.max() + 1, candidates.shape[2]), complex)
    np.add.at(asymmetries, scan_ids, aligned[:, 1] - aligned[:, 0])
    scores = np.linalg.svd(asymmetries.view(float), full_matrices=False)[0][:, 0]
    for _ in range(_ITERATION_COUNT):
        is_mirrored = (scores * np.sign(scores[scan_ids].sum()) < 0)[scan_ids]
        shapes = candidates[np.arange(len(candidates)), is_mirrored.astype(int)]
        correlations = procrustes.compute_correlation(procrustes.compute_mean_shape(shapes), candidates)
        scores = np.bincount(scan_ids, correlations @ [1, -1])
    return Landmarks(shapes, is_mirrored, outlines)


def _compute_equidistant_landmarks(contours: np.ndarray, scan_ids: np.ndarray) -> Landmarks:
    """Subsample (slices, 2, structures, points) `contours`, each starting where it best matches the mean shape."""
    structure_count = contours.shape[2]
    outlines = tuple(np.arange(structure_count * CONTOUR_POINT_COUNT // _LANDMARK_STRIDE).reshape(structure_count, -1))
    unflipped = contours.reshape(len(contours), 2, -1)[:, 0]
    template = procrustes.center_shapes(unflipped[np.argsort(procrustes.compute_size(unflipped))[len(unflipped) // 2]])
    for _ in range(_ITERATION_COUNT):
        matched = np.array([[_match_start_points(template, variant) for variant in pair] for pair in contours])
        is_mirrored = np.bincount(scan_ids, procrustes.compute_correlation(template, matched) @ [1, -1])[scan_ids] < 0
        shapes = matched[np.arange(len(matched)), is_mirrored.astype(int)]
        template = procrustes.compute_mean_shape(shapes)
    return Landmarks(shapes[:, ::_LANDMARK_STRIDE], is_mirrored, outlines)


def _match_start_points(template: np.ndarray, contours: np.ndarray) -> np.ndarray:
    """Concatenate (structures, points) `contours`, each rolled to match `template` under the best common rotation."""
    spectrum = np.fft.fft(contours - contours.mean()) * np.fft.fft(template.reshape(contours.shape)).conj()
    scores = (_ROTATIONS[:, None, None] * np.fft.ifft(spectrum)).real
    starts = scores[scores.max(axis=2).sum(axis=1).argmax()].argmax(axis=1)
    return np.concatenate([np.roll(contour, -start) for contour, start in zip(contours, starts, strict=True)])


def _apply_rule(
    rule: LandmarkRule, samples: Sequence[ShapeTrainingSample], contours: np.ndarray, names: list[str]
) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    slices = []
    for sample, rows_columns in zip(samples, np.stack([contours.imag, contours.real], axis=-1), strict=True):
        rule_output = rule(sample.fit_input.image, dict(zip(names, rows_columns, strict=True)))
        slices.append([_parse_outline(rule_output, name) for name in names])
    for name, outlines in zip(names, zip(*slices, strict=True), strict=True):
        if (low := min(map(len, outlines))) != (high := max(map(len, outlines))):
            raise UsageError(f"landmarks must give {name} as many points on every slice, not {low} to {high}.")
    ends = np.cumsum([len(outline) for outline in slices[0]])
    return np.array([np.concatenate(outlines) for outlines in slices]), tuple(np.split(np.arange(ends[-1]), ends[:-1]))


def _parse_outline(rule_output: Mapping[str, ArrayLike], name: str) -> np.ndarray:
    usage_error = UsageError(
        f"landmarks must return a dictionary that gives {name} an outline: "
        f"3 to {MAX_OUTLINE_LANDMARKS} finite (row, column) points, not all on one line."
    )
    try:
        points = np.asarray(rule_output[name], float)
    except (LookupError, TypeError, ValueError) as error:
        raise usage_error from error
    has_valid_shape = points.shape[1:] == (2,) and 3 <= len(points) <= MAX_OUTLINE_LANDMARKS
    if not has_valid_shape or not np.isfinite(points).all() or np.linalg.matrix_rank(points - points[0]) < 2:
        raise usage_error
    return points @ [1j, 1]
