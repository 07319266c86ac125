from dataclasses import replace

import numpy as np
import pytest

import localshapeseg
from localshapeseg import phantoms
from localshapeseg.errors import InputWarning, UsageError
from localshapeseg.images.structures import LabelEncoder, Structure
from localshapeseg.model.base_record import BaseRecord
from localshapeseg.training.fine_tuning import is_suitable_base
from localshapeseg.training.holdout import Holdout
from localshapeseg.training.label_completion import complete_labels
from localshapeseg.training.preprocessing import extract_labeled_phases
from localshapeseg.training.structure_matching import add_classes, match_structures
from support.scans import compute_mean_dice

RV, MYOCARDIUM, LV = Structure(1, "rv"), Structure(2, "myocardium"), Structure(3, "lv")


@pytest.fixture(scope="module")
def base():
    return localshapeseg.load("cardiac-mr")


@pytest.fixture(scope="module")
def cases():
    return [phantoms.generate_mr_stack(seed) for seed in (9000, 9001)]


def relabel(case, values, structures):
    """Return `case` with rv, myocardium and lv mapped to `values`."""
    voxels = LabelEncoder(values).decode(case.labels.voxels)
    return replace(case, labels=replace(case.labels, voxels=voxels, structures=structures))


def test_structures_match_by_role_and_unnamed_ones_by_value():
    labeled = (Structure.from_value(1), Structure(5, "Left Ventricle"), Structure(9, "scar"))
    expected = (labeled[0], replace(MYOCARDIUM, value=0), *labeled[1:])
    assert match_structures((RV, MYOCARDIUM, LV), labeled) == expected


def test_new_classes_leave_the_other_outputs_unchanged(base):
    images = np.random.default_rng(0).random((1, 16, 16, 3), np.float32)
    before, after = (p.network(p.weights, images)[0] for p in (base.predictor, add_classes(base.predictor, 2)))
    np.testing.assert_allclose(after[..., [0, 1, 2, 3, 6]], before, atol=1e-4)
    np.testing.assert_allclose(after[..., 4], before[..., 0] - 3, atol=1e-4)


@pytest.mark.parametrize("drawn_values", [(3,), (2,), (2, 3), (1, 2, 3)])
def test_completion_restores_undrawn_structures_and_keeps_drawn_ones(base, cases, drawn_values):
    sample = extract_labeled_phases(cases[0], base.plan)[0].sample
    partial = replace(sample, class_map=sample.class_map * np.isin(sample.class_map, drawn_values))
    completed = complete_labels(partial, base).class_map
    np.testing.assert_array_equal(completed * np.isin(completed, drawn_values), partial.class_map)
    assert compute_mean_dice(completed, sample.class_map) > 0.85


@pytest.mark.parametrize(("patient_count", "description"), [(2, "slices"), (16, "2 patients")])
def test_held_out_labels_are_not_in_the_first_round(base, cases, patient_count, description):
    samples = [extract_labeled_phases(cases[0], base.plan)[0].sample] * patient_count
    holdout = Holdout.from_samples(samples, list(map(str, range(patient_count))), base.plan)
    held_out_count = sum(map(np.count_nonzero, holdout.masks))
    remaining_count = sum(sample.is_labeled.sum() for sample in holdout.remove_from(samples))
    assert description in holdout.description
    assert 0 < held_out_count == sum(sample.is_labeled.sum() for sample in samples) - remaining_count


def test_a_subset_in_other_values_is_fine_tuned_by_default(base, cases, tmp_path):
    structures = (Structure(205, "LV blood pool"), Structure(500, "myo"))
    training_case, test_case = (relabel(case, (0, 500, 205), structures) for case in cases)
    localshapeseg.train([training_case], steps=10, output=tmp_path / "model.lss")
    model = localshapeseg.load(tmp_path / "model.lss")
    assert (model.base.name, model.base.identity, model.name) == ("cardiac-mr", base.identity, None)
    assert model.base.base_dice > 0.8 and "held out" in model.describe()["Base"]
    result = model.segment(test_case.scan)
    assert result.labels.structures == structures
    assert set(np.unique(result.labels.voxels)) == {0, 205, 500}
    assert compute_mean_dice(result.labels.voxels, test_case.labels.voxels) > 0.85
    assert result.surfaces().keys() == {"LV blood pool", "myo"}
    boundary = np.argwhere(result.labels.voxels[0] == 205)[0]
    point = localshapeseg.BorderPoint(tuple(result.labels.grid.to_patient(boundary + np.array([0, 2, 0]))))
    assert set(np.unique(model.correct(result.labels, [point]).voxels)) == {0, 205, 500}


def test_a_further_structure_is_learned_and_any_model_can_be_the_base(base, cases):
    def add_marker(case):
        scan, labels = case.scan.voxels.copy(), case.labels.voxels.copy()
        _, _, y, x = np.argwhere(labels == 3).mean(axis=0).astype(int)
        region = np.s_[0, 3:8, y - 3 : y + 3, x - 3 : x + 3]
        scan[region], labels[region] = 0, 4
        structures = (*case.labels.structures, Structure(4, "thrombus"))
        return localshapeseg.Case(
            replace(case.scan, voxels=scan), replace(case.labels, voxels=labels, structures=structures)
        )

    case, unnamed_base = add_marker(cases[0]), replace(base, name=None)
    model = localshapeseg.train([case], base=unnamed_base, steps=150)
    assert model.base.name == unnamed_base.identity
    predicted = model.segment(case.scan).labels.voxels
    assert compute_mean_dice(predicted == 4, case.labels.voxels == 4) > 0.5


def test_other_anatomy_is_not_fine_tuned(base, cases):
    kidneys = (Structure(1, "kidney"), Structure(2, "cortex"), Structure(3, "pelvis"))
    shifted = replace(cases[0], labels=replace(cases[0].labels, voxels=np.roll(cases[0].labels.voxels, 50, axis=-1)))
    assert is_suitable_base(base, cases)
    assert not is_suitable_base(base, [relabel(cases[0], (1, 2, 3), kidneys)])
    assert not is_suitable_base(base, [shifted])
    assert not is_suitable_base(base, [phantoms.generate_ct_volume(0, spacing=4)])


def test_a_worse_result_than_the_base_is_reported(cases, monkeypatch):
    monkeypatch.setattr("localshapeseg.training.fine_tuning._LEARNING_RATE_FACTORS", {1: 60})
    with pytest.warns(InputWarning, match="The base model is the better one"):
        model = localshapeseg.train(cases[:1], steps=10)
    assert model.base.tuned_dice < model.base.base_dice


def test_a_comparison_without_a_holdout_says_so():
    assert "not compared" in BaseRecord("cardiac-mr", "0").summary


def test_chan_vese_cannot_start_from_a_base(cases):
    with pytest.raises(UsageError, match="learned energy"):
        localshapeseg.train(cases, base="cardiac-mr", energy="chan-vese")
