"""The segmentation loss: cross-entropy plus soft Dice."""

import numpy as np

_DICE_SMOOTHING = 10.0  # pixels; prevents a class that is absent from a batch from dominating the loss


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    """Convert (..., classes) logits to (classes, ...) probabilities: NumPy reduces much faster over a leading axis."""
    values = np.moveaxis(logits, -1, 0).copy()
    values -= values.max(axis=0)
    # The lower bound keeps the gradients out of the denormal range, where arithmetic is slow.
    np.exp(np.maximum(values, -25, out=values), out=values)
    values /= values.sum(axis=0)
    return values


def compute_segmentation_loss(logits: np.ndarray, class_maps: np.ndarray) -> tuple[float, np.ndarray]:
    """Compute the mean cross-entropy plus 1 - the mean foreground Dice, pooled over the batch.

    Args:
        logits: (batch, *space, classes).
        class_maps: (batch, *space) target class indices.

    Returns:
        The loss, and its (classes, batch, *space) gradient with respect to `logits`.
    """
    class_count, pixel_count = logits.shape[-1], class_maps.size
    predicted = compute_softmax(logits).reshape(class_count, -1)
    one_hot = (class_maps.ravel() == np.arange(class_count, dtype=class_maps.dtype)[:, None]).astype(logits.dtype)
    intersection = predicted * one_hot
    denominators = predicted.sum(axis=1) + one_hot.sum(axis=1) + _DICE_SMOOTHING
    dice = (2 * intersection.sum(axis=1) + _DICE_SMOOTHING) / denominators
    loss = -np.log(intersection.sum(axis=0)).mean() + 1 - dice[1:].mean()

    class_weights = ((np.arange(class_count) > 0) / (class_count - 1) / denominators).astype(logits.dtype)[:, None]
    dice_term = predicted * (class_weights * dice[:, None]) - intersection * (2 * class_weights)
    gradient = dice_term + predicted * (1 / pixel_count - dice_term.sum(axis=0)) - one_hot / pixel_count
    return float(loss), gradient.reshape(class_count, *class_maps.shape)
