from dataclasses import replace

import numpy as np

import localshapeseg
from localshapeseg import phantoms
from localshapeseg.training import pseudo_labeling
from localshapeseg.training.training_set import prepare_training_set
from support.scans import compute_mean_dice

CASES = [phantoms.generate_mr_stack(seed, shape=(10, 96, 96)) for seed in range(2)]


def test_pseudo_labels_require_passing_quality_control(stack_model):
    cine = phantoms.generate_mr_stack(100, phase_count=8)
    noise = replace(cine.scan, voxels=np.random.default_rng(0).random(cine.scan.voxels.shape))
    samples = pseudo_labeling.create_pseudo_labels(stack_model, cine.scan, map)
    assert len(samples) == 4
    assert compute_mean_dice(samples[0].class_map, prepare_training_set([cine]).samples[0].class_map) > 0.88
    assert pseudo_labeling.create_pseudo_labels(stack_model, noise, map) == []


def test_low_confidence_slice_is_not_pseudo_labeled(stack_model, monkeypatch):
    scan = phantoms.generate_mr_stack(100).scan
    result = stack_model.segment(scan)
    probabilities = result.phases[0].probabilities
    probabilities[4] = 0.7 * probabilities[4] + 0.3 * np.eye(4)[0]
    monkeypatch.setattr(pseudo_labeling, "segment_scan", lambda *_: result)
    [sample] = pseudo_labeling.create_pseudo_labels(stack_model, scan, map)
    assert sample.is_labeled[3:6].tolist() == [True, False, True]


def test_unlabeled_scans_affect_the_model(stack_model, monkeypatch):
    create_labels = pseudo_labeling.create_pseudo_labels
    monkeypatch.setattr(pseudo_labeling, "create_pseudo_labels", lambda _, *args: create_labels(stack_model, *args))
    first, second = (
        localshapeseg.train(CASES, base="none", steps=10, unlabelled=[phantoms.generate_mr_stack(s).scan])
        for s in (100, 101)
    )
    assert first.identity != second.identity
