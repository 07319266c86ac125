import numpy as np
import pytest

from localshapeseg.nn.end_distance import (
    compute_end_distance_loss,
    compute_end_distances_mm,
    compute_truncation_fractions,
)


def test_end_distance_is_measured_to_the_nearer_end():
    mask = np.array([0, 1, 1, 1, 1, 1, 0], bool).reshape(-1, 1, 1)
    assert compute_end_distances_mm(mask, 10).tolist() == [-5, 5, 15, 25, 15, 5, -5]


@pytest.mark.parametrize("slice_mm", [2.5, 5, 10])
@pytest.mark.parametrize("truncated_mm", [0, 10, 20])
def test_truncation_fraction_equals_the_removed_fraction(slice_mm, truncated_mm):
    distances_mm = compute_end_distances_mm(np.ones((round(80 / slice_mm), 1, 1), bool), slice_mm)
    fractions = compute_truncation_fractions(distances_mm[round(truncated_mm / slice_mm) :], slice_mm, 80)
    assert fractions == pytest.approx([truncated_mm / 80, 0])


def test_loss_gradient_matches_finite_differences_and_ignores_background_and_nan_targets():
    rng = np.random.default_rng(0)
    predicted, mask, targets = rng.normal(2, 2, (3, 5, 5)), rng.random((3, 5, 5)) < 0.5, np.array([1, np.nan, 9])
    gradient, delta = compute_end_distance_loss(predicted, mask, targets)[1], 1e-6 * rng.normal(size=predicted.shape)
    loss_plus, loss_minus = (compute_end_distance_loss(predicted + step, mask, targets)[0] for step in (delta, -delta))
    assert (loss_plus - loss_minus) / 2 == pytest.approx((gradient * delta).sum(), rel=1e-4)
    assert np.array_equal(gradient != 0, mask & np.isfinite(targets)[:, None, None])
