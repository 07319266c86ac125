import numpy as np
import pytest
from scipy import ndimage

from localshapeseg.images.grid import Grid
from localshapeseg.images.topology import LabelTopology
from localshapeseg.inference.surface_fields import compute_stack_fields

TOPOLOGY = LabelTopology((-1, 0), (False, True), (1, 1), False)
OUTER_RADII_MM, INNER_RADII_MM = [8.0, 24.3, 29.6, 30.2], [-99, 17.4, 22.1, 23.7]


@pytest.fixture(scope="module")
def ventricle_fields():
    """(fields, grid) of a ventricle whose apical slice is narrower than the cavity in the next slice."""
    radii = 1.5 * np.hypot(*np.mgrid[-24:25, -24:25])[None, ..., None]
    level_sets = np.transpose([OUTER_RADII_MM, INNER_RADII_MM])[:, None, None] - radii
    scores = TOPOLOGY.compute_class_distances(level_sets).astype(np.float32)
    grid = Grid.from_spacing(scores.shape[:-1], (10, 1.5, 1.5))
    return compute_stack_fields(scores / 3, TOPOLOGY, grid)


def test_slices_keep_their_subpixel_contours(ventricle_fields):
    fields, grid = ventricle_fields
    slice_positions_mm = grid.to_patient(np.outer(range(len(fields)), [1, 0, 0]))[:, 2]
    for slice_index in (1, 2, 3):
        (field_index,) = np.flatnonzero(np.isclose(slice_positions_mm, 10 * slice_index))
        radius_mm = np.interp(0, -fields[field_index, 24, 24:, 1], 1.5 * np.arange(25))
        assert radius_mm == pytest.approx(INNER_RADII_MM[slice_index], abs=0.1)


def test_cavity_is_closed_at_the_apex_and_open_at_the_base(ventricle_fields):
    wall, cavity = np.moveaxis(ventricle_fields[0] > 0, -1, 0)
    touches_background = (ndimage.binary_dilation(cavity) & ~cavity & ~wall).any(axis=(1, 2))
    assert np.flatnonzero(touches_background).tolist() == [np.flatnonzero(cavity.any(axis=(1, 2)))[-1] + 1]


def test_volume_matches_the_sum_of_slices(ventricle_fields):
    fields, grid = ventricle_fields
    expected_ml = np.pi * np.sum(np.square(INNER_RADII_MM[1:])) * 10 / 1000
    assert np.count_nonzero(fields[..., 1] > 0) * grid.voxel_ml == pytest.approx(expected_ml, rel=0.04)
