from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from localshapeseg import BorderPoint, UsageError, phantoms
from support.anatomy_errors import find_anatomical_errors

LABELS = phantoms.generate_mr_stack(100, cycle_fraction=0, shape=(10, 200, 200), spacing=(10, 1, 1)).labels
SLICE_INDEX = 4


def find_offset_index(labels, mask, opposite_mask, offset_mm):
    """Return the (z, y, x) index `offset_mm` outside the voxel of `mask` farthest from `opposite_mask`'s centroid."""
    indices, center = np.argwhere(mask), np.argwhere(opposite_mask).mean(axis=0)
    outermost = indices[np.linalg.norm(indices - center, axis=1).argmax()]
    direction = outermost - center
    return outermost + direction / np.linalg.norm(direction * labels.grid.spacing) * offset_mm


def measure_distance_mm(labels, mask, index):
    boundary = np.argwhere(mask & ~ndimage.binary_erosion(mask, np.ones((1, 3, 3))))
    return np.linalg.norm((boundary - index) * labels.grid.spacing, axis=1).min()


def get_slice_mask(*values):
    return np.isin(LABELS.voxels[0], values) & (np.arange(10) == SLICE_INDEX)[:, None, None]


def create_point(index, labels=LABELS, **options):
    return BorderPoint(tuple(labels.grid.to_patient(index)), **options)


@pytest.mark.parametrize("offset_mm", [6, -4])
def test_boundary_passes_through_the_point_and_other_targets_are_unchanged(stack_model, offset_mm):
    index = find_offset_index(LABELS, get_slice_mask(1), get_slice_mask(3), offset_mm)
    original, corrected = LABELS.voxels[0], stack_model.correct(LABELS, [create_point(index)]).voxels[0]
    assert measure_distance_mm(LABELS, corrected == 1, index) < 1.3
    assert np.count_nonzero(corrected != original) > 20
    np.testing.assert_array_equal(np.where(corrected > 1, corrected, 0), np.where(original > 1, original, 0))
    assert np.flatnonzero((corrected != original).any(axis=(1, 2))).tolist() == [SLICE_INDEX]


def test_expanding_a_cavity_displaces_its_wall(stack_model):
    index = find_offset_index(LABELS, get_slice_mask(3), get_slice_mask(1), 12)
    corrected = stack_model.correct(LABELS, [create_point(index, structure="lv")]).voxels[0]
    assert measure_distance_mm(LABELS, corrected == 3, index) < 1.3
    assert find_anatomical_errors(corrected) == set()


def test_expanding_a_neighbor_displaces_the_wall(stack_model):
    lv_centroid, rv_centroid = (np.argwhere(get_slice_mask(value)).mean(axis=0) for value in (3, 1))
    index = lv_centroid + (rv_centroid - lv_centroid) * 0.25
    assert LABELS.voxels[0][tuple(np.rint(index).astype(int))] == 3
    corrected = stack_model.correct(LABELS, [create_point(index, structure="rv")]).voxels[0]
    assert measure_distance_mm(LABELS, corrected == 1, index) < 1.3
    assert measure_distance_mm(LABELS, corrected == 3, index) > 3
    assert find_anatomical_errors(corrected) == set()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("structure", "values"), [("rv", [1]), ("myocardium", [2, 3]), ("lv", [3])])
def test_random_points_near_a_boundary_preserve_topology(stack_model, structure, values, seed):
    rng, mask = np.random.default_rng(seed), get_slice_mask(*values)
    boundary = np.argwhere(mask & ~ndimage.binary_erosion(mask, np.ones((1, 3, 3))))
    indices = rng.choice(boundary, 2) + rng.uniform(-14, 14, (2, 3)) * [0, 1, 1]
    corrected = stack_model.correct(LABELS, [create_point(index, structure=structure) for index in indices]).voxels[0]
    assert (corrected != LABELS.voxels[0]).any()
    assert find_anatomical_errors(corrected) == set()


def create_disk_labels(radius):
    """Return labels whose slice `SLICE_INDEX` holds only an RV disk of `radius` pixels at (100, 100)."""
    voxels = LABELS.voxels.copy()
    voxels[0, SLICE_INDEX] = np.hypot(*(np.indices(voxels.shape[2:]) - 100)) < radius
    return replace(LABELS, voxels=voxels)


