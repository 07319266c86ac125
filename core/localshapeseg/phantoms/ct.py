"""Simulates contrast-enhanced CT on any grid."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ..images.grid import Grid
from .canvas import Contrast
from .heart import Heart
from .noise import RandomFields
from .rendering import render_slices
from .torso import Torso

_AIR_HU = -1000
_NOISE_HU = 20
_BLUR_PIXELS = 0.5
_TISSUE_HU = {
    "left_blood": 400, "right_blood": 230, "vessel_blood": 330, "myocardium": 95, "infarct": 60, "fat": -100,
    "fluid": 10, "skeletal_muscle": 50, "lung": -820, "liver": 70, "spleen": 100, "stomach_content": 20,
    "cortical_bone": 750, "marrow": 220,
}  # fmt: skip


def render_ct(
    heart: Heart, grid: Grid, cycle_fractions: Sequence[float], *, seed: int = 0, variability: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Return (phase, z, y, x) int16 Hounsfield units and uint8 labels of all chambers. See `render_mr`."""
    rng = RandomFields(seed).create_rng("ct")
    signals = {name: value - _AIR_HU + variability * rng.uniform(-25, 25) for name, value in _TISSUE_HU.items()}
    signals["right_blood"] += variability * rng.uniform(-70, 170)
    contrast = Contrast(**signals, heterogeneity=0.004, flow_heterogeneity=0.004)

    images = np.empty((len(cycle_fractions), *grid.shape), np.int16)
    labels = np.empty(images.shape, np.uint8)
    for slice_index, rendered in enumerate(render_slices(Torso(heart, variability), grid, cycle_fractions, contrast)):
        image = ndimage.gaussian_filter(rendered.water + rendered.fat, _BLUR_PIXELS, axes=(1, 2))
        images[:, slice_index] = image + _AIR_HU + _NOISE_HU * rng.standard_normal(image.shape, np.float32)
        labels[:, slice_index] = rendered.labels
    return images, labels
