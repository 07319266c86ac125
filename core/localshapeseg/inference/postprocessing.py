"""Enforcing the learned topology: component counts, closed walls, and no holes or gaps."""

import numpy as np
from scipy import ndimage

from ..images.bounding_box import BoundingBox
from ..images.geometry import Geometry
from ..images.topology import LabelTopology


def enforce_topology(class_map: np.ndarray, topology: LabelTopology, geometry: Geometry) -> None:
    """Repair each section of a (z, y, x) `class_map`, and keep one range of sections of each structure, in place."""
    sections = geometry.get_sections(class_map)
    for section in sections:
        enforce_section_topology(section, topology)
    for structure in np.flatnonzero(np.array(topology.max_component_counts) == 1) if len(sections) > 1 else ():
        is_inside = topology.membership[:, structure][sections]
        areas = np.count_nonzero(is_inside, axis=(1, 2))
        ranges = ndimage.label(areas > 0)[0]
        is_inside[ranges == np.bincount(ranges, areas).argmax()] = False
        sections[is_inside] = topology.parents[structure] + 1


def enforce_section_topology(class_map: np.ndarray, topology: LabelTopology) -> None:
    """Remove extra connected components, fill holes and close enclosing walls, in place.

    Args:
        class_map: (y, x) or (z, y, x) class indices; 0 is the background.
    """
    if not class_map.any():
        return
    class_map = class_map[BoundingBox.from_mask(class_map > 0, margin=2)]
    for structure in sorted(range(len(topology.parents)), key=lambda index: -len(topology.get_ancestors(index))):
        mask = topology.membership[:, structure][class_map]
        if not mask.any():
            continue
        box = BoundingBox.from_mask(mask, margin=1)
        crop, mask, parent = class_map[box], mask[box], topology.parents[structure]
        is_extra = mask & ~_keep_largest_components(mask, topology.max_component_counts[structure])
        crop[is_extra] = parent + 1
        mask &= ~is_extra
        if not topology.has_holes:
            holes = _find_holes(mask) & ((crop == 0) | (crop == parent + 1) | topology.is_fully_enclosed[structure])
            crop[holes] = structure + 1
            mask |= holes
        if topology.is_fully_enclosed[structure]:
            crop[ndimage.binary_dilation(mask) & ~topology.membership[:, parent][crop]] = parent + 1
    if not topology.has_holes and (gaps := _find_holes(class_map > 0)).any():
        box = BoundingBox.from_mask(gaps, margin=1)
        nearest = ndimage.distance_transform_edt(class_map[box] == 0, return_distances=False, return_indices=True)
        np.copyto(class_map[box], class_map[box][tuple(nearest)], where=gaps[box])


def _keep_largest_components(mask: np.ndarray, max_count: int) -> np.ndarray:
    components, count = ndimage.label(mask, np.ones((3,) * mask.ndim))
    if count <= max_count:
        return mask
    return np.isin(components, np.argsort(np.bincount(components.ravel())[1:])[-max_count:] + 1)


def _find_holes(mask: np.ndarray) -> np.ndarray:
    background, interior = np.ones(np.add(mask.shape, 2), bool), (slice(1, -1),) * mask.ndim
    background[interior] = ~mask
    return ndimage.label(background)[0][interior] > 1
