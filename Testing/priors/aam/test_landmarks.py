import numpy as np
import pytest

from localshapeseg.errors import UsageError
from localshapeseg.images.structures import Structure
from localshapeseg.priors.aam import procrustes
from localshapeseg.priors.aam.landmarks import compute_landmarks
from support.drawn_slices import HEART_STRUCTURES, HEART_TOPOLOGY, create_heart_slice, create_shape_sample, draw_disk

NAMED_STRUCTURES = dict(enumerate(HEART_STRUCTURES))
UNNAMED_STRUCTURES = {index: Structure.from_value(index + 1) for index in range(3)}
LV_ONLY = {2: HEART_STRUCTURES[2]}


def compute_scan_landmarks(samples, structures=NAMED_STRUCTURES, rule=None):
    """Treat each sample as a separate scan."""
    return compute_landmarks(samples, np.arange(len(samples)), structures, rule)


def create_circular_heart(rv_center):
    epicardium = draw_disk(40 + 32j, 12)
    level_sets = [np.minimum(draw_disk(rv_center, 12), -epicardium), epicardium, draw_disk(40 + 32j, 8)]
    return create_shape_sample(level_sets, HEART_TOPOLOGY, [0, 1, 0, 1], np.random.default_rng(0))


def test_ventricular_landmarks_start_at_the_rv_insertions():
    landmarks = compute_scan_landmarks([create_circular_heart(28 + 32j)])
    shape = landmarks.shapes[0].conj() if landmarks.is_mirrored[0] else landmarks.shapes[0]
    rv, epicardium, lv = (shape[outline] for outline in landmarks.outlines)
    assert len(shape) == 105
    np.testing.assert_allclose(np.abs(lv - (40 + 32j)), 8, atol=0.1)
    np.testing.assert_allclose(np.abs(epicardium - (40 + 32j)), 12, atol=0.1)
    insertions = 34 + 32j + np.array([-1j, 1j]) * np.sqrt(12**2 - 6**2)
    assert np.abs(epicardium[[0, 12], None] - insertions).min(axis=0).max() < 1
    assert epicardium[6] == pytest.approx(28 + 32j, abs=0.5)
    assert rv[17] == pytest.approx(16 + 32j, abs=0.5)
    np.testing.assert_array_equal(rv[35:], epicardium[12::-1])


def test_detached_rv_gets_a_short_septum_that_faces_it():
    landmarks = compute_scan_landmarks([create_circular_heart(13 + 32j)])
    assert np.abs(landmarks.shapes[0, landmarks.outlines[1][:13]].real - 28).max() < 1


@pytest.mark.parametrize("structures", [NAMED_STRUCTURES, UNNAMED_STRUCTURES], ids=["ventricular", "equidistant"])
def test_landmarks_correspond_under_rotation_and_reflection(structures):
    is_mirrored = np.array([False, True, False, False, True, False])
    samples = [create_heart_slice(0, 1.1 * index, flag) for index, flag in enumerate(is_mirrored)]
    landmarks = compute_scan_landmarks(samples, structures)
    assert len(set(landmarks.is_mirrored == is_mirrored)) == 1
    mean = procrustes.compute_mean_shape(landmarks.shapes)
    assert np.abs(procrustes.align_shapes(mean, landmarks.shapes) - mean).mean(axis=1).max() < 0.03


def test_user_landmarks_are_used_unchanged():
    def find_extreme_points(image, contours):
        assert image.shape == (64, 64)
        return {
            name: points[[points[:, 0].argmin(), points[:, 1].argmax(), points[:, 0].argmax()]]
            for name, points in contours.items()
        }

    landmarks = compute_scan_landmarks([create_circular_heart(28 + 32j)], LV_ONLY, find_extreme_points)
    np.testing.assert_allclose(landmarks.shapes[0], [40 + 24j, 48 + 32j, 40 + 40j], atol=0.3)


@pytest.mark.parametrize(
    "rule_output",
    [
        None,
        {},
        {"lv": "top"},
        {"lv": [[0, 0], [1, 1]]},
        {"lv": [[0, 0], [1, 1], [2, 2]]},
        {"lv": np.full((4, 2), np.nan)},
    ],
)
def test_invalid_user_landmarks_are_rejected(rule_output):
    with pytest.raises(UsageError, match="gives lv an outline"):
        compute_scan_landmarks([create_heart_slice(0)], LV_ONLY, lambda image, contours: rule_output)


def test_varying_landmark_count_is_rejected():
    strides, samples = iter([10, 21]), [create_heart_slice(0)] * 2
    with pytest.raises(UsageError, match="lv as many points on every slice, not 10 to 21"):
        compute_scan_landmarks(samples, LV_ONLY, lambda image, contours: {"lv": contours["lv"][:: next(strides)]})
