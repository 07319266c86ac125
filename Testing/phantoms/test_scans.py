"""Generated scans are deterministic, and their labels follow clinical convention and the known volumes."""

import numpy as np
import pytest
from scipy import ndimage

from localshapeseg.phantoms import (
    END_SYSTOLE,
    Heart,
    compute_volumes_ml,
    compute_wall_points,
    generate_ct_volume,
    generate_long_axis_view,
    generate_mr_stack,
    generate_training_stack,
    track_points,
)

RV, MYOCARDIUM, LV, LA, RA = 1, 2, 3, 4, 5


def count_components(mask):
    return ndimage.label(mask)[1]


def measure_volume_ml(case, label, phase_index=0):
    return (case.labels.voxels[phase_index] == label).sum() * case.labels.grid.voxel_ml


def test_equal_seeds_give_equal_cases():
    first, second, other = (generate_mr_stack(seed, shape=(4, 48, 48), variability=1) for seed in (5, 5, 6))
    assert np.array_equal(first.scan.voxels, second.scan.voxels)
    assert np.array_equal(first.labels.voxels, second.labels.voxels)
    assert not np.array_equal(first.scan.voxels, other.scan.voxels)


@pytest.mark.parametrize("seed", range(4))
def test_training_labels_have_valid_topology(seed):
    labels = generate_training_stack(seed).labels.voxels[0]
    for label in (RV, MYOCARDIUM, LV):
        assert count_components((labels == label).any(axis=(1, 2))) == 1
        assert all(count_components(slice_labels == label) <= 1 for slice_labels in labels)
    for slice_labels in labels:
        assert (slice_labels[ndimage.binary_dilation(slice_labels == LV, np.ones((3, 3)))] >= MYOCARDIUM).all()
        if {RV, LV} <= set(np.unique(slice_labels)):
            assert (slice_labels[ndimage.binary_dilation(slice_labels == RV)] == MYOCARDIUM).any()


@pytest.mark.parametrize("seed", range(3))
def test_default_stack_contains_both_ventricles(seed):
    case = generate_mr_stack(seed, cycle_fraction=0)
    image, labels = case.scan.voxels[0], case.labels.voxels[0]
    assert np.count_nonzero(labels[1:-1, 1:-1, 1:-1]) == np.count_nonzero(labels)
    assert np.median(image[labels == LV]) > 2 * np.median(image[labels == MYOCARDIUM])


def test_stack_volumes_are_near_the_reference():
    heart = Heart()
    case, expected = generate_mr_stack(0, heart=heart, cycle_fraction=0), compute_volumes_ml(heart)
    for structure in case.labels.structures:
        assert measure_volume_ml(case, structure.value) == pytest.approx(expected[structure.name], rel=0.12)


def test_basal_slice_leaves_the_ventricle_in_systole():
    ed_labels, es_labels = generate_mr_stack(0, phase_count=2).labels.voxels
    basal_index = np.flatnonzero((ed_labels == LV).any(axis=(1, 2)))[-1]
    assert LV not in es_labels[basal_index]


def test_ct_agrees_with_the_reference_volumes_and_motion():
    heart = Heart.from_seed(1, "normal")
    case = generate_ct_volume(1, heart=heart, cycle_fraction=END_SYSTOLE, spacing=2.5)
    expected = compute_volumes_ml(heart, END_SYSTOLE)
    for structure in case.labels.structures:
        assert measure_volume_ml(case, structure.value) == pytest.approx(expected[structure.name], rel=0.02)
    assert np.median(case.scan.voxels[case.labels.voxels == MYOCARDIUM]) == pytest.approx(95, abs=25)

    midwall = compute_wall_points(heart, np.linspace(0, 6, 20), 0.5).mean(axis=0)
    indices = case.labels.grid.to_index(track_points(heart, midwall, END_SYSTOLE)).round().astype(int)
    assert (case.labels.voxels[0][tuple(indices.T)] == MYOCARDIUM).all()


@pytest.mark.parametrize(
    ("view", "expected"),
    [("2ch", {MYOCARDIUM, LV, LA}), ("3ch", {RV, MYOCARDIUM, LV, LA}), ("4ch", {RV, MYOCARDIUM, LV, LA, RA})],
)
def test_long_axis_view_shows_its_chambers(view, expected):
    assert set(np.unique(generate_long_axis_view(0, view, cycle_fraction=0).labels.voxels)) == {0, *expected}


def test_blood_is_bright_in_every_chamber():
    case = generate_long_axis_view(0, heart=Heart.from_seed(0, "hypertrophic"), cycle_fraction=0, variability=0)
    image, labels = case.scan.voxels, case.labels.voxels
    for label in (RV, LV, LA, RA):
        assert np.median(image[labels == label]) > 2 * np.median(image[labels == MYOCARDIUM])
