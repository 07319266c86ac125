"""The heartbeat as an analytic, invertible deformation of the end-diastolic anatomy.

From reference to patient coordinates the stages are: radial contraction, descent of the base, twist, additional
descent of the tricuspid annulus, a constant warp that makes the heart irregular, and rotation. The radial stage
compensates for the descent within the LV wall, and twist and warp have unit Jacobian, so the wall keeps its volume.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from .geometry import Field, compute_norm, compute_ramp, compute_sector
from .heart import Heart
from .left_ventricle import SEPTUM_AZIMUTH, compute_infarct_weight, compute_surfaces
from .noise import RandomFields

END_SYSTOLE = 0.4
"""The cycle fraction of end-systole (ES). End-diastole (ED) is 0."""

# Ejection, early filling, diastasis and atrial contraction, as (cycle fraction, contraction).
_CYCLE_KNOTS = np.array([(0, 0), (END_SYSTOLE, 1), (0.7, 0.24), (0.82, 0.2), (1, 0)])
_ATRIAL_ROOF_Z = -65.0
_WARP_WAVELENGTH_MM = 130.0


def compute_contraction(cycle_fraction: ArrayLike) -> np.ndarray:
    """Return the contraction, which is 0 at ED and 1 at ES, smooth, and periodic in `cycle_fraction`."""
    knot_indices = np.arange(len(_CYCLE_KNOTS))
    remainder, index = np.modf(np.interp(np.asarray(cycle_fraction) % 1, _CYCLE_KNOTS[:, 0], knot_indices))
    return np.interp(index + np.sin(np.pi / 2 * remainder) ** 2, knot_indices, _CYCLE_KNOTS[:, 1])


def get_cycle_fractions(phase_count: int) -> np.ndarray:
    """Return the nearly uniform cycle fractions of a cine, whose first phase is ED and which includes ES exactly."""
    if phase_count < 2:
        raise ValueError(f"phase_count must be at least 2, got {phase_count}.")
    es_index = round(END_SYSTOLE * phase_count)
    return np.interp(np.arange(phase_count), [0, es_index, phase_count], [0, END_SYSTOLE, 1])


def track_points(heart: Heart, positions_mm: ArrayLike, cycle_fraction: float, *, start: float = 0.0) -> np.ndarray:
    """Return where material points are at `cycle_fraction`.

    Args:
        heart: The moving heart. Within its LV myocardium, this is exactly the motion that the images show.
        positions_mm: (..., 3) patient coordinates at the cycle fraction `start`.
        cycle_fraction: The time of the result.
        start: The time of `positions_mm`.

    Returns:
        (..., 3) patient coordinates in mm.
    """
    positions = np.asarray(positions_mm, float)
    reference = Deformation(heart, start).to_reference(positions.reshape(-1, 3).T)
    return Deformation(heart, cycle_fraction).to_patient(reference).T.reshape(positions.shape)


def _compute_contractility(heart: Heart, azimuth: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return the relative log area change of the cavity: low at the annulus and in an infarct, negative in the LA."""
    axial = 0.9 * compute_ramp(z, -14, 12) + 0.35 * compute_ramp(z, 12, heart.lv_length_mm) - 0.15
    return axial * (1 - 0.95 * compute_infarct_weight(heart, azimuth, z))


@lru_cache(maxsize=16)
def _solve_log_area_change(heart: Heart) -> float:
    """Return the factor on `_compute_contractility` that gives `heart.ejection_fraction`."""
    from scipy.optimize import brentq  # slow to import

    azimuth, z = np.meshgrid(np.arange(48) * np.pi / 24, (np.arange(64) + 0.5) * heart.lv_length_mm / 64)
    areas = compute_surfaces(heart, azimuth, z)[0].squared_radius
    contractility = _compute_contractility(heart, azimuth, z)
    area_ratio = (1 - heart.ejection_fraction) / (1 - heart.descent_ratio * heart.ejection_fraction)
    return brentq(lambda factor: np.average(np.exp(-factor * contractility), weights=areas) - area_ratio, -1, 30)


