from contextlib import nullcontext

import numpy as np
import pytest

import localshapeseg
from localshapeseg.errors import InputError
from localshapeseg.images.grid import Grid
from localshapeseg.images.intensity import IntensityNormalization
from localshapeseg.images.volumes import Case, LabelMap, Scan
from localshapeseg.model.plan import Plan
from support.dicom_studies import generate_small_heart


@pytest.mark.parametrize(
    ("is_volumetric", "shape", "spacing_mm", "message"),
    [
        (False, (10, 50, 50), (40, 30, 30), "30 x 30 mm, 20.0 times"),
        (False, (30, 50, 400), (40, 30, 1), "1 x 30 mm, 4.5 times"),
        (True, (20, 20, 20), (30, 30, 30), "20.0 times"),
        (False, (1, 1000, 1000), (10, 4, 4), "2,048 a side"),
        (False, (12, 96, 96), (20, 5, 5), None),
        (False, (3, 8, 8), (40, 30, 30), None),
        (True, (30, 256, 256), (10, 1.4, 1.4), None),
    ],
)
def test_costly_upsampling_is_refused(is_volumetric, shape, spacing_mm, message):
    scan = Scan(np.zeros((1, *shape), np.uint8), Grid.from_spacing(shape, spacing_mm))
    with pytest.raises(InputError, match=message) if message else nullcontext():
        Plan(is_volumetric, 1.5, IntensityNormalization()).check_working_size(scan)


def test_training_refuses_a_coarse_case_or_unlabeled_scan():
    hearts = [generate_small_heart(seed=seed) for seed in (3, 4)]
    grid = Grid.from_spacing(hearts[0].scan.grid.shape, (55, 50, 50))
    scan = Scan(hearts[0].scan.voxels, grid, "coarse")
    case = Case(scan, LabelMap(hearts[0].labels.voxels, grid, hearts[0].labels.structures))
    for cases, unlabeled in [([*hearts, case], None), (hearts, [scan])]:
        with pytest.raises(InputError, match="coarse: The scan has voxels of 50 x 50 mm"):
            localshapeseg.train(cases, unlabelled=unlabeled, base=None, steps=1)
