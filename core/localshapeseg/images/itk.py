"""Conversion to and from SimpleITK images."""

from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError
from .grid import Grid
from .volumes import LabelMap, Scan

if TYPE_CHECKING:
    import SimpleITK as sitk


def to_itk(volume: Scan | LabelMap) -> "sitk.Image":
    """Return a 4-D image for a cine, a 2-D image if `volume.grid.is_2d`, and otherwise a 3-D image."""
    import SimpleITK as sitk

    grid = volume.grid
    dimension = 4 if len(volume.voxels) > 1 else 2 if grid.is_2d else 3
    direction = np.eye(4)
    direction[:3, :3] = (grid.steps / grid.spacing[:, None])[::-1].T
    if abs(np.linalg.det(direction[:dimension, :dimension])) < 0.999:  # an oblique plane needs the third dimension
        dimension = max(dimension, 3)
    image = sitk.GetImageFromArray(volume.voxels.reshape(volume.voxels.shape[-dimension:]), isVector=False)
    image.SetSpacing([*grid.spacing[::-1].tolist(), 1.0][:dimension])
    image.SetOrigin([*grid.origin.tolist(), 0.0][:dimension])
    image.SetDirection(direction[:dimension, :dimension].ravel().tolist())
    return image


def from_itk(image: "sitk.Image") -> tuple[np.ndarray, Grid]:
    """Return a copy of the voxels as (component, phase, z, y, x), and their grid."""
    import SimpleITK as sitk

    dimension = image.GetDimension()
    if dimension > 4:
        raise InputError(f"The image has {dimension} dimensions, and at most 3 of space and 1 of time can be read.")
    ndim = min(dimension, 3)
    steps, origin = np.eye(3), np.zeros(3)
    columns = np.reshape(image.GetDirection(), (dimension, dimension)) * image.GetSpacing()
    steps[:ndim, :ndim] = columns[:ndim, :ndim].T
    origin[:ndim] = image.GetOrigin()[:ndim]
    shape = (*image.GetSize(), 1, 1)[3::-1]
    voxels = np.moveaxis(sitk.GetArrayFromImage(image).reshape(*shape, -1), -1, 0)
    return voxels, Grid(shape[1:], steps[::-1], origin, is_2d=dimension == 2)
