from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from localshapeseg.cardiac import SEGMENT_NAMES, measure_labels
from localshapeseg.images.grid import Grid
from localshapeseg.io import read_labels
from localshapeseg.phantoms import END_SYSTOLE, Heart, compute_wall_points, generate_ct_volume, generate_mr_stack
from support.analytic_ventricles import (
    compute_wall_thickness_mm,
    create_axial_grid,
    create_short_axis_grid,
    create_ventricle_labels,
)
from support.hearts import reorder_axes

RING_POSITIONS = np.repeat([1 / 6, 1 / 2, 5 / 6], [6, 6, 4])
ASYMMETRIC_HEART = Heart(anterior_wall_excess_mm=3)


def measure_walls(labels):
    return measure_labels(labels).walls


@pytest.fixture(scope="module", params=[generate_mr_stack, generate_ct_volume])
def asymmetric_labels(request):
    return request.param(0, heart=ASYMMETRIC_HEART, cycle_fraction=0).labels


@pytest.mark.parametrize("grid", [create_short_axis_grid(), create_axial_grid()], ids=["stack", "volume"])
def test_thickness_and_thickening_match_the_analytic_shape(grid):
    walls = measure_walls(create_ventricle_labels(grid))
    ed_mm, es_mm = (compute_wall_thickness_mm(RING_POSITIONS, phase_index) for phase_index in (0, 1))
    assert walls.ed_mm[:16] == pytest.approx(ed_mm, abs=0.6)
    assert walls.es_mm[:16] == pytest.approx(es_mm, abs=0.8)
    assert walls.thickening_percent[:12].mean() == pytest.approx(100 * (es_mm / ed_mm - 1)[:12].mean(), abs=3)


@pytest.mark.parametrize("generate_phantom", [generate_mr_stack, generate_ct_volume])
def test_mid_ring_thickness_matches_the_generated_heart(generate_phantom):
    heart = Heart()
    walls = measure_walls(generate_phantom(1, phase_count=2, heart=heart).labels)
    for thickness_mm, cycle_fraction in ((walls.ed_mm, 0), (walls.es_mm, END_SYSTOLE)):
        expected_mm = np.linalg.norm(np.subtract(*compute_wall_points(heart, 0, 0.5, cycle_fraction)))
        assert thickness_mm[6:12] == pytest.approx(expected_mm, abs=0.6)


def test_the_apex_is_measured_in_volumes_only():
    assert measure_walls(generate_ct_volume(1, spacing=1.5, heart=Heart()).labels).ed_mm[16] == pytest.approx(
        6, abs=1.5
    )
    assert np.isnan(measure_walls(generate_mr_stack(1).labels).ed_mm[16])


@pytest.mark.parametrize(
    ("anterior_mm", "lateral_mm", "wall"), [(3, 0, "anterior"), (-3, 0, "inferior"), (-1.5, -2.6, "inferoseptal")]
)
@pytest.mark.parametrize("generate_phantom", [generate_mr_stack, generate_ct_volume])
def test_a_thickened_wall_is_assigned_to_its_segment(generate_phantom, anterior_mm, lateral_mm, wall):
    heart = Heart(anterior_wall_excess_mm=anterior_mm, lateral_wall_excess_mm=lateral_mm)
    thickness = measure_walls(generate_phantom(2, heart=heart, cycle_fraction=0).labels).ed_mm
    assert SEGMENT_NAMES[6 + thickness[6:12].argmax()] == f"mid {wall}"


@pytest.mark.parametrize(
    ("axes", "flips"), [((0, 1, 2), (0,)), ((0, 1, 2), (2,)), ((2, 0, 1), (0, 1)), ((0, 2, 1), ())]
)
def test_thickness_is_invariant_to_axis_order(asymmetric_labels, axes, flips):
    assert measure_walls(reorder_axes(asymmetric_labels, axes, flips)).ed_mm == pytest.approx(
        measure_walls(asymmetric_labels).ed_mm, abs=0.25, nan_ok=True
    )


@pytest.mark.parametrize("flipped_axes", [(), (1,), (3,)])
def test_anterior_is_inferred_from_the_rv_with_a_placeholder_header(flipped_axes):
    labels = generate_mr_stack(0, heart=ASYMMETRIC_HEART, cycle_fraction=0).labels
    grid = Grid.from_spacing(labels.grid.shape, labels.grid.spacing)
    walls = measure_walls(replace(labels, voxels=np.flip(labels.voxels, flipped_axes), grid=grid))
    assert walls.is_anterior_inferred and not measure_walls(labels).is_anterior_inferred
    assert walls.ed_mm == pytest.approx(measure_walls(labels).ed_mm, abs=0.25, nan_ok=True)


def test_thick_axial_slices_are_measured_across_the_long_axis():
    walls = measure_walls(create_ventricle_labels(create_axial_grid(slice_spacing_mm=6)))
    assert walls.ed_mm[6:12] == pytest.approx(compute_wall_thickness_mm(RING_POSITIONS[6:12]), abs=1)


@pytest.mark.parametrize("is_base_closed", [False, True])
def test_the_long_axis_is_found_without_an_atrium(is_base_closed):
    labels = generate_ct_volume(0, heart=ASYMMETRIC_HEART, cycle_fraction=0).labels
    voxels = np.where(labels.voxels > 3, 0, labels.voxels)
    if is_base_closed:
        voxels[0][ndimage.binary_dilation(voxels[0] == 3, iterations=2) & (voxels[0] == 0)] = 2
    ventricle_labels = replace(labels, voxels=voxels, structures=labels.structures[:3])
    assert measure_walls(ventricle_labels).ed_mm[6:16] == pytest.approx(measure_walls(labels).ed_mm[6:16], abs=0.7)


def test_a_slice_without_a_full_ring_is_left_out():
    labels = create_ventricle_labels(create_short_axis_grid())
    basal_index = np.flatnonzero((labels.voxels[1] == 3).any(axis=(1, 2)))[0]
    cropped, opened = labels.voxels.copy(), labels.voxels.copy()
    cropped[1, basal_index] = 0
    pixels = opened[1, basal_index]
    pixels[ndimage.binary_dilation(pixels == 3, iterations=4) & (pixels == 2)] = 3  # thins the wall
    pixels[:40, 30:50][pixels[:40, 30:50] == 2] = 0
    es_mm, expected_mm = (measure_walls(replace(labels, voxels=voxels)).es_mm for voxels in (opened, cropped))
    assert es_mm == pytest.approx(expected_mm, nan_ok=True)


def test_no_segments_without_an_rv_or_enough_slices():
    labels = generate_mr_stack(0).labels
    assert measure_walls(replace(labels, voxels=labels.voxels * (labels.voxels != 1))) is None
    assert measure_walls(replace(labels, voxels=labels.voxels * np.isin(range(11), (4, 5))[:, None, None])) is None


def test_acdc_labels_give_physiological_thickness(shared_data):
    for path in sorted((shared_data / "acdc/train/labels").glob("*_ED.nii.gz"))[::16]:
        thickness = measure_walls(read_labels(path, names={"rv": 1, "myocardium": 2, "lv": 3})).ed_mm[:16]
        assert thickness.min() > 2 and thickness.max() < 25
