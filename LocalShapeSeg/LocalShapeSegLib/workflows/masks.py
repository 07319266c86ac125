"""Display of a case's target masks: dilated masks as a transient preview, drawn masks as a segmentation."""

from localshapeseg.errors import InputError
from localshapeseg.training.target_masks import DilatedMasks

from .. import Node
from ..scene import sequences
from ..scene.node_state import remove_node
from ..scene.segment_writing import add_segmentation, set_masks
from ..scene.views import set_visible
from ..state import SceneCase


class MaskPreview:
    """Computes the distance maps of `case` once, so that showing another margin only thresholds them."""

    def __init__(self, case: SceneCase) -> None:
        labels = case.read_labels("The segmentation")
        if not (is_labeled := labels.voxels.any(axis=(1, 2, 3))).any():
            raise InputError("This case has no labels to dilate.")
        self.case, self._masks = case, DilatedMasks(labels, int(is_labeled.argmax()))
        sequences.show_phase(case.segmentation, int(is_labeled.argmax()))
        self.node = add_segmentation("Dilated masks", case.volume, is_transient=True)
        self._margin_mm: float | None = None

    def show(self, margin_mm: float) -> None:
        """Show the case's drawn masks if it has any, otherwise its labels dilated by `margin_mm`."""
        if margin_mm != self._margin_mm:
            self._margin_mm = margin_mm
            set_masks(self.node, self._masks(margin_mm), self._masks.grid)
        set_visible(self.node, not self.case.masks)
        set_visible(self.case.masks, True)

    def start_drawing(self, margin_mm: float) -> Node:
        """Return the case's drawn masks, initializing them as the labels dilated by `margin_mm` if it has none."""
        case = self.case
        if not case.masks:
            case.masks = add_segmentation(f"{case.segmentation.GetName()} masks", case.volume)
            set_masks(case.masks, self._masks(margin_mm), self._masks.grid)
        return case.masks

    def close(self) -> None:
        remove_node(self.node)
        set_visible(self.case.masks, False)
