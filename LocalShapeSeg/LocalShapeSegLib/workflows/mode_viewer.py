"""Display of a model's shape modes: one shape instance for each mode family, side by side."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

import localshapeseg
from localshapeseg.images.bounding_box import BoundingBox
from localshapeseg.images.grid import Grid
from localshapeseg.images.mesh import extract_surface

from .. import Node
from ..scene import views
from ..scene.geometry import RAS_TO_LPS, to_local_surface
from ..scene.node_state import add_transient_node, remove_node
from ..scene.segment_writing import SURFACE, add_segmentation, create_mask_segment, create_segment

_CENTER_MM = np.array([0.0, 0.0, 3000.0])  # LPS; outside any patient, so other nodes need not be hidden
_SLICE_THICKNESS_MM = 4.0
_CELL_SCALE = 1.5  # layout cell size relative to the mean shape, with a margin for masks and modes


class ModeViewer:
    """Adds a transient segmentation for each mode family of `model` to `nodes`, until `close` is called."""

    def __init__(self, model: "localshapeseg.Model") -> None:
        self._model, self._view_snapshot = model, views.ViewSnapshot()
        self.nodes: dict[str, Node] = {}
        self._origins = {}
        self._captions = add_transient_node("vtkMRMLMarkupsFiducialNode", "Shape mode captions")
        self._captions.SetLocked(True)
        self._captions.GetDisplayNode().SetGlyphScale(0)
        self._captions.GetDisplayNode().SetSelectedColor(1, 1, 1)
        families = list(model.prior.mode_counts)
        mean = model.prior.create_instance(families[0], [])
        grid = _create_grid(mean.level_sets, mean.pixel_mm)
        box = BoundingBox.from_mask(mean.level_sets.max(axis=-1).reshape(grid.shape) > 0)
        corners = grid.to_patient(np.array([box.start, box.stop - 1]))
        cell_mm = _CELL_SCALE * np.ptp(corners, axis=0)
        column_count = int(np.ceil(len(families) ** 0.5))
        layout = np.array([column_count, np.ceil(len(families) / column_count), 1])
        for index, family in enumerate(families):
            center = _CENTER_MM + cell_mm * (np.array([*divmod(index, column_count)[::-1], 0]) - (layout - 1) / 2)
            self._origins[family] = center - corners.mean(axis=0)
            node = self.nodes[family] = add_segmentation(f"Shape modes of {family}", is_transient=True)
            node.GetSegmentation().SetSourceRepresentationName(SURFACE)
            node.GetDisplayNode().SetPreferredDisplayRepresentationName2D(SURFACE)
            caption_position = center - cell_mm * (0.3, 0.5, 0)
            self._captions.AddControlPoint(*RAS_TO_LPS[:3, :3] @ caption_position, family)
            self.set_weights(family, [])
        views.show_position(RAS_TO_LPS[:3, :3] @ _CENTER_MM, 1.1 * float((cell_mm * layout).max()))

    def set_weights(self, family: str, weights: Sequence[float]) -> None:
        """Show the instance of `family` for `weights`, which are its first modes' weights in standard deviations."""
        shape, node = self._model.prior.create_instance(family, weights), self.nodes[family]
        grid = replace(_create_grid(shape.level_sets, shape.pixel_mm), origin=self._origins[family])
        distances = np.moveaxis(self._model.topology.compute_class_distances(shape.level_sets), -1, 0)
        pairs = list(zip(map(create_segment, self._model.structures), distances[1:], strict=True))
        if shape.mask is not None and shape.mask.min() < 0:
            pairs.append((create_mask_segment("mask", 0), shape.mask))
        node.GetSegmentation().RemoveAllSegments()
        for index, (segment, level_set) in enumerate(pairs):
            mesh = extract_surface(level_set.reshape(grid.shape), grid)
            segment.AddRepresentation(SURFACE, to_local_surface(mesh, node))
            node.GetSegmentation().AddSegment(segment, str(index))
        mask_id = str(len(self._model.structures))
        if node.GetSegmentation().GetSegment(mask_id):
            node.GetDisplayNode().SetSegmentVisibility2DFill(mask_id, False)
            node.GetDisplayNode().SetSegmentOpacity3D(mask_id, 0.15)

    def close(self) -> None:
        for node in (self._captions, *self.nodes.values()):
            remove_node(node)
        self._view_snapshot.restore()


def _create_grid(level_sets: np.ndarray, pixel_mm: float) -> Grid:
    shape = level_sets.shape[:-1]
    slice_mm = pixel_mm if len(shape) == 3 else _SLICE_THICKNESS_MM
    return Grid.from_spacing((1, *shape)[-3:], (slice_mm, pixel_mm, pixel_mm))
