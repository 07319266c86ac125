"""Principal component analysis of shapes, textures and appearances."""

import numpy as np


def compute_principal_components(deviations: np.ndarray, variance_fraction: float, min_count: int = 1) -> np.ndarray:
    """Return (components, features) orthonormal rows in order of decreasing variance; always at least one.

    Args:
        deviations: (samples, features) data minus its mean.
        variance_fraction: The fraction of the total variance that the components must explain.
        min_count: Minimum number of components, as far as the rank of `deviations` allows.
    """
    _, singular_values, components = np.linalg.svd(deviations, full_matrices=False)
    cumulative = np.cumsum(singular_values**2)
    count = max(int(np.searchsorted(cumulative, variance_fraction * cumulative[-1])) + 1, min_count)
    return components[: max(min(count, np.count_nonzero(singular_values > 1e-4 * singular_values[0])), 1)]
