"""Independent component analysis by joint approximate diagonalization of eigenmatrices (JADE).

J.-F. Cardoso, "High-order contrasts for independent component analysis", Neural Computation 11(1), 1999.
"""

from collections.abc import Iterator

import numpy as np

_MAX_SWEEPS = 100


def compute_unmixing_matrix(mixtures: np.ndarray) -> np.ndarray:
    """Estimate the matrix U of equation 5 in Üzümcü et al.

    Args:
        mixtures: (signals, samples) with linearly independent rows.

    Returns:
        (signals, signals) U, such that the rows of `U @ mixtures` are independent, of unit variance, and unordered.
    """
    deviations = mixtures - mixtures.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(deviations @ deviations.T / deviations.shape[1])
    whitening = (axes / np.sqrt(variances)).T
    min_angle = 0.01 / np.sqrt(deviations.shape[1])  # radians; far below the sampling error
    return _diagonalize_jointly(_compute_eigenmatrices(whitening @ deviations), min_angle).T @ whitening


def _compute_eigenmatrices(whitened: np.ndarray) -> np.ndarray:
    """Return the leading eigenmatrices of the fourth-order cumulants, one per signal, times their eigenvalues."""
    signal_count, sample_count = whitened.shape
    rows, columns = np.triu_indices(signal_count)
    is_diagonal = rows == columns
    norms = np.where(is_diagonal, 1, np.sqrt(2))  # makes the upper triangle an orthonormal basis of symmetric matrices
    products = whitened[rows] * whitened[columns] * norms[:, None]
    cumulants = products @ products.T / sample_count - np.outer(is_diagonal, is_diagonal) - 2 * np.eye(len(rows))
    values, vectors = np.linalg.eigh(cumulants)
    leading = np.argsort(-np.abs(values))[:signal_count]
    matrices = np.zeros((signal_count,) * 3)
    matrices[:, rows, columns] = matrices[:, columns, rows] = (vectors * values)[:, leading].T / norms
    return matrices


def _diagonalize_jointly(matrices: np.ndarray, min_angle: float) -> np.ndarray:
    """Find by Jacobi sweeps the rotation V that minimizes the off-diagonal elements of every `V.T @ matrix @ V`."""
    size = matrices.shape[1]
    basis = np.eye(size)
    for _ in range(_MAX_SWEEPS):
        max_angle = 0.0
        for p, q in _iterate_disjoint_pairs(size):
            on, off = matrices[:, p, p] - matrices[:, q, q], 2 * matrices[:, p, q]
            angles = np.arctan2(2 * (on * off).sum(axis=0), (on**2 - off**2).sum(axis=0)) / 4
            rotation = np.eye(size)
            rotation[p, p] = rotation[q, q] = np.cos(angles)
            rotation[q, p], rotation[p, q] = np.sin(angles), -np.sin(angles)
            matrices, basis = rotation.T @ matrices @ rotation, basis @ rotation
            max_angle = np.abs(angles).max(initial=max_angle)
        if max_angle < min_angle:
            break
    return basis


def _iterate_disjoint_pairs(size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield every pair of indices once, in batches of disjoint pairs whose Givens rotations commute."""
    first = np.arange(size)
    for total in range(size):
        second = (total - first) % size
        yield first[first < second], second[first < second]
