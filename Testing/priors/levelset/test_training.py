from dataclasses import replace

import numpy as np
import pytest

from localshapeseg.options import TrainOptions
from localshapeseg.priors.levelset.alignment import align_shapes, compute_alignment_energy
from localshapeseg.priors.levelset.regular_grid import RegularGrid
from localshapeseg.priors.levelset.similarity_transform import SimilarityTransform, count_pose_parameters
from localshapeseg.priors.levelset.training import learn_level_set_prior
from localshapeseg.priors.levelset.weighted_pca import compute_weighted_pca
from support.shapes import (
    ELLIPSOID_PAIR_TOPOLOGY,
    compute_dice,
    create_ellipsoid_pair,
    create_ellipsoid_pairs,
    draw_ellipsoid,
)


def train_prior(samples, allow_rotation_and_flip=False, **options):
    stacks, names = [[sample] for sample in samples], ["big", "small"]
    return learn_level_set_prior(
        stacks, ELLIPSOID_PAIR_TOPOLOGY, names, TrainOptions(**options), allow_rotation_and_flip
    )


def compute_min_fit_dice(prior, sample):
    [fit] = prior.fit([sample.fit_input], ELLIPSOID_PAIR_TOPOLOGY)
    return min(compute_dice(fit.level_sets[..., index] > 0, sample.level_sets[..., index] > 0) for index in range(2))


def test_equation_1_on_two_squares():
    images = np.array([[1, 1, 0], [0, 1, 1]], float)[..., None]
    assert compute_alignment_energy(images, np.ones((2, 1), bool))[0] == pytest.approx(2 * 2 / 6)


@pytest.mark.parametrize("ndim", [2, 3])
def test_alignment_removes_pose_perturbations(ndim):
    shape = create_ellipsoid_pair(ndim, (10, 6), (5, 7)).level_sets
    reference = SimilarityTransform(np.eye(ndim), np.array([18.0] * (ndim - 1) + [28.0]))
    stds = np.array([1.5] * ndim + [0.06] * (count_pose_parameters(ndim) - ndim))
    poses = [reference.compose_step(step * stds) for step in np.random.default_rng(1).normal(size=(4, len(stds)))]
    grid = RegularGrid.from_bounds(-reference.offset, reference.offset, 1.5)
    points = np.array([[0] * (ndim - 1) + [x] for x in (-10.0, 12.0)])

    def compute_max_std(poses):
        return np.std([pose(points) for pose in poses], axis=0).max()

    assert compute_max_std(poses) > 1
    assert compute_max_std(align_shapes([shape] * 4, 1.0, np.ones((4, 2), bool), poses, grid)) < 0.15


def test_weighted_pca_with_equal_weights_matches_pca():
    data = np.random.default_rng(0).normal(size=(200, 6)) * [5, 3, 1, 0.1, 0.1, 0.1]
    data -= data.mean(axis=0)
    _, stds, axes = np.linalg.svd(data / len(data) ** 0.5, full_matrices=False)
    modes = compute_weighted_pca(data, np.ones_like(data), 2)
    np.testing.assert_allclose(np.abs(modes), np.abs(axes[:2].T * stds[:2]), atol=0.02)


def test_weighted_pca_ignores_larger_variation_outside_the_mask():
    rng = np.random.default_rng(0)
    expected = np.array([1.0, -1, 1, 0, 0, 0])
    data = rng.normal(size=(300, 1)) * expected + rng.normal(size=(300, 1)) * [0, 0, 0, 9, 9, 9]
    [mode] = compute_weighted_pca(data, np.tile([1, 1, 1, 1e-4, 1e-4, 1e-4], (300, 1)), 1).T
    assert abs(mode @ expected) / np.linalg.norm(mode) / np.linalg.norm(expected) > 0.97


def test_weighted_pca_ignores_values_with_zero_weight():
    rng = np.random.default_rng(0)
    expected = rng.normal(size=30)
    data, weights = rng.normal(size=(80, 1)) * expected, (rng.random((80, 30)) > 0.3) * 1.0
    [mode] = compute_weighted_pca(np.where(weights, data, 50), weights, 1).T
    assert abs(np.corrcoef(mode, expected)[0, 1]) > 0.999


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("energy", ["learned", "chan-vese"])
def test_fits_an_unseen_shape(ndim, energy):
    prior = train_prior(create_ellipsoid_pairs(ndim), energy=energy, modes=4, dilate=4)
    assert (prior.ndim, prior.structure_count) == (ndim, 2)
    assert compute_min_fit_dice(prior, create_ellipsoid_pair(ndim, (11, 7), (6, 7), shift=1.3)) > 0.88


def test_local_poses_fit_a_displaced_structure_that_the_global_prior_misses():
    samples, displaced = create_ellipsoid_pairs(2), create_ellipsoid_pair(2, (7, 7), (5, 5), distance=33)
    assert compute_min_fit_dice(train_prior(samples, modes=1, dilate=3), displaced) > 0.9
    assert compute_min_fit_dice(train_prior(samples, modes=2, method="global"), displaced) < 0.8


def test_fits_a_rotated_shape():
    sample = create_ellipsoid_pair(2, (10, 8), (6, 7))
    arrays = {name: np.rot90(getattr(sample.fit_input, name)).copy() for name in ("image", "probabilities")}
    rotated = replace(sample, fit_input=replace(sample.fit_input, **arrays), level_sets=np.rot90(sample.level_sets))
    assert compute_min_fit_dice(train_prior(create_ellipsoid_pairs(2), allow_rotation_and_flip=True), rotated) > 0.9


def test_prior_restores_an_occluded_region():
    fit_input = create_ellipsoid_pair(2).fit_input
    probabilities = fit_input.probabilities.copy()
    probabilities[:15, 17:23] = [0.5, 0.5, 0]
    prior = train_prior(create_ellipsoid_pairs(2))
    [fit] = prior.fit([replace(fit_input, probabilities=probabilities)], ELLIPSOID_PAIR_TOPOLOGY)
    assert fit.level_sets[11, 20, 0] > 0 > fit.level_sets[6, 20, 0]


def test_mask_deforms_with_its_shape():
    prior = train_prior(create_ellipsoid_pairs(2), dilate=4)
    instances = [prior.create_instance("small", [weight]) for weight in (-2, 2)]
    for instance in instances:
        assert compute_dice(instance.mask > 0, instance.level_sets[..., 1] > -4) > 0.95
    assert compute_dice(instances[0].mask > 0, instances[1].mask > 0) < 0.95


def test_mask_of_one_sample_is_propagated_and_its_complement_becomes_a_target():
    masks = {"drawn": draw_ellipsoid((36, 60), np.array([21, 43]), np.array([10, 10]))}
    prior = train_prior([replace(create_ellipsoid_pair(2, shift=3.0), masks=masks), *create_ellipsoid_pairs(2)])
    assert list(prior.mode_counts) == ["drawn", "outside the masks"]
    mean = prior.create_instance("drawn", [])
    assert (mean.mask[mean.level_sets[..., 1] > 0] > 0).all()
    assert (mean.mask[mean.level_sets[..., 0] > 0] < 0).mean() > 0.95
    assert compute_min_fit_dice(prior, create_ellipsoid_pair(2, (10, 8), (6, 7))) > 0.9


def test_one_sample_gives_a_prior_without_modes():
    prior = train_prior([create_ellipsoid_pair(2)])
    assert prior.mode_counts == {"big": 0, "small": 0}
    assert compute_min_fit_dice(prior, create_ellipsoid_pair(2, (11, 11), (5, 5))) > 0.9
