"""Repairing the topology that a correction broke in a slice. Errors that the slice already had are left as they are."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..images.topology import LabelTopology
from .postprocessing import enforce_section_topology


def repair_topology(
    class_map: np.ndarray, previous: np.ndarray, structure: int, topology: LabelTopology, spacing: np.ndarray
) -> None:
    """Repair the (y, x) `class_map` in place. `previous` is the slice before the boundary of `structure` moved."""
    repaired, repaired_previous = class_map.copy(), previous.copy()
    for cavity in np.flatnonzero(topology.is_fully_enclosed).tolist():
        _restore_wall(repaired, previous, cavity, cavity in topology.get_ancestors(structure), topology, spacing)
    counts = (ndimage.label(is_inside[previous], np.ones((3, 3)))[1] for is_inside in topology.membership.T)
    relaxed = replace(topology, max_component_counts=tuple(map(max, counts, topology.max_component_counts)))
    enforce_section_topology(repaired, relaxed)
    enforce_section_topology(repaired_previous, relaxed)
    np.copyto(class_map, repaired, where=(repaired_previous == previous) | (class_map != previous))


def _restore_wall(
    classes: np.ndarray, previous: np.ndarray, cavity: int, outward: bool, topology: LabelTopology, spacing: np.ndarray
) -> None:
    """Give a perforated wall its previous minimum thickness, on the side that did not move."""
    wall = topology.parents[cavity]
    inside, outside = topology.membership[:, cavity], ~topology.membership[:, wall]
    if not inside[previous].any() or not (ndimage.binary_dilation(inside[classes]) & outside[classes]).any():
        return
    thickness = ndimage.distance_transform_edt(~outside[previous], spacing)[inside[previous]].min()
    fixed, replaced = (inside, outside) if outward else (outside, inside)
    classes[replaced[classes] & (ndimage.distance_transform_edt(~fixed[classes], spacing) < thickness)] = wall + 1
