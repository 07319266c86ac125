"""Training the network in resumable rounds, each of which may use labels that the previous one predicted."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise

from ..augmentation.patch_sampler import PatchSampler
from ..augmentation.training_sample import TrainingSample
from ..nn.optimizer import TrainingState
from ..nn.trainer import TrainerConfig, train_network
from ..predictors.network_predictor import NetworkPredictor
from ..progress import Progress
from .checkpoint import Checkpoint

_CHECKPOINT_INTERVAL_STEPS = 1000


def train_predictor(
    initial: NetworkPredictor,
    round_ends: Sequence[int],
    create_samples: Callable[[int, NetworkPredictor, Progress], Sequence[TrainingSample]],
    config: TrainerConfig,
    checkpoint: Checkpoint,
    progress: Progress,
) -> NetworkPredictor:
    """Return `initial` with trained weights.

    Args:
        round_ends: The step count at the end of each round. The learning rate decays to 0 within each.
        create_samples: Called with a round's index, the predictor at the round's start, and a progress reporter.
    """
    snapshot, step_count = checkpoint.load(), round_ends[-1]
    state = snapshot.state if snapshot else TrainingState.from_weights(deepcopy(initial.weights))
    teacher_weights = snapshot.teacher_weights if snapshot else {}

    def on_step(state: TrainingState) -> None:
        if state.steps[0] % _CHECKPOINT_INTERVAL_STEPS == 0:
            checkpoint.save(state, teacher_weights)
        progress(state.steps[0] / step_count, "Training the network")

    for index, (start, stop) in enumerate(pairwise([0, *round_ends])):
        if (step := state.steps[0]) >= stop:
            continue
        if start and step == start:
            teacher_weights = deepcopy(state.weights)
        teacher = replace(initial, weights=teacher_weights or initial.weights)
        paused_progress = progress.create_subrange(step / step_count, step / step_count)
        sampler = PatchSampler(create_samples(index, teacher, paused_progress), initial.input_config)
        state = train_network(initial.network, state, sampler.sample_batch, range(start, stop), config, on_step)
    return replace(initial, weights=state.weights)
