"""The network's training loop."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..shared_memory_worker import SharedMemoryWorker
from .end_distance import compute_end_distance_loss
from .input_config import standardize_input
from .layers import Weights
from .loss import compute_segmentation_loss
from .optimizer import TrainingState
from .unet import UNet

BATCH_SIZES = {2: 8, 3: 2}  # by ndim


class Batch(NamedTuple):
    """Training patches with their targets.

    Attributes:
        images: (batch, *patch_size, channels) normalized intensities.
        class_maps: (batch, *patch_size) class indices.
        end_distances_mm: (batch,) end distance of each patch's slice; NaN where unknown.
    """

    images: np.ndarray
    class_maps: np.ndarray
    end_distances_mm: np.ndarray


@dataclass(frozen=True)
class TrainerConfig:
    """The hyperparameters that differ between training from scratch, pretraining and fine-tuning.

    Attributes:
        seed: Determines each batch, together with the step index.
        batch_size: An even number of patches; by default that of `BATCH_SIZES`.
        learning_rate_factor: Scales the optimizer's learning rates.
    """

    seed: int = 0
    batch_size: int | None = None
    learning_rate_factor: float = 1.0


def train_network(
    network: UNet,
    state: TrainingState,
    sample_batch: Callable[[int, np.random.Generator], Batch],
    steps: range,
    config: TrainerConfig,
    on_step: Callable[[TrainingState], None],
) -> TrainingState:
    """Train in two processes. Each takes half of a batch; then one updates the weights while the other samples.

    Args:
        network: The architecture.
        state: The state to start or resume from. It is not modified.
        sample_batch: Called as `sample_batch(patch_count, rng)`.
        steps: The range of the learning rate schedule. Steps before `state.steps[0]` are skipped.
        on_step: Called after each step with the current state, which the next step modifies in place.

    Returns:
        The state after the last step.
    """

    def load_batch(step: int) -> Batch:
        batch = sample_batch(config.batch_size or BATCH_SIZES[network.ndim], np.random.default_rng([config.seed, step]))
        return batch._replace(images=standardize_input(batch.images))

    first_step = int(state.steps[0])
    gradients = [{name: np.zeros_like(weight) for name, weight in state.weights.items()} for _ in range(2)]
    with SharedMemoryWorker(_TrainingStep(network, state, load_batch(first_step), gradients)) as worker:
        shared = worker.state
        with worker.run_concurrently(_raise_malloc_thresholds):
            _raise_malloc_thresholds(shared)
        for step in range(first_step, steps.stop):
            with worker.run_concurrently(_TrainingStep.compute_gradients, 1):
                shared.compute_gradients(0)
            with worker.run_concurrently(_TrainingStep.update_weights, steps, config.learning_rate_factor):
                for buffer, values in zip(shared.batch, load_batch(step + 1), strict=True):
                    buffer[:] = values
            on_step(shared.state)
        return deepcopy(shared.state)


@dataclass(frozen=True, eq=False)
class _TrainingStep:
    """A batch is always processed in two halves, so that a seed gives the same model on any number of cores."""

    network: UNet
    state: TrainingState
    batch: Batch
    gradients: list[Weights]

    def compute_gradients(self, half_index: int) -> None:
        images, class_maps, end_distances_mm = (np.split(array, 2)[half_index] for array in self.batch)
        outputs, backward = self.network(self.state.weights, images)
        dy = list(compute_segmentation_loss(outputs[..., : self.network.class_count], class_maps)[1])
        if unit_mm := self.network.end_distance_unit_mm:
            dy.append(compute_end_distance_loss(outputs[..., -1], class_maps > 0, end_distances_mm / unit_mm)[1])
        gradients: Weights = {}
        backward(np.stack(dy, axis=-1), gradients)
        for name, gradient in gradients.items():
            self.gradients[half_index][name][:] = gradient

    def update_weights(self, steps: range, rate_factor: float) -> None:
        for name in self.state.weights:
            self.state.update_weight(name, self.gradients[0][name] + self.gradients[1][name], steps, rate_factor)
        self.state.steps[0] += 1


def _raise_malloc_thresholds(_: _TrainingStep) -> None:
    """Freeing one large block raises glibc's mmap and trim thresholds, which avoids page faults in every layer."""
    np.empty(30 * 2**20, np.uint8)
