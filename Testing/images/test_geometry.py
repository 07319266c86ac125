import numpy as np
import pytest

from localshapeseg.images.bounding_box import BoundingBox
from localshapeseg.images.geometry import Geometry

ARRAY = np.arange(120).reshape(4, 5, 6)


@pytest.mark.parametrize(("geometry", "section_count"), [(Geometry.STACK, 4), (Geometry.VOLUME, 1)])
def test_sections_are_views_with_ndim_axes(geometry, section_count):
    sections = geometry.get_sections(ARRAY)
    assert (len(sections), sections[0].ndim) == (section_count, geometry.ndim)
    assert np.shares_memory(sections, ARRAY)


def test_only_a_stack_keeps_its_slice_spacing():
    assert Geometry.STACK.get_spacing(1.5, 8).tolist() == [8, 1.5, 1.5]
    assert Geometry.VOLUME.get_spacing(1.5, 8).tolist() == [1.5, 1.5, 1.5]


def test_only_the_roi_of_a_stack_extends_to_all_slices():
    box = BoundingBox(np.s_[1:2, 2:4, 3:5])
    assert Geometry.STACK.extend_roi(box, 4) == np.s_[0:4, 2:4, 3:5]
    assert Geometry.VOLUME.extend_roi(box, 4) == box


@pytest.mark.parametrize(("geometry", "section_index"), [(Geometry.STACK, 2), (Geometry.VOLUME, 0)])
def test_section_box_selects_the_same_voxels_in_the_whole_array(geometry, section_index):
    box = BoundingBox([slice(1, 3)] * geometry.ndim)
    actual = ARRAY[geometry.get_section_box(section_index, box)]
    assert actual.ndim == 3
    np.testing.assert_array_equal(actual.squeeze(), geometry.get_sections(ARRAY)[section_index][box])
