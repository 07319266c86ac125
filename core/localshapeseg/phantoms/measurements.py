"""Reference measurements of a generated heart, independent of any acquisition."""

import numpy as np
from numpy.typing import ArrayLike

from .chambers import compute_chambers
from .heart import Heart
from .labels import CHAMBERS, label_points
from .left_ventricle import compute_surfaces
from .motion import Deformation
from .rendering import compute_heart_roi

_LATTICE_SPACING_MM = 1.5
_LATTICE_HALF_SIZE_MM = 160


def compute_volumes_ml(heart: Heart, cycle_fraction: float = 0.0) -> dict[str, float]:
    """Return the volumes of "rv", "myocardium", "lv", "la" and "ra", integrated to within about 0.3%."""
    deformation = Deformation(heart, cycle_fraction)
    axis = np.arange(-_LATTICE_HALF_SIZE_MM, _LATTICE_HALF_SIZE_MM, _LATTICE_SPACING_MM, dtype=np.float32)
    points = np.stack(np.meshgrid(axis, axis, np.float32(0))).reshape(3, -1)
    counts = np.zeros(len(CHAMBERS) + 1, int)
    for z in axis:
        points[2] = z
        reference = deformation.to_reference(points.compress(compute_heart_roi(heart, points), axis=1))
        counts += np.bincount(label_points(compute_chambers(heart, reference)), minlength=len(counts))
    return {chamber.name: float(counts[chamber.value]) * _LATTICE_SPACING_MM**3 / 1000 for chamber in CHAMBERS}


def compute_wall_points(
    heart: Heart, azimuth: ArrayLike, depth_fraction: ArrayLike, cycle_fraction: float = 0.0
) -> np.ndarray:
    """Return pairs of material points across the LV wall, for reference values of thickness and strain.

    Args:
        heart: The subject.
        azimuth: Radians at ED: 0 is lateral, pi / 2 anterior and pi septal.
        depth_fraction: 0 at the mitral plane and 1 at the tip of the cavity; broadcast against `azimuth`.
        cycle_fraction: The time of the result.

    Returns:
        (2, ..., 3) patient coordinates in mm: on the endocardium, then on the epicardium in the same short-axis plane.
    """
    azimuths, z = np.broadcast_arrays(azimuth, np.asarray(depth_fraction) * heart.lv_length_mm)
    radii = np.stack([surface.radius_mm for surface in compute_surfaces(heart, azimuths, z)])
    reference = np.stack(np.broadcast_arrays(radii * np.cos(azimuths), radii * np.sin(azimuths), z))
    return Deformation(heart, cycle_fraction).to_patient(reference.reshape(3, -1)).T.reshape(*radii.shape, 3)
