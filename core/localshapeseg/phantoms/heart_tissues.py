"""Paints the heart: pericardium, fat, coronary vessels, walls, blood, trabeculae and valves."""

import numpy as np

from .canvas import Canvas, Contrast
from .chambers import THIN_WALL_MM, Chambers, compute_landmarks
from .geometry import compute_bump, compute_norm, compute_ramp, compute_sector, compute_tube_distance, to_column, unite
from .heart import Heart
from .left_ventricle import SEPTUM_AZIMUTH, compute_infarct_weight
from .motion import END_SYSTOLE, Deformation
from .noise import RandomFields

_PAPILLARY_AZIMUTHS = (0.75, -1.15)  # anterolateral and posteromedial
_PAPILLARY_HEAD_COUNT = 3
_INTERVENTRICULAR_GROOVE_AZIMUTHS = (1.65, -1.7)


def paint_heart(
    canvas: Canvas, chambers: Chambers, deformation: Deformation, vessels: np.ndarray, contrast: Contrast
) -> None:
    """Composite the heart over `canvas`. The static lumina, at distance `vessels`, open through its walls."""
    heart, points = deformation.heart, chambers.points
    fields = RandomFields(heart.seed)
    is_ventricular = compute_ramp(chambers.right_valves, 2, -6)
    right_wall_mm = THIN_WALL_MM + is_ventricular * (heart.rv_wall_mm * (1 + deformation.contraction) - THIN_WALL_MM)
    right_exterior = chambers.right_blood - right_wall_mm
    texture = fields.sample_texture("myocardium", points, 1.6)
    _paint_pericardium(canvas, chambers, right_exterior, heart, contrast, texture)

    shading = fields.sample_waves("myocardium", points, 45)
    muscle = contrast.myocardium * (1 + contrast.heterogeneity * (0.7 * texture + 0.7 * shading))
    scar = (contrast.infarct - contrast.myocardium) * compute_infarct_weight(heart, chambers.azimuth, points[2])
    canvas.paint(unite(chambers.left_exterior, right_exterior, 2), muscle + scar)
    canvas.paint(vessels, contrast.vessel_blood)

    flow = _compute_flow_signal(chambers, deformation, contrast)
    trabeculae = fields.sample_texture(
        "trabeculae", points, np.multiply((1, 1, 2.8), heart.trabecula_radius_mm * (1 + 0.35 * deformation.contraction))
    )
    for distance, blood, muscle_fraction in (
        (chambers.right_blood, contrast.right_blood, _compute_rv_muscle(canvas, chambers, deformation, trabeculae)),
        (chambers.left_blood, contrast.left_blood, _compute_lv_muscle(canvas, chambers, deformation, trabeculae)),
    ):
        canvas.paint(distance, blood * flow + (muscle - blood * flow) * muscle_fraction)

    if deformation.cycle_fraction <= END_SYSTOLE + 0.05:
        mitral = np.maximum(np.abs(points[2] + 0.5 * shading) - 0.5, np.maximum(chambers.endocardium, -chambers.aorta))
        right_valves = np.maximum(np.abs(chambers.right_valves + shading) - 0.5, chambers.right_blood)
        canvas.paint(np.minimum(mitral, right_valves), muscle, opacity=0.6)


