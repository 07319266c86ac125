from dataclasses import replace

import numpy as np
import pytest

from localshapeseg import InputError, UsageError, measure
from localshapeseg.images.bounding_box import BoundingBox
from localshapeseg.images.grid import Grid
from localshapeseg.images.volumes import Vitals
from localshapeseg.io import write_labels
from localshapeseg.phantoms import generate_mr_stack
from support.hearts import reorder_axes

NAMES = {"rv": 1, "myocardium": 2, "lv": 3}
CINE = generate_mr_stack(0, phase_count=2)
ED, ES = (replace(CINE.labels, voxels=phase[None]) for phase in CINE.labels.voxels)


def crop_to_foreground(labels):
    box = BoundingBox.from_mask(labels.voxels[0] > 0)
    voxels = labels.voxels[0][box]
    grid = Grid(voxels.shape, labels.grid.steps, labels.grid.to_patient(box.start))
    return replace(labels, voxels=voxels[None], grid=grid)


def test_ed_es_pair_matches_the_cine(tmp_path):
    write_labels(crop_to_foreground(ED), tmp_path / "ed.nii.gz")
    write_labels(crop_to_foreground(ES), tmp_path / "es.nii.gz")
    pair = measure((tmp_path / "ed.nii.gz", tmp_path / "es.nii.gz"), names=NAMES)
    assert pair.values == pytest.approx(measure(CINE.labels).values, rel=1e-4)


def test_swapped_pair_fails_and_loses_no_voxel():
    swapped = measure((crop_to_foreground(ES), ED))
    assert swapped.assessment.status == "failed" and "larger at ES" in swapped.assessment.reason
    assert swapped.values["rv_esv_ml"] == pytest.approx(measure(CINE.labels).values["rv_edv_ml"])


def test_pair_must_be_two_overlapping_single_phase_volumes():
    with pytest.raises(InputError, match="different places"):
        measure((ED, replace(ES, grid=replace(ES.grid, origin=ES.grid.origin + 900))))
    with pytest.raises(InputError, match="has 2 phases"):
        measure((ED, CINE.labels))


def get_check_ids(labels):
    return [issue.check_id for issue in measure(labels).assessment.issues]


def test_pair_of_two_scans_needs_review():
    rescaled_grid = replace(ES.grid, steps=ES.grid.steps * [[1], [1.01], [1.01]])
    assert get_check_ids((ED, crop_to_foreground(replace(ES, grid=rescaled_grid)))) == ["pair_grid"]
    assert get_check_ids((ED, replace(ES, voxels=np.roll(ES.voxels, 12, axis=2)))) == ["heart_overlap"]


def test_pair_in_two_storage_orders_passes():
    assert get_check_ids((ED, reorder_axes(crop_to_foreground(ES), (2, 0, 1), (0, 1)))) == []


def test_user_vitals_override_the_header():
    scan = replace(CINE.scan, vitals=Vitals(60, 180, 80))
    values = measure(CINE.labels, image=scan, heart_rate=90).values
    assert (values["heart_rate_bpm"], values["bsa_m2"]) == (90, 2)
    with pytest.raises(UsageError, match=r"height must be from 20 to 280 cm, not 1\.8"):
        measure(CINE.labels, height=1.8)
