"""Tiles of a shape prior: its mean, each local prior's mask, and its first modes of variation."""

from collections.abc import Sequence

import numpy as np

from ..images.structures import Structure
from ..priors.protocol import Prior
from .tiles import Contour, Tile, sort_outermost_first

MODE_STANDARD_DEVIATIONS = 2  # each mode is drawn at minus and plus this weight
_MAX_MODE_COUNT = 5
_MIN_MASKED_FRACTION = 0.8  # of a structure's area, for its contour to be drawn in a local prior's modes
_BACKGROUND_INTENSITY, _MASK_INTENSITY, _FOREGROUND_OFFSET = 16, 64, 22
_VIEW_NAMES = ("axial", "coronal", "sagittal")

type _Plane = tuple[int, int] | None  # (axis, index) in a 3-D array; None for a 2-D array


def create_mode_tiles(prior: Prior, structures: Sequence[Structure]) -> dict[str, list[Tile]]:
    """Draw the mean shape and the first modes of each mode family.

    Args:
        prior: The trained shape prior.
        structures: The prior's structures in class order, for their colors.

    Returns:
        For each family, the mean with the family's mask, then each mode at minus (dotted) and plus
        `MODE_STANDARD_DEVIATIONS`. A 3-D mean has three orthogonal tiles, and a mode the one in which it changes most.
    """
    return {family: _create_family_tiles(prior, family, structures) for family in prior.mode_counts}


def _create_family_tiles(prior: Prior, family: str, structures: Sequence[Structure]) -> list[Tile]:
    def trace_contours(level_sets: np.ndarray, indices: list[int], plane: _Plane, is_dotted: bool) -> list[Contour]:
        section = _extract_plane(level_sets, plane)
        contours = [Contour.from_level_set(section[..., i], structures[i].color, is_dotted) for i in indices]
        return sort_outermost_first(contours)

    def create_tile(title: str, plane: _Plane, contours: list[Contour]) -> Tile:
        return Tile(f"{title}, {_VIEW_NAMES[plane[0]]}" if plane else title, _extract_plane(image, plane), contours)

    mean = prior.create_instance(family, ())
    masks = mean.level_sets > 0
    foreground = np.asarray(masks.any(axis=-1))
    roi = np.zeros_like(foreground) if mean.mask is None else mean.mask > 0
    image = (np.where(roi, _MASK_INTENSITY, _BACKGROUND_INTENSITY) + _FOREGROUND_OFFSET * foreground).astype(np.uint8)
    planes = _find_largest_planes(roi & foreground if (roi & foreground).any() else foreground)
    indices, title = list(range(len(structures))), "mean" if mean.mask is None else "mean and mask"
    tiles = [
        create_tile(title, plane, trace_contours(mean.level_sets, indices, plane, is_dotted=False)) for plane in planes
    ]

    indices = [i for i in indices if masks[roi, i].sum() > _MIN_MASKED_FRACTION * masks[..., i].sum()] or indices
    weights = (-MODE_STANDARD_DEVIATIONS, MODE_STANDARD_DEVIATIONS)
    for mode in range(min(prior.mode_counts[family], _MAX_MODE_COUNT)):
        minus, plus = (prior.create_instance(family, [0.0] * mode + [weight]).level_sets for weight in weights)
        is_changed = ((minus > 0) != (plus > 0))[..., indices]
        plane = planes[int(np.argmax([_extract_plane(is_changed, plane).sum() for plane in planes]))]
        contours = trace_contours(minus, indices, plane, True) + trace_contours(plus, indices, plane, False)
        tiles.append(create_tile(f"mode {mode + 1}", plane, contours))
    return tiles


def _find_largest_planes(mask: np.ndarray) -> list[_Plane]:
    """Return, for each axis of a 3-D `mask`, the plane with the largest area."""
    if mask.ndim == 2:
        return [None]
    return [(axis, int(np.moveaxis(mask, axis, 0).sum(axis=(1, 2)).argmax())) for axis in range(3)]


def _extract_plane(array: np.ndarray, plane: _Plane) -> np.ndarray:
    """Return one plane of `array`. In coronal and sagittal planes, superior is at the top."""
    return array if plane is None else np.take(array, plane[1], plane[0])[:: -1 if plane[0] else 1]
