from dataclasses import replace

import numpy as np
import pytest

from localshapeseg.cardiac import measure_labels
from localshapeseg.errors import UsageError
from localshapeseg.images.grid import Grid
from localshapeseg.images.structures import Structure
from localshapeseg.images.volumes import LabelMap, Vitals
from localshapeseg.phantoms import compute_volumes_ml, generate_ct_volume, generate_mr_stack
from support.hearts import create_labels_with_volumes, get_default_heart

CINE_LABELS = create_labels_with_volumes(rv=[120, 160, 100, 80], myocardium=[98, 100, 102, 104], lv=[100, 150, 90, 60])


def test_every_formula():
    measurements = measure_labels(CINE_LABELS, vitals=Vitals(heart_rate_bpm=70, height_cm=180, weight_kg=80))
    expected = {
        **{"lv_edv_ml": 150, "lv_esv_ml": 60, "lv_sv_ml": 90, "lv_ef_percent": 60, "lv_co_l_min": 6.3},
        **{"rv_edv_ml": 160, "rv_esv_ml": 80, "rv_sv_ml": 80, "rv_ef_percent": 50, "rv_co_l_min": 5.6},
        **{"lv_mass_g": 105, "bsa_m2": 2, "lv_edv_index_ml_m2": 75, "lv_mass_index_g_m2": 52.5},
        **{"lv_co_index_l_min_m2": 3.15, "rv_esv_index_ml_m2": 40},
    }
    assert {name: measurements.values[name] for name in expected} == pytest.approx(expected)
    assert (measurements.ed, measurements.es, measurements.notes) == (1, 3, ())


def test_unknown_vitals_give_no_output_or_index_but_a_note():
    measurements = measure_labels(CINE_LABELS)
    assert not [name for name in measurements.values if "_co_" in name or "index" in name]
    assert "heart rate" in measurements.notes[0] and "height and weight" in measurements.notes[1]


def test_ed_and_es_can_be_specified():
    assert measure_labels(CINE_LABELS, ed=0, es=2).values["lv_ef_percent"] == pytest.approx(10)
    assert measure_labels(CINE_LABELS, es=2).values["lv_ef_percent"] == pytest.approx(40)
    with pytest.raises(UsageError, match="ES cannot be phase 5: the phases are 1 to 4"):
        measure_labels(CINE_LABELS, es=4)
    with pytest.raises(UsageError, match="both be phase 2"):
        measure_labels(CINE_LABELS, ed=1, es=1)


def test_roles_follow_names_and_codes_not_values():
    structures = (Structure(1, "Segment_1", "87878005"), Structure(2, "MYO"), Structure(3, "Right Ventricle"))
    values = measure_labels(replace(CINE_LABELS, structures=structures)).values
    assert (values["lv_edv_ml"], values["rv_edv_ml"]) == pytest.approx((160, 150))


def test_without_roles_there_are_only_volumes_and_a_note():
    measurements = measure_labels(
        create_labels_with_volumes(**{"Hippocampus head": [3, 4], "hippocampus-head": [5, 5]})
    )
    assert measurements.values["hippocampus_head_max_volume_ml"] == pytest.approx(4)
    assert measurements.values["hippocampus_head_2_min_volume_ml"] == pytest.approx(5)
    assert measurements.ed is None and "--names" in measurements.notes[0]


def test_a_single_volume_has_no_ejection_fraction():
    values = measure_labels(create_labels_with_volumes(myocardium=[100], lv=[120])).values
    assert values == pytest.approx({"lv_mass_g": 105, "myocardium_volume_ml": 100, "lv_volume_ml": 120})


def test_a_single_slice_has_areas_only():
    labels = LabelMap(np.ones((1, 1, 4, 5), np.uint8), Grid.from_spacing((1, 4, 5), (8, 2, 1.5)), (Structure(1, "lv"),))
    assert measure_labels(labels).values == pytest.approx({"lv_area_mm2": 60})


def test_a_phantom_ct_gives_its_known_function():
    heart, values = get_default_heart(2), measure_labels(generate_ct_volume(2, phase_count=3).labels).values
    expected_ml = compute_volumes_ml(heart)
    assert values["lv_edv_ml"] == pytest.approx(expected_ml["lv"], rel=0.01)
    assert values["lv_ef_percent"] == pytest.approx(100 * heart.ejection_fraction, abs=0.5)
    assert values["lv_mass_g"] == pytest.approx(1.05 * expected_ml["myocardium"], rel=0.01)


def test_a_phantom_cine_gives_its_known_phases_and_function():
    measurements = measure_labels(generate_mr_stack(2, phase_count=10, shape=(44, 64, 64), spacing=(2.5, 3, 3)).labels)
    assert (measurements.ed, measurements.es) == (0, 4)
    assert measurements.values["lv_ef_percent"] == pytest.approx(100 * get_default_heart(2).ejection_fraction, abs=2)
