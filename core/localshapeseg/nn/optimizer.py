"""Weight updates: Muon (orthogonalized momentum) for the hidden matrices, Adam for the biases and the head."""

from dataclasses import dataclass

import numpy as np

from .layers import Weights

_MUON_LEARNING_RATE = 0.02
_ADAM_LEARNING_RATE = 0.005
_WEIGHT_DECAY = 0.05
_MOMENTUM = 0.8
_ADAM_BETA2 = 0.99
_WARMUP_STEP_COUNT = 30
_RESTART_RATE_FACTOR = 0.5  # restarting at the full learning rate would undo much of the previous schedule
_MAX_FULL_RATE_STEP_COUNT = 3000  # longer schedules use a lower learning rate


@dataclass(frozen=True, eq=False)
class TrainingState:
    """The weights and the optimizer state: everything needed to resume training.

    Attributes:
        variances: Adam's second moments, only for the weights that Adam updates.
        steps: (1,) number of completed steps; an array, so that it can reside in shared memory.
    """

    weights: Weights
    momenta: Weights
    variances: Weights
    steps: np.ndarray

    @classmethod
    def from_weights(cls, weights: Weights) -> "TrainingState":
        momenta = {name: np.zeros_like(value) for name, value in weights.items()}
        variances = {name: np.zeros_like(value) for name, value in weights.items() if value.ndim == 1 or name == "head"}
        return cls(weights, momenta, variances, np.zeros(1, int))

    def update_weight(self, name: str, gradient: np.ndarray, schedule: range, rate_factor: float = 1.0) -> None:
        """Update `weights[name]` in place. The learning rate warms up, then decays linearly to 0 over `schedule`."""
        step = int(self.steps[0]) + 1
        local_step, step_count = step - schedule.start, len(schedule)
        factor = min(local_step / _WARMUP_STEP_COUNT, 1.0, 1.4 * (1 - (local_step - 1) / step_count))
        factor *= min(1.0, _MAX_FULL_RATE_STEP_COUNT / step_count) ** 0.3
        factor *= rate_factor * (_RESTART_RATE_FACTOR if schedule.start else 1)
        weight, momentum = self.weights[name], self.momenta[name]
        momentum *= _MOMENTUM
        momentum += gradient
        if (variance := self.variances.get(name)) is not None:
            variance += (1 - _ADAM_BETA2) * (gradient**2 - variance)
            gradient_rms = np.sqrt(variance / (1 - _ADAM_BETA2**step)) + 1e-8
            weight -= factor * _ADAM_LEARNING_RATE * (1 - _MOMENTUM) * momentum / gradient_rms
        else:
            weight *= 1 - factor * _MUON_LEARNING_RATE * _WEIGHT_DECAY
            weight -= factor * _MUON_LEARNING_RATE * orthogonalize(gradient + _MOMENTUM * momentum)


def orthogonalize(matrix: np.ndarray) -> np.ndarray:
    """Return `matrix` with all singular values near 1, by Newton-Schulz iteration on the smaller Gram matrix."""
    if matrix.shape[0] < matrix.shape[1]:
        return orthogonalize(matrix.T).T
    gram = matrix.T @ matrix
    scale = float(np.linalg.norm(gram)) + 1e-20
    gram /= scale
    identity = np.eye(len(gram), dtype=gram.dtype)
    whitening = identity / scale**0.5
    for _ in range(4):
        factor = 3.4445 * identity - 4.775 * gram + 2.0315 * (gram @ gram)
        whitening, gram = whitening @ factor, factor @ gram @ factor
    return matrix @ whitening
