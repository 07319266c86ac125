import numpy as np
import pytest

from benchmarks import degradations
from localshapeseg import Case, InputError, LabelMap, Scan, phantoms
from localshapeseg.images.grid import Grid
from localshapeseg.images.structures import Structure
from localshapeseg.training.planning import create_network, create_plan, get_step_count
from localshapeseg.training.training_set import prepare_training_set

CASES = [phantoms.generate_mr_stack(seed, shape=(10, 96, 96)) for seed in range(2)]


def test_thorough_step_count_scales_with_scan_count():
    plan = create_plan(CASES)
    step_counts = [get_step_count(plan, "thorough", scan_count) for scan_count in (1, 10, 100, 1000)]
    assert get_step_count(plan, "standard", 1) == step_counts[0] < step_counts[1] < step_counts[2] == step_counts[3]


def test_mixed_ct_and_mr_is_rejected_by_case_name():
    with pytest.raises(InputError, match="are CT, unlike the model: phantom_007"):
        prepare_training_set([*CASES, phantoms.generate_ct_volume(7, spacing=4)])


def test_end_distance_is_learned_only_from_complete_stacks():
    def has_end_distance_output(cases):
        training_set = prepare_training_set(cases)
        network = create_network(training_set.input_config, training_set.statistics, "quick")
        return network.end_distance_unit_mm is not None

    assert has_end_distance_output(CASES)
    assert not has_end_distance_output([degradations.crop_stack(case, np.s_[2:5]) for case in CASES])
    assert not has_end_distance_output([phantoms.generate_ct_volume(0, spacing=3)])


def test_cases_determine_geometry_and_augmentation():
    stacks, volumes = prepare_training_set(CASES), prepare_training_set([phantoms.generate_ct_volume(0, spacing=3)])
    assert not stacks.plan.is_volumetric and volumes.plan.is_volumetric
    assert stacks.input_config.allow_rotation_and_flip and not volumes.input_config.allow_rotation_and_flip
    assert not stacks.input_config.is_hounsfield and volumes.input_config.is_hounsfield
    assert stacks.input_config.orientation_class_pair in {(1, 2), (1, 3)}
    assert volumes.input_config.orientation_class_pair is None


def test_mirror_symmetric_structures_disable_flips():
    labels = np.zeros((1, 1, 80, 120), np.uint8)
    labels[..., 25:55, 20:40], labels[..., 35:45, 32:40] = 1, 0
    labels += 2 * labels[..., ::-1]
    image = (labels > 0) + np.random.default_rng(0).normal(0, 0.05, labels.shape)
    grid, structures = Grid.from_spacing(labels.shape[1:], 1), (Structure(1, "right"), Structure(2, "left"))
    case = Case(Scan(image, grid), LabelMap(labels, grid, structures))
    assert not prepare_training_set([case]).input_config.allow_rotation_and_flip
