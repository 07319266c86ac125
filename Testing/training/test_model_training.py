from dataclasses import replace

import numpy as np
import pytest

import localshapeseg
from localshapeseg import Cancelled, InputError, UsageError, phantoms
from localshapeseg.training import network_training
from support.scans import compute_mean_dice

CASES = [phantoms.generate_mr_stack(seed, shape=(10, 96, 96)) for seed in range(2)]


def cancel_at_three_quarters(fraction, _):
    return fraction < 0.75


def test_seed_determines_the_model_for_any_core_count(monkeypatch):
    first = localshapeseg.train(CASES, base="none", steps=5)
    monkeypatch.setattr("localshapeseg.parallel.get_core_count", lambda: 1)
    assert localshapeseg.train(CASES, base="none", steps=5).identity == first.identity
    assert localshapeseg.train(CASES, base="none", steps=5, seed=1).identity != first.identity


def test_interrupted_training_resumes_to_the_same_model(tmp_path, monkeypatch):
    monkeypatch.setattr(network_training, "_CHECKPOINT_INTERVAL_STEPS", 4)
    checkpoint, messages = tmp_path / "checkpoint", []
    with pytest.raises(Cancelled):
        localshapeseg.train(CASES, base="none", steps=12, checkpoint=checkpoint, progress=cancel_at_three_quarters)
    resumed = localshapeseg.train(
        CASES, base="none", steps=12, checkpoint=checkpoint, progress=lambda _, m: messages.append(m)
    )
    assert messages.count("Training the network") == 4
    assert resumed.identity == localshapeseg.train(CASES, base="none", steps=12).identity
    assert not checkpoint.exists()


def test_checkpoint_is_kept_when_saving_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(network_training, "_CHECKPOINT_INTERVAL_STEPS", 2)
    checkpoint, output = tmp_path / "checkpoint", tmp_path / "occupied.lss"

    def occupy_output(*_):  # after `train` has checked that `output` is writable
        output.mkdir(exist_ok=True)

    with pytest.raises(localshapeseg.LocalShapeSegError, match="occupied"):
        localshapeseg.train(
            CASES[:1], base="none", steps=2, checkpoint=checkpoint, output=output, progress=occupy_output
        )
    assert checkpoint.exists()


def test_checkpoint_of_different_cases_is_ignored(tmp_path, monkeypatch):
    monkeypatch.setattr(network_training, "_CHECKPOINT_INTERVAL_STEPS", 2)
    with pytest.raises(Cancelled):
        localshapeseg.train(
            CASES, base="none", steps=6, checkpoint=tmp_path / "checkpoint", progress=cancel_at_three_quarters
        )
    model = localshapeseg.train(CASES[:1], base="none", steps=6, checkpoint=tmp_path / "checkpoint")
    assert model.identity == localshapeseg.train(CASES[:1], base="none", steps=6).identity


def test_network_predicts_smaller_end_distance_at_the_apex(stack_model):
    result = stack_model.segment(phantoms.generate_mr_stack(101, cycle_fraction=0).scan)
    end_distances_mm = result.phases[0].end_distances_mm
    assert end_distances_mm[1] + 5 < end_distances_mm[4]


@pytest.mark.parametrize("method", ["local", "global"])
def test_chan_vese_segments_but_requires_review(method):
    cases = [phantoms.generate_mr_stack(seed) for seed in range(5)]
    model = localshapeseg.train(cases, energy="chan-vese", method=method)
    case = phantoms.generate_mr_stack(100, cycle_fraction=0)
    result = model.segment(case.scan)
    assert compute_mean_dice(result.labels.voxels[:, 3:7], case.labels.voxels[:, 3:7]) > 0.8
    assert result.status == "review"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "snake"}, "one of local, global"),
        ({"efort": "quick"}, "no option efort"),
        ({"steps": 0}, "at least 1"),
        ({"energy": "chan-vese", "unlabelled": "scans"}, "learned energy"),
    ],
)
def test_invalid_options_raise_usage_error(options, message):
    with pytest.raises(UsageError, match=message):
        localshapeseg.train(CASES, **options)


def test_aam_on_volumes_and_single_voxel_structures_are_rejected():
    with pytest.raises(InputError, match="Appearance models are 2-D"):
        localshapeseg.train([phantoms.generate_ct_volume(0, spacing=2.4)], method="aam-pca")
    voxels = np.where(CASES[0].labels.voxels == 1, 0, CASES[0].labels.voxels)
    voxels[0, 4, 5, 5] = 1
    with pytest.raises(InputError, match="rv covers too few voxels"):
        localshapeseg.train([replace(CASES[0], labels=replace(CASES[0].labels, voxels=voxels))], base="none")
