from dataclasses import replace

import numpy as np
import pytest

from localshapeseg.errors import Cancelled, InputError
from localshapeseg.images.structures import Structure
from localshapeseg.images.topology import LabelTopology
from localshapeseg.io.serialization import load_record, pack_record, save_record
from localshapeseg.model.schema import MODEL_FORMAT
from localshapeseg.options import TrainOptions
from localshapeseg.priors.aam import AppearanceModel, learn_appearance_model
from localshapeseg.progress import NO_PROGRESS, Progress
from support.drawn_slices import (
    HEART_STRUCTURES,
    HEART_TOPOLOGY,
    PIXEL_COORDINATES,
    compute_level_set_dice,
    create_heart_slice,
    create_heart_stacks,
    create_shape_sample,
    draw_disk,
    get_local_coordinates,
)

PEAR_TOPOLOGY = LabelTopology((-1,), (False,), (1,), False)
PEAR_STRUCTURES = (Structure(1, "pear"),)
LEARNED_ICA = TrainOptions(method="aam-ica")
INTENSITY_PCA = TrainOptions(method="aam-pca", energy="chan-vese")


@pytest.fixture(scope="module")
def learned_model():
    return learn_appearance_model(create_heart_stacks(8), HEART_TOPOLOGY, HEART_STRUCTURES, LEARNED_ICA, NO_PROGRESS)


@pytest.fixture(scope="module")
def intensity_model():
    return learn_appearance_model(create_heart_stacks(8), HEART_TOPOLOGY, HEART_STRUCTURES, INTENSITY_PCA, NO_PROGRESS)


def fit_sample(model, sample, topology=HEART_TOPOLOGY, **changes):
    return model.fit([replace(sample.fit_input, **changes)], topology)[0]


def compute_min_fit_dice(model, sample, topology=HEART_TOPOLOGY, **changes):
    return compute_level_set_dice(fit_sample(model, sample, topology, **changes).level_sets, sample.level_sets).min()


def create_pear(seed):
    rng, points = np.random.default_rng(seed), get_local_coordinates(seed, False)
    level_set = np.maximum(draw_disk(-3, 10, points), draw_disk(rng.uniform(7, 11), rng.uniform(5, 7), points))
    return create_shape_sample([level_set], PEAR_TOPOLOGY, [0.2, 0.8], rng)


def train_pear_model(scan_count, progress=NO_PROGRESS, landmarks=None):
    stacks = [[create_pear(seed)] for seed in range(scan_count)]
    return learn_appearance_model(stacks, PEAR_TOPOLOGY, PEAR_STRUCTURES, INTENSITY_PCA, progress, landmarks)


@pytest.mark.parametrize("fixture_name", ["learned_model", "intensity_model"])
@pytest.mark.parametrize(("angle", "is_mirrored"), [(0.3, False), (2.5, True), (4.4, False), (5.5, True)])
def test_fits_unseen_slices_under_rotation_and_reflection(request, fixture_name, angle, is_mirrored):
    sample = create_heart_slice(500 + int(angle), angle, is_mirrored)
    fit = fit_sample(request.getfixturevalue(fixture_name), sample)
    assert compute_level_set_dice(fit.level_sets, sample.level_sets).min() > 0.92
    in_band = np.abs(sample.level_sets) < 4
    assert np.abs(fit.level_sets - sample.level_sets)[in_band].mean() < 0.7
    assert 0 < fit.mode_weight_rms < 2.5


@pytest.mark.parametrize("absent_structures", [(0,), (0, 2), (1, 2), (2,)])
def test_absent_structures_are_empty(learned_model, absent_structures):
    sample = create_heart_slice(600, 1.0, absent_structures=absent_structures)
    level_sets, is_present = fit_sample(learned_model, sample).level_sets, sample.fit_input.is_present
    assert (level_sets[..., ~is_present] < 0).all()
    assert compute_level_set_dice(level_sets[..., is_present], sample.level_sets[..., is_present]).min() > 0.88


def test_intensity_model_uses_the_probabilities_only_for_initialization(intensity_model):
    sample = create_heart_slice(700)
    shifted = np.roll(sample.fit_input.probabilities, (4, -4), axis=(0, 1))
    assert compute_min_fit_dice(intensity_model, sample, probabilities=shifted) > 0.92


def test_fit_is_invariant_to_brightness_and_contrast(intensity_model):
    sample = create_heart_slice(701)
    fit = fit_sample(intensity_model, sample, image=3 * sample.fit_input.image + 2)
    np.testing.assert_allclose(fit.level_sets, fit_sample(intensity_model, sample).level_sets, atol=0.05)


def test_learned_model_follows_the_probabilities_in_a_noise_image(learned_model):
    noise = np.random.default_rng(0).random(PIXEL_COORDINATES.shape, np.float32)
    assert compute_min_fit_dice(learned_model, create_heart_slice(702), image=noise) > 0.88


