"""Anatomical plausibility checks for a short-axis stack with rv=1, myocardium=2 and lv=3."""

import numpy as np
from scipy import ndimage

IN_PLANE = np.zeros((3, 3, 3), bool)
IN_PLANE[1] = True
IN_PLANE_FACES = IN_PLANE & ndimage.generate_binary_structure(3, 1)


def find_anatomical_errors(labels):
    """Return a description of each topological error in the (z, y, x) `labels`."""
    errors = set()
    for value in (1, 2, 3):
        is_present = (labels == value).any(axis=(1, 2))
        if ndimage.label(is_present)[1] != 1:
            errors.add(f"{value} is missing or skips a slice")
        if ndimage.label(labels == value, IN_PLANE)[1] > is_present.sum():
            errors.add(f"{value} has several components in a slice")
    if (ndimage.binary_dilation(labels == 3, IN_PLANE_FACES) & (labels < 2)).any():
        errors.add("the wall is open")
    if (ndimage.binary_fill_holes(labels > 0, IN_PLANE) & (labels == 0)).any():
        errors.add("there is a hole")
    return errors
