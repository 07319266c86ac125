import numpy as np
import pytest

from localshapeseg.augmentation.area_deformation import RandomAreaDeformation
from localshapeseg.images.interpolation import get_grid_indices

RADII = np.hypot(*(np.indices((120, 120)) - 59.5))
WALL_AND_CAVITY = np.select([RADII < 22, RADII < 32], [2, 1]).astype(np.uint8)[None]


@pytest.mark.parametrize("scales", [(1, 1), (1, 0.5), (1, 1.4), (1.35, 1), (0.7, 0.7)])
def test_each_structure_area_is_scaled_independently(scales):
    class_maps = [np.roll(WALL_AND_CAVITY, 20, axis=2), np.concatenate([0 * WALL_AND_CAVITY, WALL_AND_CAVITY])]
    points, indices = get_grid_indices((120, 120))[None], np.array([1])
    source_points = RandomAreaDeformation(class_maps).map_to_source(points, indices, indices, np.log([scales]))
    deformed = WALL_AND_CAVITY[0][tuple(np.rint(source_points[0]).clip(0, 119).astype(int).T)]
    assert np.bincount(deformed)[1:] / np.bincount(WALL_AND_CAVITY.ravel())[1:] == pytest.approx(scales, rel=0.15)
