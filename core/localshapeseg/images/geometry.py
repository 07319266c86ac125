"""Whether a (z, y, x) array is processed slice by slice or as a whole."""

from enum import Enum

import numpy as np

from .bounding_box import BoundingBox


class Geometry(Enum):
    """A *section* is the unit of processing: each 2-D slice of a STACK, or the whole of a 3-D VOLUME."""

    STACK = 2
    VOLUME = 3

    @property
    def ndim(self) -> int:
        """The number of spatial axes of a section."""
        return self.value

    def get_sections(self, array: np.ndarray) -> np.ndarray:
        """Return a view of the (z, y, x, ...) `array` whose first axis enumerates its sections."""
        return array if self is Geometry.STACK else array[None]

    def get_spacing(self, pixel_mm: float, slice_mm: float) -> np.ndarray:
        """Return the (3,) working spacing in mm. A stack keeps `slice_mm`; a volume is isotropic."""
        return np.array([slice_mm if self is Geometry.STACK else pixel_mm, pixel_mm, pixel_mm])

    def extend_roi(self, box: BoundingBox, slice_count: int) -> BoundingBox:
        """Extend the 3-D `box` of a stack to all `slice_count` slices. The box of a volume is unchanged."""
        return BoundingBox((slice(0, int(slice_count)), *box[1:])) if self is Geometry.STACK else box

    def get_section_box(self, section_index: int, box: BoundingBox) -> BoundingBox:
        """Convert an `ndim`-dimensional `box` within section `section_index` to a 3-D box."""
        return BoundingBox((slice(section_index, section_index + 1), *box)) if self is Geometry.STACK else box
