"""The nesting and connectivity of structures, learned from labels.

A *class map* holds 0 for the background and 1 + i for structure i. Here it covers one slice or one volume.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

_MIN_ENCLOSED_FRACTION = 0.6  # of a structure's boundary: a ventricle in 3-D is open at its valves
_MIN_FULLY_ENCLOSED_FRACTION = 0.97
_MIN_RELATIVE_COMPONENT_SIZE = 0.03  # of the largest connected component
_COUNT_PERCENTILE = 90  # below 100, so that occasional labeling errors do not change the topology


@dataclass(frozen=True)
class LabelTopology:
    """Topological constraints. Each tuple has one entry per structure.

    Attributes:
        parents: Index of the structure that encloses this one, or -1.
        is_fully_enclosed: Whether the structure is adjacent to its parent only.
        max_component_counts: Maximum number of connected components of the structure and its descendants together.
        has_holes: Whether the structures may enclose background.
    """

    parents: tuple[int, ...]
    is_fully_enclosed: tuple[bool, ...]
    max_component_counts: tuple[int, ...]
    has_holes: bool

    def __post_init__(self) -> None:
        count = len(self.parents)
        if not 0 < count == len(self.is_fully_enclosed) == len(self.max_component_counts):
            raise ValueError(f"All tuples must have the same non-zero length, got {self}.")
        if not all(-1 <= parent < count for parent in self.parents):
            raise ValueError(f"parents must be in [-1, {count - 1}], got {self.parents}.")
        if any(len(self.get_ancestors(structure)) > count for structure in range(count)):
            raise ValueError(f"parents must be acyclic, but a structure encloses itself in {self.parents}.")

    def get_ancestors(self, structure: int) -> list[int]:
        """Return `structure` itself, then its parent, and so on up to the outermost structure."""
        ancestors = [structure]
        while self.parents[ancestors[-1]] >= 0 and len(ancestors) <= len(self.parents):
            ancestors.append(self.parents[ancestors[-1]])
        return ancestors

    def get_children(self, structure: int) -> list[int]:
        """Return the structures that `structure` directly encloses. The children of -1 are the outermost ones."""
        return [child for child, parent in enumerate(self.parents) if parent == structure]

    def get_descendants(self, structure: int) -> list[int]:
        """Return `structure` itself and all structures that it encloses, in ascending order."""
        return np.flatnonzero(self.membership[1:, structure]).tolist()

    def get_target_name(self, structure: int, names: Sequence[str]) -> str:
        """Join the `names` of the descendants of `structure`, as in "myocardium + lv"."""
        return " + ".join(names[descendant] for descendant in self.get_descendants(structure))

    @cached_property
    def membership(self) -> np.ndarray:
        """(1 + structures, structures) bool: whether a class lies inside a structure's level set."""
        membership = np.zeros((len(self.parents) + 1, len(self.parents)), bool)
        for structure in range(len(self.parents)):
            membership[structure + 1, self.get_ancestors(structure)] = True
        return membership

    def compute_class_distances(self, level_sets: np.ndarray) -> np.ndarray:
        """Convert (..., structures) nested level sets to (..., 1 + structures) signed distances of disjoint classes."""
        distances = np.concatenate([np.full_like(level_sets[..., :1], np.inf), level_sets], axis=-1)
        for child, parent in enumerate(self.parents):
            np.minimum(distances[..., parent + 1], -level_sets[..., child], out=distances[..., parent + 1])
        return distances


def learn_topology(class_maps: Iterable[np.ndarray], structure_count: int) -> LabelTopology:
    """Estimate which structure encloses which, and how many connected components each has.

    Args:
        class_maps: (y, x) or (z, y, x) class indices, each with some foreground.
        structure_count: The number of classes, excluding the background.
    """
    crops = [np.pad(array[ndimage.find_objects((array > 0).view(np.uint8))[0]], 1) for array in class_maps]
    face_counts = _count_shared_faces(crops, structure_count + 1)
    perimeters = face_counts.sum(axis=1)
    fractions = face_counts / np.maximum(perimeters, 1)[:, None]
    parents, is_fully_enclosed = [], []
    for inner in range(1, structure_count + 1):
        outer = int(fractions[inner].argmax())
        fraction = fractions[inner, outer] if outer > 0 and perimeters[outer] > perimeters[inner] else 0
        parents.append(outer - 1 if fraction >= _MIN_ENCLOSED_FRACTION else -1)
        is_fully_enclosed.append(bool(fraction >= _MIN_FULLY_ENCLOSED_FRACTION))
    nesting = LabelTopology(tuple(parents), tuple(is_fully_enclosed), (1,) * structure_count, False)
    counts = [_get_upper_count([_count_components(table[crop]) for crop in crops]) for table in nesting.membership.T]
    has_holes = bool(_get_upper_count([int(_has_hole(crop)) for crop in crops]))
    # A count of 1 or 2 is a hard constraint. Higher counts vary between cases, so their limit is loose.
    max_counts = tuple(max(count, 1) if count <= 2 else 10 * count for count in counts)
    return LabelTopology(nesting.parents, nesting.is_fully_enclosed, max_counts, has_holes)


def _count_shared_faces(class_maps: list[np.ndarray], class_count: int) -> np.ndarray:
    """Return the (class_count, class_count) numbers of pixel faces between different classes."""
    face_counts = np.zeros((class_count, class_count))
    for class_map in class_maps:
        for axis in range(class_map.ndim):
            view = np.moveaxis(class_map, axis, 0)
            is_boundary = view[1:] != view[:-1]
            np.add.at(face_counts, (view[1:][is_boundary], view[:-1][is_boundary]), 1)
    return face_counts + face_counts.T


def _count_components(mask: np.ndarray) -> int:
    sizes = np.bincount(ndimage.label(mask, np.ones((3,) * mask.ndim))[0].ravel())[1:]
    return int((sizes > _MIN_RELATIVE_COMPONENT_SIZE * sizes.max(initial=0)).sum())


def _has_hole(class_map: np.ndarray) -> bool:
    hole_mask = ndimage.label(class_map == 0)[0] > 1  # the padding makes the exterior component 1
    return bool(hole_mask.sum() > 0.01 * np.count_nonzero(class_map))


def _get_upper_count(counts: list[int]) -> int:
    return int(np.percentile(counts, _COUNT_PERCENTILE, method="higher"))