class Deformation:
    """The map between reference (ED heart) coordinates and patient coordinates at one time. Points are (3, n)."""

    def __init__(self, heart: Heart, cycle_fraction: float) -> None:
        self.heart = heart
        self.cycle_fraction = cycle_fraction % 1
        self.contraction = float(compute_contraction(cycle_fraction))
        self.log_area_change = self.contraction * _solve_log_area_change(heart)
        self.descent_mm = self.contraction * heart.descent_ratio * heart.ejection_fraction * heart.lv_length_mm

    def to_patient(self, points: np.ndarray) -> np.ndarray:
        """Map reference coordinates to patient coordinates."""
        x, y, z = points
        azimuth = np.arctan2(y, x)
        radius = self._contract(compute_norm(x, y), azimuth, z, inverse=False)
        azimuth = azimuth + self._compute_twist(z)
        x, y = radius * np.cos(azimuth), radius * np.sin(azimuth)
        z = self._move_base(z, 0, self.descent_mm)
        z = self._move_base(z, self.descent_mm, self._compute_tricuspid_descent(x))
        return self.heart.axes.T @ self._warp(np.stack([x, y, z]), inverse=False)

    def to_reference(self, points: np.ndarray) -> np.ndarray:
        """Map patient coordinates to reference coordinates."""
        x, y, z = self._warp(self.heart.axes @ points, inverse=True)
        if self.contraction == 0:
            return np.stack([x, y, z])
        z = self._move_base(z, self._compute_tricuspid_descent(x), 0)
        azimuth = np.arctan2(y, x) - self._compute_twist(z)
        radius = self._contract(compute_norm(x, y), azimuth, z, inverse=True)
        return np.stack([radius * np.cos(azimuth), radius * np.sin(azimuth), z])

    def _move_base(self, z: np.ndarray, source_z: Field, target_z: Field) -> np.ndarray:
        """Move the plane `source_z` to `target_z`, piecewise linearly between the fixed atrial roof and apex."""
        weight = np.minimum(
            compute_ramp(z, _ATRIAL_ROOF_Z, source_z), compute_ramp(z, self.heart.lv_length_mm, source_z)
        )
        return z + (target_z - source_z) * weight

    def _compute_tricuspid_descent(self, x: np.ndarray) -> np.ndarray:
        septum_x = -self.heart.epicardial_radius_mm
        excess_mm = 12 * self.heart.rv_radial_shortening * self.contraction
        return self.descent_mm + excess_mm * compute_ramp(x, septum_x + 3, septum_x - 15)

    def _compute_twist(self, z: np.ndarray) -> np.ndarray:
        twist = float(np.radians(self.heart.twist_degrees)) * self.heart.ejection_fraction / 0.6 * self.contraction
        return twist * (compute_ramp(z, 0, self.heart.lv_length_mm) - 0.3 * compute_ramp(z, _ATRIAL_ROOF_Z, 0))

    def _contract(self, radius: np.ndarray, azimuth: np.ndarray, z: np.ndarray, *, inverse: bool) -> np.ndarray:
        """Scale the area of the cavity, the area of the wall, and the distance beyond the epicardium."""
        heart, length = self.heart, self.heart.lv_length_mm
        endocardium, epicardium = compute_surfaces(heart, azimuth, z)
        cavity_area = np.maximum(endocardium.squared_radius, 0)
        wall_area = np.maximum(epicardium.squared_radius - cavity_area, 0)
        cavity_scale = np.exp(-self.log_area_change * _compute_contractility(heart, azimuth, z))
        shortened = compute_ramp(z, -10, 0) * compute_ramp(z, length + 3, length - 3)
        wall_scale = 1 + shortened * (self.descent_mm / (length - self.descent_mm))
        right_weight = compute_sector(azimuth, SEPTUM_AZIMUTH, 1.3) * (1.2 * compute_ramp(z, -14, 14) - 0.2)
        outer_scale = 1 - heart.rv_radial_shortening * self.contraction * right_weight
        if inverse:
            cavity_area, wall_area = cavity_area * cavity_scale, wall_area * wall_scale
            cavity_scale, wall_scale, outer_scale = 1 / cavity_scale, 1 / wall_scale, 1 / outer_scale
        area = np.square(radius)
        inner = cavity_scale * np.minimum(area, cavity_area) + wall_scale * (area - cavity_area).clip(0, wall_area)
        return np.sqrt(inner) + outer_scale * np.maximum(radius - np.sqrt(cavity_area + wall_area), 0)

    def _warp(self, points: np.ndarray, *, inverse: bool) -> np.ndarray:
        """Shear each coordinate by a smooth function of the other two, in place."""
        if not self.heart.irregularity_mm:
            return points
        fields = RandomFields(self.heart.seed)
        amplitude = -self.heart.irregularity_mm if inverse else self.heart.irregularity_mm
        for axis in (2, 1, 0) if inverse else (0, 1, 2):
            others = points[[axis - 1, axis - 2]]
            points[axis] += amplitude * fields.sample_waves(f"warp {axis}", others, _WARP_WAVELENGTH_MM, 4)
        return points
