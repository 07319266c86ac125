"""The LV at end-diastole: endocardial and epicardial radius as functions of azimuth and z."""

from typing import NamedTuple

import numpy as np

from .geometry import Field, compute_bump, compute_norm, compute_ramp, compute_sector
from .heart import Heart
from .noise import RandomFields

SEPTUM_AZIMUTH = 3.2
OUTFLOW_AZIMUTH = 2.55
_WIDEST_DEPTH_FRACTION = 0.28
_ANNULUS_WALL_MM = 2.2


class Surface(NamedTuple):
    """A surface around the long axis. `squared_radius` (mm²) is negative beyond its tip; `slope` is its -d/dz."""

    squared_radius: np.ndarray
    slope: np.ndarray

    @property
    def radius_mm(self) -> np.ndarray:
        return np.sqrt(np.maximum(self.squared_radius, 0))

    def compute_distance(self, radius_mm: np.ndarray) -> np.ndarray:
        """Return the first-order signed distance of points that are `radius_mm` from the long axis."""
        gradient = compute_norm(radius_mm + self.radius_mm, self.slope) + 1e-3
        return (np.square(radius_mm) - self.squared_radius) / gradient


def create_surface(heart: Heart, max_radius_mm: Field, z: np.ndarray, length_mm: float) -> Surface:
    """Return a surface with the LV's taper, whose tip is at z = `length_mm`."""
    widest_z = _WIDEST_DEPTH_FRACTION * heart.lv_length_mm
    apical = np.maximum(z - widest_z, 1e-3) / (length_mm - widest_z)
    basal = ((widest_z - z) / widest_z).clip(0, 1.3)
    power = np.minimum(apical, 1) ** (heart.lv_taper_exponent - 1)
    area_fraction = 1 - power * apical - heart.lv_basal_narrowing * np.square(basal)
    area_fraction -= (heart.lv_taper_exponent - 1) * np.maximum(apical - 1, 0)
    squared_max = max_radius_mm * max_radius_mm
    return Surface(
        squared_max * area_fraction, squared_max * power * (heart.lv_taper_exponent / (length_mm - widest_z))
    )


def compute_infarct_weight(heart: Heart, azimuth: np.ndarray, z: np.ndarray) -> Field:
    """Return the local infarct severity, from 0 to `heart.infarct_severity`."""
    if not heart.infarct_severity:
        return 0.0
    depth_weight = compute_bump(z / heart.lv_length_mm, heart.infarct_depth_fraction, 0.3)
    return heart.infarct_severity * np.tanh(2.2 * depth_weight * compute_sector(azimuth, heart.infarct_azimuth, 0.65))


def compute_surfaces(heart: Heart, azimuth: np.ndarray, z: np.ndarray) -> tuple[Surface, Surface]:
    """Return the endocardium and the epicardium. Both continue above the mitral plane, with a thin wall."""
    septum = compute_sector(azimuth, SEPTUM_AZIMUTH, 0.6)
    outflow = compute_sector(azimuth, OUTFLOW_AZIMUTH, 0.45)
    hypertrophy = heart.septal_hypertrophy_mm * compute_sector(azimuth, SEPTUM_AZIMUTH - 0.3, 0.8)
    hypertrophy *= compute_bump(z / heart.lv_length_mm, 0.35, 0.3)
    thickness = heart.wall_thickness_mm + hypertrophy
    thickness += heart.lateral_wall_excess_mm * np.cos(azimuth) + heart.anterior_wall_excess_mm * np.sin(azimuth)
    phases = RandomFields(heart.seed).create_rng("lv harmonics").uniform(0, 2 * np.pi, 3).tolist()
    thickness *= 1 + 0.055 * heart.irregularity_mm * np.cos(3 * azimuth + phases[0] + z / 30)
    thinning = 0.65 * thickness * compute_infarct_weight(heart, azimuth, z)

    inner = heart.lv_radius_mm * (1 + heart.lv_ellipticity * np.cos(2 * azimuth) - heart.septal_flattening * septum)
    inner += heart.irregularity_mm * (z / 60 * np.cos(2 * azimuth + phases[1]) + 0.3 * np.cos(3 * azimuth + phases[2]))
    outflow_bulge = (heart.lv_outflow_bulge_mm + 0.6 * np.maximum(thickness - 8, 0)) * outflow
    inner += thinning - 0.45 * hypertrophy + outflow_bulge * np.square(compute_ramp(z, 22, 0))

    # The muscle ends in a round shoulder: above the mitral plane laterally, and below it at the outflow tract.
    shoulder_z = -4.5 + (0.5 * heart.aortic_depth_mm + 13) * outflow + 3.5 * septum
    shoulder = np.sqrt(1 - np.square(compute_ramp(z, shoulder_z + 1.2 * heart.wall_thickness_mm, shoulder_z)))
    outer = inner + _ANNULUS_WALL_MM + np.maximum(thickness - thinning - _ANNULUS_WALL_MM, 0) * shoulder
    return (
        create_surface(heart, inner, z, heart.lv_length_mm),
        create_surface(heart, outer, z, heart.lv_length_mm + heart.apex_thickness_mm),
    )