@pytest.mark.parametrize("radius", [2, 6])
def test_small_structure_grows_only_toward_a_distant_point(stack_model, radius):
    index = np.array([SLICE_INDEX, 100, 135])
    corrected = stack_model.correct(create_disk_labels(radius), [create_point(index, structure="rv")]).voxels[0]
    assert measure_distance_mm(LABELS, corrected == 1, index) < 1.3
    assert corrected[SLICE_INDEX, 100, 100] == 1
    assert not corrected[SLICE_INDEX, :, :90].any()


def test_boundary_interpolates_between_distant_points(stack_model):
    angles = np.radians([-60, -30, 0, 30, 60])
    arc = [[SLICE_INDEX, 100 + 45 * np.sin(angle), 100 + 45 * np.cos(angle)] for angle in angles]
    points = [create_point(index, structure="rv") for index in arc[::2]]  # 25 mm outside the disk
    corrected = stack_model.correct(create_disk_labels(20), points).voxels[0]
    assert max(measure_distance_mm(LABELS, corrected == 1, index) for index in arc) < 10


def test_existing_disconnected_component_is_preserved(stack_model):
    voxels = LABELS.voxels.copy()
    voxels[0, SLICE_INDEX, :3, :3] = 1
    index = find_offset_index(LABELS, get_slice_mask(1), get_slice_mask(3), 5)
    corrected = stack_model.correct(replace(LABELS, voxels=voxels), [create_point(index)]).voxels[0]
    assert (corrected[SLICE_INDEX, :3, :3] == 1).all()


def test_boundary_passes_through_all_points(stack_model):
    indices = [
        find_offset_index(LABELS, get_slice_mask(1), get_slice_mask(3), 5),
        find_offset_index(LABELS, get_slice_mask(2), get_slice_mask(1), 4),
    ]
    corrected = stack_model.correct(LABELS, [create_point(index) for index in indices]).voxels[0]
    assert measure_distance_mm(LABELS, corrected == 1, indices[0]) < 1.3
    assert measure_distance_mm(LABELS, corrected >= 2, indices[1]) < 1.3


def test_point_in_an_empty_slice_adds_the_structure(stack_model):
    voxels = LABELS.voxels.copy()
    last_slice = np.flatnonzero((voxels == 1).any(axis=(0, 2, 3)))[-1]
    rv_mask = (voxels[0] == 1) & (np.arange(10) == last_slice)[:, None, None]
    index = find_offset_index(LABELS, rv_mask, get_slice_mask(3), 0)
    voxels[0, last_slice][voxels[0, last_slice] == 1] = 0
    corrected = stack_model.correct(replace(LABELS, voxels=voxels), [create_point(index, structure="rv")])
    assert (corrected.voxels[0, last_slice] == 1)[LABELS.voxels[0, last_slice] == 1].mean() > 0.7


def test_empty_point_list_changes_nothing(stack_model):
    np.testing.assert_array_equal(stack_model.correct(LABELS, []).voxels, LABELS.voxels)


def test_volume_correction_spans_slices(volume_model):
    labels = phantoms.generate_ct_volume(100).labels
    original = labels.voxels[0]
    index = find_offset_index(labels, original == 5, original == 3, 6)
    corrected = volume_model.correct(labels, [create_point(index, labels)]).voxels[0]
    assert measure_distance_mm(labels, corrected == 5, index) < 2.5 < measure_distance_mm(labels, original == 5, index)
    assert (corrected != original).any(axis=(1, 2)).sum() > 3
    assert set(np.unique(original[corrected != original])) <= {0, 5}


@pytest.mark.parametrize(
    ("invalid_point", "message"),
    [
        (create_point([4, 900, 0]), "outside the image"),
        (create_point([4, 90, 90], structure="aorta"), "knows rv, myocardium, lv"),
        (create_point([4, 90, 90], phase=1), "phases 0 to 0"),
    ],
)
def test_invalid_point_raises_usage_error(stack_model, invalid_point, message):
    with pytest.raises(UsageError, match=message):
        stack_model.correct(LABELS, [invalid_point])
