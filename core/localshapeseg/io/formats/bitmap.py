"""Bitmap images through Pillow, for the cases that ITK reads incorrectly.

ITK misreads grayscale with alpha, returns palette colors instead of indices, and pads a truncated JPEG.
"""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from ...errors import InputError
from ...images.grid import Grid
from ...limits import check_size
from .raw_image import RawImage

_READ_ERRORS = (Image.DecompressionBombError, OSError, ValueError, SyntaxError, TypeError, EOFError)


def read_bitmap_mode(path: Path) -> str | None:
    """Return the Pillow mode, such as "RGB", or None for a multi-frame or unreadable file."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            return None if getattr(image, "is_animated", False) else image.mode
    except _READ_ERRORS:
        return None


def read_bitmap(path: Path, mode: str) -> RawImage:
    """Read the pixels converted to the Pillow `mode`, with a spacing of 1 mm."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            check_size(image.size)
            channels = np.moveaxis(np.atleast_3d(np.array(image.convert(mode))), -1, 0)[:, None, None]
    except _READ_ERRORS as error:
        raise InputError("The file is damaged, cut short, or not an image.") from error
    return RawImage(channels, replace(Grid.from_spacing(channels.shape[2:], 1.0), is_2d=True))
