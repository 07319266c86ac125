"""The generated heart has the motion and the volumes that its parameters state."""

import numpy as np
import pytest

from localshapeseg.phantoms import (
    END_SYSTOLE,
    PHENOTYPES,
    Heart,
    compute_contraction,
    compute_volumes_ml,
    compute_wall_points,
    get_cycle_fractions,
    track_points,
)

AZIMUTHS, DEPTH_FRACTIONS = np.meshgrid(np.linspace(0, 2 * np.pi, 12, endpoint=False), [0.2, 0.5, 0.8])


@pytest.mark.parametrize("phenotype", PHENOTYPES)
def test_motion_is_invertible(phenotype):
    heart = Heart.from_seed(1, phenotype)
    positions = np.random.default_rng(0).uniform(-90, 90, (2000, 3))
    moved = track_points(heart, positions, END_SYSTOLE)
    assert np.abs(moved - positions).max() > 3
    assert track_points(heart, moved, 0, start=END_SYSTOLE) == pytest.approx(positions, abs=0.01)


@pytest.mark.parametrize("phenotype", PHENOTYPES)
def test_myocardium_is_locally_incompressible(phenotype):
    heart, step_mm = Heart.from_seed(2, phenotype), 0.05
    midwall = compute_wall_points(heart, AZIMUTHS, DEPTH_FRACTIONS).mean(axis=0)[..., None, :]
    forward, backward = (track_points(heart, midwall + sign * step_mm * np.eye(3), END_SYSTOLE) for sign in (1, -1))
    determinants = np.linalg.det((forward - backward) / (2 * step_mm))
    assert np.median(determinants) == pytest.approx(1, abs=0.002)
    assert determinants == pytest.approx(1, abs=0.1)


def test_volumes_match_the_ejection_fraction():
    heart = Heart.from_seed(3, "infarcted")
    ed, es = compute_volumes_ml(heart), compute_volumes_ml(heart, END_SYSTOLE)
    assert 1 - es["lv"] / ed["lv"] == pytest.approx(heart.ejection_fraction, abs=0.003)
    assert es["myocardium"] == pytest.approx(ed["myocardium"], rel=0.01)
    assert es["rv"] < ed["rv"] and es["la"] > ed["la"] and es["ra"] > ed["ra"]


def test_ellipsoidal_cavity_has_its_analytic_volume():
    heart = Heart(lv_taper_exponent=2, lv_basal_narrowing=0, lv_outflow_bulge_mm=0, wall_thickness_mm=8)
    expected_ml = np.pi * heart.lv_radius_mm**2 * heart.lv_length_mm * (0.28 + 0.72 * 2 / 3) / 1000
    assert compute_volumes_ml(heart)["lv"] == pytest.approx(expected_ml, rel=0.003)


def test_wall_thickens_except_in_an_infarct():
    heart = Heart(ejection_fraction=0.4, infarct_severity=1, infarct_azimuth=0, infarct_depth_fraction=0.5)
    ed, es = (
        np.linalg.norm(np.subtract(*compute_wall_points(heart, [0, np.pi], 0.5, cycle_fraction)), axis=-1)
        for cycle_fraction in (0, END_SYSTOLE)
    )
    infarct_thickening, remote_thickening = es / ed - 1
    assert ed[0] < 0.5 * ed[1]
    assert infarct_thickening < 0.5 * remote_thickening


def test_mitral_valve_descends_toward_the_apex():
    heart = Heart()
    assert heart.axes @ track_points(heart, [0, 0, 0], END_SYSTOLE) == pytest.approx([0, 0, 12.6], abs=0.01)


@pytest.mark.parametrize("phase_count", [2, 3, 20, 31])
def test_cine_starts_at_end_diastole_and_includes_end_systole(phase_count):
    contractions = compute_contraction(get_cycle_fractions(phase_count))
    assert (contractions[0], contractions.max()) == (0, 1)


@pytest.mark.parametrize("arguments", [{"phenotype": "unknown"}, {"variability": 2}])
def test_invalid_arguments_are_rejected(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        Heart.from_seed(0, **arguments)
