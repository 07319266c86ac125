import numpy as np
import pytest

from localshapeseg.priors.aam import procrustes
from localshapeseg.priors.aam.contours import (
    compute_polygon_distances,
    compute_signed_area,
    rasterize_level_set,
    trace_contour,
)
from localshapeseg.priors.aam.piecewise_affine import INTENSITY_CHANNEL, create_warp
from support.drawn_slices import PIXEL_COORDINATES, draw_disk

SQUARE = np.array([0, 4, 4 + 4j, 4j])


def test_trace_contour_samples_the_largest_component_uniformly():
    contour = trace_contour(np.maximum(draw_disk(20 + 30j, 10.3), draw_disk(50 + 9j, 4)))
    np.testing.assert_allclose(np.abs(contour - (20 + 30j)), 10.3, atol=0.05)
    assert np.ptp(np.abs(np.diff(contour))) < 0.01
    assert compute_signed_area(contour) == pytest.approx(np.pi * 10.3**2, rel=0.01)


def test_trace_contour_closes_a_shape_at_the_image_border():
    assert compute_signed_area(trace_contour(draw_disk(30j, 12))) == pytest.approx(np.pi * 12**2 / 2, rel=0.06)


@pytest.mark.parametrize("polygon", [SQUARE, SQUARE[::-1], SQUARE[[0, 1, 1, 2, 3]]])
def test_polygon_distances_are_exact(polygon):
    points = np.array([2 + 2j, 1 + 2j, -1 + 2j, 7 + 8j, -2 + 0j, 6 + 4j])
    np.testing.assert_allclose(compute_polygon_distances(polygon, points), [2, 1, -1, -5, -2, -2], atol=1e-5)


def test_level_set_round_trips_through_its_contour_within_the_band():
    expected, shape = draw_disk(25 + 35j, 14), PIXEL_COORDINATES.shape
    level_set = rasterize_level_set(trace_contour(expected), shape, 5)
    np.testing.assert_allclose(level_set, np.clip(expected, -5, 5), atol=0.05)
    assert (rasterize_level_set(SQUARE + 500, shape, 5) == -5).all()


def test_procrustes_removes_translation_rotation_and_scale():
    rng = np.random.default_rng(0)
    shape, rotations, translations = (rng.standard_normal((*size, 2)) @ [1, 1j] for size in [(9,), (6, 1), (6, 1)])
    shapes = rotations * shape + 10 * translations
    mean = procrustes.compute_mean_shape(shapes)
    np.testing.assert_allclose(procrustes.align_shapes(mean, shapes), np.tile(mean, (6, 1)), atol=1e-9)
    assert procrustes.compute_correlation(mean, shape) == pytest.approx(1)
    assert procrustes.compute_correlation(mean, shape.conj()) < 0.9


def test_warp_reproduces_an_affine_map_and_a_landmark_moves_only_its_triangles():
    ring = np.exp(2j * np.pi * np.arange(24) / 24)
    mean = np.concatenate([ring, 0.5 * ring])
    warp = create_warp(mean, [np.arange(24), 24 + np.arange(24)], 0.1, 0.2, use_probabilities=False)
    assert (warp.channels == INTENSITY_CHANNEL).all()

    def apply_shear(points):
        return points + 0.3 * points.conj() + 0.1j

    is_inside, warped = np.abs(warp.points) < 0.98, warp.transform_points(apply_shear(mean) - mean)
    np.testing.assert_allclose(warped[is_inside], apply_shear(warp.points)[is_inside], atol=1e-5)
    is_moved = np.abs(warp.transform_points(0.1 * np.eye(48, dtype=complex)[0]) - warp.points) > 1e-6
    assert 0 < np.abs(warp.points[is_moved] - mean[0]).max() < 0.6