def _paint_pericardium(
    canvas: Canvas,
    chambers: Chambers,
    right_exterior: np.ndarray,
    heart: Heart,
    contrast: Contrast,
    texture: np.ndarray,
) -> None:
    """Paint, from outside in: paracardial fat, pericardium, effusion, epicardial fat and coronary vessels."""
    fields, points = RandomFields(heart.seed), chambers.points
    x, y, z = points
    fat = contrast.fat * (1 + 0.35 * contrast.heterogeneity * texture)
    atrioventricular_groove = compute_bump(z, -3, 8)
    right_side = compute_sector(chambers.azimuth, SEPTUM_AZIMUTH - 0.4, 1.1)
    variation = fields.sample_waves("epicardial fat", points, 75)
    lobules = fields.sample_waves("fat lobules", points, 32, 6)
    apical = compute_ramp(z / heart.lv_length_mm, 0.6, 1)
    fat_mm = heart.epicardial_fat_mm * (0.15 + right_side + 0.5 * apical) + 4 * atrioventricular_groove - 1
    hull = unite(chambers.left_exterior, right_exterior, 18 + 3 * heart.epicardial_fat_mm)
    visceral = hull - np.maximum(fat_mm + 1.5 * variation + 0.6 * lobules, -1.2)
    parietal = visceral - heart.effusion_mm * (0.5 + 0.5 * variation - 0.015 * y).clip(0, 1.5)

    paracardial_variation = fields.sample_waves("paracardial fat", points, 85)
    paracardial_mm = heart.paracardial_fat_mm + (3.5 + 2.5 * apical) * paracardial_variation + 1.2 * lobules
    canvas.paint(
        parietal - (paracardial_mm + 0.7 * heart.epicardial_fat_mm + 3 * right_side + 2 * apical - 3).clip(-3, 14),
        fat=fat,
    )
    canvas.paint(parietal - (0.9 - 0.5 * variation).clip(0, 2), contrast.myocardium, opacity=0.85)
    if heart.effusion_mm:
        canvas.paint(parietal, contrast.fluid)
    canvas.paint(visceral, fat=fat)

    radius = compute_norm(x, y)
    tricuspid_z = heart.tricuspid_depth_mm
    coronaries = np.minimum(
        compute_norm(chambers.left_exterior - 4, z + 5) - 3.2 * compute_ramp(x, -25, -5) + 0.3,
        compute_norm(right_exterior - 4, z - tricuspid_z + 2) - 2.2 * compute_ramp(x, -25, -40) + 0.3,
    )
    for azimuth in _INTERVENTRICULAR_GROOVE_AZIMUTHS:
        arc_mm = radius * (chambers.azimuth - azimuth) + 2 * variation
        coronaries = np.minimum(coronaries, compute_norm(chambers.epicardium - 3.5, arc_mm, np.minimum(z, 0)) - 1.6)
    branches = 2.5 * (1.7 + apical - fields.sample_texture("coronary branches", points, (1.3, 1.3, 4)))
    canvas.paint(np.maximum(np.minimum(coronaries, branches), visceral), 0.75 * contrast.left_blood)


def _compute_flow_signal(chambers: Chambers, deformation: Deformation, contrast: Contrast) -> np.ndarray:
    """Return the relative signal of moving blood, which changes from phase to phase."""
    fields = RandomFields(deformation.heart.seed)
    points = chambers.points + np.float32([[0], [0], [90 * deformation.cycle_fraction]])
    eddies = fields.sample_texture("eddies", points, (2.4, 2.4, 6))
    streams = fields.sample_waves("streams", points, 48, 6)
    jets = compute_bump(chambers.points[2], -2, 11) * compute_ramp(streams, 0.3, -1.4)
    signal = (
        1 + contrast.flow_heterogeneity * (streams + 0.6 * eddies) + contrast.turbulence * jets * (0.7 * eddies - 0.9)
    )
    if contrast.inflow_enhancement:
        offsets = chambers.points - to_column(compute_landmarks(deformation.heart).pulmonary_valve)
        outflow_tract = compute_bump(compute_norm(*offsets), 0, 17) * (chambers.left_exterior > 0)
        signal += contrast.inflow_enhancement * outflow_tract * (0.4 + deformation.contraction * (0.5 + 0.7 * eddies))
    return np.maximum(signal, 0.1)


