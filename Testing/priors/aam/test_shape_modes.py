import numpy as np
import pytest

from localshapeseg.priors.aam.arrays import to_pairs, to_points
from localshapeseg.priors.aam.shape_modes import compute_relevance, learn_ica_modes, learn_pca_modes

RING = np.exp(2j * np.pi * np.arange(105) / 105)


def normalize_mode(mode):
    return mode / np.linalg.norm(mode)


def create_local_mode(landmark_index):
    return normalize_mode(RING * np.exp(-((np.abs(RING - RING[landmark_index]) / 0.25) ** 2)))


@pytest.fixture
def modes_and_deviations():
    """Three local modes with correlated weights, and one noise mode with the variance of the weakest of them."""
    rng = np.random.default_rng(0)
    modes = np.array([*map(create_local_mode, (10, 45, 80)), normalize_mode(rng.uniform(-1, 1, (105, 2)) @ [1, 1j])])
    weights = (rng.uniform(-1, 1, (200, 4)) + rng.uniform(-1, 1, (200, 1))) * [2, 3, 1.4, 1.4]
    return modes, (weights - weights.mean(axis=0)) @ modes


def test_ica_orders_local_modes_by_amplitude_with_the_noise_last(modes_and_deviations):
    modes, deviations = modes_and_deviations
    correlations = np.abs(learn_ica_modes(deviations).vectors @ to_pairs(modes).T)
    assert list(correlations.argmax(axis=1)) == [1, 0, 2, 3]
    assert correlations.max(axis=1).min() > 0.97


def test_first_pca_mode_mixes_all_local_modes(modes_and_deviations):
    modes, deviations = modes_and_deviations
    assert np.abs(to_pairs(modes[:3]) @ learn_pca_modes(deviations).vectors[0]).min() > 0.2


def test_smaller_ica_mode_count_drops_the_noise(modes_and_deviations):
    modes, deviations = modes_and_deviations
    assert np.abs(learn_ica_modes(deviations, 3).vectors @ to_pairs(modes[3])).max() < 0.2


def test_relevance_is_w_m_o_over_f():
    # With W = 4 the amplitudes are 2, 1.5, 0.5 and 0: M = 2, O = 3.5 and F = 1/2.
    assert compute_relevance(np.array([[1, 0.75j, 0.25, 0]]), np.array([4.0])) == pytest.approx([4 * 2 * 3.5 / 0.5])


def test_limits_are_three_sigma_for_pca_and_half_the_range_for_ica(modes_and_deviations):
    _, deviations = modes_and_deviations
    pca, ica, weights = learn_pca_modes(deviations), learn_ica_modes(deviations), np.full(4, 1e3)
    pca_weights, ica_weights = pca.compute_weights(deviations), ica.compute_weights(deviations)
    np.testing.assert_allclose(pca.clip_weights(weights), 3 * pca_weights.std(axis=0), rtol=1e-3)
    np.testing.assert_allclose(ica.clip_weights(-weights), -np.ptp(ica_weights, axis=0) / 2, rtol=1e-3)


def test_pca_keeps_the_minimum_mode_count_for_98_percent_of_the_variance():
    variances = np.array([80, 15, 3.5, 1, 0.5])
    axes = np.diag(np.sqrt(variances)) @ np.eye(5, 20)
    deviations = to_points(np.vstack([axes, -axes]))
    assert [len(learn_pca_modes(deviations, mode_count).vectors) for mode_count in (0, 2, 4, 9)] == [3, 2, 4, 5]
