"""Spatially weighted PCA by expectation-maximization.

D. Skočaj, A. Leonardis and H. Bischof, "Weighted and robust learning of subspace representations", Pattern
Recognition 40(5), 2007.
"""

import numpy as np

_EM_ITERATION_COUNT = 6
_RIDGE = 0.1  # in samples: shrinks the modes to zero at features where few samples have weight


def compute_weighted_pca(deviations: np.ndarray, weights: np.ndarray, max_mode_count: int) -> np.ndarray:
    """Find the modes that minimize the weighted squared reconstruction error.

    Args:
        deviations: (samples, features) data minus its mean: the transpose of S_T in equation 2.
        weights: (samples, features) in [0, 1]: the transpose of M_T.
        max_mode_count: Upper limit of the mode count. The rank of the data and `samples - 1` also limit it.

    Returns:
        (features, modes) orthogonal modes in order of decreasing variance, each scaled to one standard deviation.
    """
    varying_features = np.flatnonzero((weights * np.abs(deviations)).max(axis=0) > 0)
    data, weights = deviations[:, varying_features], weights[:, varying_features]
    scaled_data, weighted_data = data * np.sqrt(weights), data * weights
    variances, eigenvectors = np.linalg.eigh(scaled_data @ scaled_data.T)
    mode_count = min(max_mode_count, len(data) - 1, int((variances > 1e-5 * variances[-1]).sum()))
    modes = np.zeros((deviations.shape[1], mode_count), deviations.dtype)
    if mode_count == 0:
        return modes
    scores = eigenvectors[:, : -mode_count - 1 : -1] * len(data) ** 0.5
    for _ in range(_EM_ITERATION_COUNT):
        basis = _solve_rows(scores, weights.T, weighted_data.T, _RIDGE)
        scores = _solve_rows(basis, weights, weighted_data, 1e-6 * float(np.square(basis).sum()) / mode_count)
        scores = np.linalg.qr(scores)[0] * len(data) ** 0.5
    basis = _solve_rows(scores, weights.T, weighted_data.T, _RIDGE)
    axes = np.linalg.eigh(basis.T @ (basis * weights.mean(axis=0)[:, None]))[1]
    modes[varying_features] = basis @ axes[:, ::-1]
    return modes


def _solve_rows(design: np.ndarray, weights: np.ndarray, weighted_data: np.ndarray, ridge: float) -> np.ndarray:
    """Solve a weighted ridge regression of each data row on the columns of `design`."""
    rank = design.shape[1]
    outer_products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    normal = (weights @ outer_products).reshape(-1, rank, rank) + ridge * np.eye(rank, dtype=design.dtype)
    return np.linalg.solve(normal, (weighted_data @ design)[..., None])[..., 0]
