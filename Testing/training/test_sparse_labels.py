from dataclasses import replace

import numpy as np
import pytest

from localshapeseg import InputError, phantoms
from localshapeseg.augmentation.patch_sampler import PatchSampler
from localshapeseg.training.sparse_labels import find_labeled_slices, interpolate_sparse_labels
from localshapeseg.training.training_set import prepare_training_set
from support.shapes import compute_dice


def keep_labels_at(case, index):
    voxels = np.zeros_like(case.labels.voxels)
    voxels[index] = case.labels.voxels[index]
    return replace(case, labels=replace(case.labels, voxels=voxels))


def test_slices_beyond_a_fully_labeled_heart_are_background():
    assert find_labeled_slices(phantoms.generate_mr_stack(0).labels.voxels[0]).all()


def test_no_patch_is_sampled_from_an_unlabeled_slice():
    for slice_indices in ([3, 5], [4, 5], [4]):
        training_set = prepare_training_set([keep_labels_at(phantoms.generate_mr_stack(0), np.s_[:, slice_indices])])
        [sample] = training_set.samples
        assert sample.is_labeled.sum() == len(slice_indices)
        assert sample.class_map[sample.is_labeled].any(axis=(1, 2)).all()
        marked_map = np.where(sample.is_labeled[:, None, None], sample.class_map, np.uint8(4))
        sampler = PatchSampler([replace(sample, class_map=marked_map)], training_set.input_config)
        assert sampler.sample_batch(32, np.random.default_rng(0)).class_maps.max() == 3


def test_unlabeled_phases_are_excluded():
    case = keep_labels_at(phantoms.generate_mr_stack(0, phase_count=5), [0, 2])
    assert len(prepare_training_set([case]).samples) == 2


def test_volume_with_one_labeled_slice_is_named_in_the_error():
    with pytest.raises(InputError, match="phantom_000: Only lone slices"):
        prepare_training_set([keep_labels_at(phantoms.generate_ct_volume(0, spacing=2.4), np.s_[:, 30])])


def test_partially_labeled_case_does_not_bias_volume_statistics():
    complete_case = phantoms.generate_mr_stack(0)
    statistics = prepare_training_set([complete_case, keep_labels_at(complete_case, np.s_[:, [3, 5]])]).statistics
    assert statistics.has_complete_labels
    expected_ml = prepare_training_set([complete_case]).statistics.volumes_ml
    np.testing.assert_allclose(statistics.volumes_ml, expected_ml, rtol=0.02)


def test_sparse_volume_is_interpolated_and_dense_volume_is_unchanged():
    case = phantoms.generate_ct_volume(0)
    dense, spacing = case.labels.voxels[0], case.scan.grid.spacing
    sparse = keep_labels_at(case, np.s_[:, :, ::3]).labels.voxels[0]
    interpolated = interpolate_sparse_labels(sparse, spacing)
    assert min(compute_dice(interpolated == value, dense == value) for value in range(1, 6)) > 0.9
    assert interpolate_sparse_labels(dense, spacing) is dense