def test_fit_restores_a_gap_in_the_probabilities(learned_model):
    sample = create_heart_slice(703)
    rows, columns = np.nonzero(sample.level_sets[..., 0] > 0)
    probabilities = sample.fit_input.probabilities.copy()
    probabilities[draw_disk(columns.min() + 1j * rows[columns.argmin()], 5) > 0] = [1, 0, 0, 0]
    assert compute_min_fit_dice(learned_model, sample, probabilities=probabilities) > 0.92


def test_empty_slice_gives_finite_level_sets(learned_model):
    image = np.zeros(PIXEL_COORDINATES.shape, np.float32)
    background = np.tile(np.float32([1, 0, 0, 0]), (*image.shape, 1))
    fit = fit_sample(learned_model, create_heart_slice(0), image=image, probabilities=background)
    assert np.isfinite(fit.level_sets).all()
    assert np.isfinite(fit.mode_weight_rms)


def test_model_has_both_mode_families_and_ica_is_more_local(learned_model, intensity_model):
    assert (learned_model.ndim, learned_model.structure_count) == (2, 3)
    assert (list(learned_model.mode_counts), list(intensity_model.mode_counts)) == (["ica", "pca"], ["pca", "ica"])
    assert learned_model.mode_counts["ica"] >= learned_model.mode_counts["pca"] > 2
    mean, families = learned_model.create_instance("ica", []), learned_model.families
    np.testing.assert_array_equal(mean.level_sets, learned_model.create_instance("pca", [0, 0]).level_sets)
    assert np.sqrt((mean.level_sets[..., 1] > 0).sum() / np.pi) * mean.pixel_mm == pytest.approx(23.5, rel=0.1)
    assert np.abs(learned_model.create_instance("ica", [0, 2]).level_sets - mean.level_sets).max() > 1
    assert np.mean(families["ica"].vectors ** 4) > 1.5 * np.mean(families["pca"].vectors ** 4)


def test_loaded_model_gives_the_same_fit(learned_model, tmp_path):
    save_record(learned_model, tmp_path / "aam.lss", MODEL_FORMAT)
    loaded_model, sample = load_record(tmp_path / "aam.lss", AppearanceModel, MODEL_FORMAT), create_heart_slice(800)
    expected = fit_sample(learned_model, sample).level_sets
    np.testing.assert_allclose(fit_sample(loaded_model, sample).level_sets, expected, atol=1e-3)


def test_inconsistent_arrays_are_rejected(learned_model):
    submodel, last_submodel = learned_model.submodels[0], learned_model.submodels[-1]
    level = submodel.levels[0]
    for record, changes, message in [
        (learned_model, {"submodels": learned_model.submodels[:-1]}, "needs its own submodel"),
        (learned_model, {"families": {"pca": last_submodel.modes}}, r"ShapeModes\.vectors must"),
        (submodel, {"levels": last_submodel.levels}, "levels must"),
        (submodel, {"outlines": tuple(outline + 1 for outline in submodel.outlines)}, "outlines must"),
        (submodel, {"mean": submodel.mean * np.nan}, r"Submodel\.mean must"),
        (level, {"updates": level.updates[:, 1:]}, r"PyramidLevel\.updates must"),
        (level.warp, {"spacing": 1e-6}, "spacing must"),
        (level.warp, {"vertices": level.warp.vertices - 1}, "vertices must"),
    ]:
        with pytest.raises(ValueError, match=message):
            replace(record, **changes)


def test_noncardiac_shapes_get_automatic_landmarks_and_training_is_deterministic():
    model = train_pear_model(12)
    assert compute_min_fit_dice(model, create_pear(40), PEAR_TOPOLOGY) > 0.96
    assert pack_record(model, MODEL_FORMAT) == pack_record(train_pear_model(12), MODEL_FORMAT)


def test_user_landmarks_define_the_model():
    def sample_from_tip(image, contours):
        points = contours["pear"]
        tip_index = np.linalg.norm(points - points.mean(axis=0), axis=1).argmax()
        return {"pear": np.roll(points, -tip_index, axis=0)[::10]}

    model = train_pear_model(12, landmarks=sample_from_tip)
    assert len(model.submodels[0].mean_shape) == 21
    assert compute_min_fit_dice(model, create_pear(41), PEAR_TOPOLOGY) > 0.94


def test_identical_slices_give_a_valid_model():
    sample = create_pear(0)
    model = learn_appearance_model([[sample] * 3], PEAR_TOPOLOGY, PEAR_STRUCTURES, LEARNED_ICA, NO_PROGRESS)
    assert compute_min_fit_dice(model, sample, PEAR_TOPOLOGY) > 0.96


def test_too_few_slices_are_rejected():
    with pytest.raises(InputError, match="at least 3 slices, and pear is on 2"):
        train_pear_model(2)


def test_training_can_be_canceled():
    with pytest.raises(Cancelled):
        train_pear_model(3, progress=Progress(lambda fraction, activity: False))
