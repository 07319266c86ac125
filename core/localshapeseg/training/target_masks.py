"""The target masks that dilation gives for one case, to be viewed or edited before training."""

import numpy as np

from ..images.bounding_box import BoundingBox
from ..images.grid import Grid
from ..images.morphology import compute_signed_distance
from ..images.structures import LabelEncoder
from ..images.topology import learn_topology
from ..images.volumes import LabelMap

_MAX_MARGIN_MM = 50.0
_MAX_VOXELS = 1e6  # masks are coarse, and distance maps on all of a CT's voxels would be slow


class DilatedMasks:
    """One mask for each outermost structure, together with what it encloses. A stack is dilated slice by slice.

    Attributes:
        grid: The part of the labels' grid that the masks lie on, subsampled if it is large.
    """

    def __init__(self, labels: LabelMap, phase: int = 0) -> None:
        grid, axis = labels.grid, labels.grid.slice_axis
        box = BoundingBox.from_mask(labels.voxels[phase] != 0, np.ceil(_MAX_MARGIN_MM / grid.spacing).astype(int))
        stride = 1 if grid.is_stack else int(np.ceil(np.cbrt(np.prod(box.shape) / _MAX_VOXELS)))
        values = labels.voxels[phase][box][::stride, ::stride, ::stride]
        self.grid = Grid(values.shape, grid.steps * stride, grid.to_patient(box.start))

        class_map = LabelEncoder.from_structures(labels.structures).encode(values)
        sections = np.moveaxis(class_map, axis, 0) if grid.is_stack else class_map[None]
        spacing = np.delete(self.grid.spacing, axis) if grid.is_stack else self.grid.spacing
        topology = learn_topology((section for section in sections if section.any()), len(labels.structures))
        self._distances = {}
        for outer in topology.get_children(-1):
            name = topology.get_target_name(outer, [structure.name for structure in labels.structures])
            fields = [compute_signed_distance(topology.membership[:, outer][section], spacing) for section in sections]
            self._distances[name] = np.stack(fields, axis) if grid.is_stack else fields[0]

    def __call__(self, margin_mm: float) -> dict[str, np.ndarray]:
        return {name: distances > -margin_mm for name, distances in self._distances.items()}
