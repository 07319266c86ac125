"""Figures 5 and 6 of Appia et al., on generated mugs. Medians are used, because a few rotated fits miss the handle."""

import numpy as np
import pytest

from benchmarks import mugs
from localshapeseg.phantoms.mugs import generate_mug


@pytest.fixture(scope="module")
def folds():
    shapes = [generate_mug(seed) for seed in range(10)]
    return [mugs.run_fold(shapes, index) for index in range(3)]


@pytest.mark.parametrize("condition", mugs.CONDITIONS)
def test_local_modes_segment_the_mug_and_its_handle(folds, condition):
    mug_dice, handle_dice, _ = np.median([fold[condition].compute_scores("local") for fold in folds], axis=0)
    assert mug_dice > 0.93
    assert handle_dice > 0.75


def test_two_plus_two_local_modes_fit_the_handle_better_than_four_global_modes(folds):
    trials = [trial for fold in folds for trial in fold.values()]
    local_dice, global_dice = (
        np.median([trial.compute_scores(method)[1] for trial in trials]) for method in ("local", "global")
    )
    assert local_dice > global_dice + 0.02


def test_mugs_of_different_proportions_are_aligned_so_that_each_mask_has_modes():
    model = mugs.train_model([generate_mug(seed) for seed in range(110, 116)], "local")
    assert model.prior.mode_counts == {"body": 2, "handle": 2}