def _compute_lv_muscle(
    canvas: Canvas, chambers: Chambers, deformation: Deformation, trabeculae: np.ndarray
) -> np.ndarray:
    """Return the fraction of muscle within the LV cavity. It rises in systole, since muscle keeps its volume."""
    heart, (x, y, z) = deformation.heart, chambers.points
    depth_fraction = z / heart.lv_length_mm
    crowding = float(np.exp(0.33 * deformation.log_area_change))
    free_wall = 1 - 0.85 * compute_sector(chambers.azimuth, SEPTUM_AZIMUTH, 0.8) * compute_ramp(depth_fraction, 1, 0.6)
    layer_mm = (1.2 + 8 * heart.lv_trabeculation) * crowding * free_wall * compute_ramp(depth_fraction, 0.08, 0.7)
    layer_mm = np.minimum(layer_mm, 0.6 * chambers.cavity_radius_mm)
    density = 1.1 + 1.9 * chambers.endocardium / (layer_mm + 0.1) + 0.6 * (crowding - 1)
    fraction = 0.97 * compute_ramp(trabeculae + density, -0.3, 1.3) * compute_ramp(layer_mm, 0.3, 2)
    lining_mm = heart.subendocardial_mm * crowding**2 * (0.6 + 0.6 * free_wall) * (1 + 0.35 * trabeculae)
    lining_mm = np.minimum(lining_mm, 0.25 * chambers.cavity_radius_mm).clip(0.1)
    is_ventricular = compute_ramp(z, 2, 12) * compute_ramp(chambers.aorta, 0, 3)
    fraction = np.maximum(fraction, is_ventricular * compute_ramp(chambers.endocardium, -2 * lining_mm, 0))

    rng = RandomFields(heart.seed).create_rng("papillary muscles")
    for mean_azimuth in _PAPILLARY_AZIMUTHS:
        group_azimuth, tip_fraction = rng.normal(mean_azimuth, 0.2), rng.uniform(0.12, 0.3)
        profile = np.sqrt(compute_ramp(depth_fraction, tip_fraction, tip_fraction + 0.2))
        profile *= compute_ramp(depth_fraction, 0.92, 0.65)
        for head_index in range(_PAPILLARY_HEAD_COUNT):
            azimuth = group_azimuth + rng.normal(0, 0.28) * min(head_index, 1)
            radius_mm = heart.papillary_radius_mm * crowding * rng.uniform(0.75, 1.15) * 0.75**head_index
            gap_mm = rng.uniform(-2.5, 5) * compute_ramp(depth_fraction, 0.75, 0.3)
            offset_mm = chambers.cavity_radius_mm - 0.8 * radius_mm * profile - gap_mm
            distance = compute_norm(x - offset_mm * float(np.cos(azimuth)), y - offset_mm * float(np.sin(azimuth)))
            distance += 1.5 - (radius_mm + 1.5) * profile - 0.75 * trabeculae
            fraction = np.maximum(fraction, canvas.compute_coverage(distance))
    return fraction


def _compute_rv_muscle(
    canvas: Canvas, chambers: Chambers, deformation: Deformation, trabeculae: np.ndarray
) -> np.ndarray:
    """Return the fraction of muscle within the RV cavity: trabeculae and the moderator band."""
    heart, points = deformation.heart, chambers.points
    length = heart.rv_length_ratio * heart.lv_length_mm
    apical = compute_ramp(points[2], 0, length)
    near_wall = compute_ramp(chambers.rv_free_wall, -5 - 9 * apical, 0)
    density = -3.2 + 1.2 * heart.rv_trabeculation + 1.5 * apical + (1.4 + 0.7 * deformation.contraction) * near_wall
    fields = RandomFields(heart.seed)
    x, y, z = points
    across = (
        x + fields.create_rng("rv strands").uniform(-1, 0.5) * y + 3 * fields.sample_waves("rv strands", points, 45)
    )
    strands = fields.sample_texture("rv strands", np.stack([across, y, z]), (1.6, 4, 4.5))
    bundles = fields.sample_texture("rv bundles", points, (3, 3, 6))
    fraction = 0.92 * compute_ramp(0.35 * trabeculae + 0.75 * strands + 0.6 * bundles + density, -0.6, 0.9)

    septum_x, inlet_y = -0.85 * heart.epicardial_radius_mm, compute_landmarks(heart).tricuspid_valve[1]
    radius_mm = 1.5 + 2 * heart.rv_trabeculation
    margin_x = septum_x - 0.65 * heart.rv_width_mm
    band = [
        ((septum_x, 8, 0.45 * length), radius_mm),
        ((margin_x, 0.4 * inlet_y, 0.62 * length), radius_mm),
        ((margin_x, 0.4 * inlet_y, 0.3 * length), 0.5 * radius_mm),
    ]
    fraction = np.maximum(fraction, 0.9 * canvas.compute_coverage(compute_tube_distance(points, band)))
    return fraction * compute_ramp(chambers.right_valves, 0, -10)
