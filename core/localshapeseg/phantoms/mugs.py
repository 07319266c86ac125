"""Mugs whose bodies and handles vary independently, as in figure 1 of Appia et al."""

import numpy as np

IMAGE_SIZE = 128


def generate_mug(seed: int) -> np.ndarray:
    """Return a (128, 128) bool silhouette, upright, with its handle on the right."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((IMAGE_SIZE, IMAGE_SIZE)) - np.array([64, 54])[:, None, None]
    half_height, half_width, taper, belly = rng.uniform((27, 20, -0.05, -0.1), (38, 27, 0.22, 0.15))

    def get_half_width(height: np.ndarray | float) -> np.ndarray | float:
        down = height / half_height
        return half_width * (1 - taper * down - belly * down**2)

    body = (np.abs(y) < half_height) & (np.abs(x) < get_half_width(y))
    handle_y, handle_width, half_span = rng.uniform((-7, 15, 13), (7, 25, 19))
    across, along = x - get_half_width(handle_y), y - handle_y
    outer, inner = (np.hypot(across / (handle_width - wall), along / (half_span - wall)) < 1 for wall in (0, 7))
    return body | (outer & ~inner & (x > 0))
