"""Training a whole model: its prior, its predictor and its quality baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..augmentation.training_sample import TrainingSample
from ..errors import InputError
from ..io import ImageSource
from ..io.filenames import AnyPath
from ..model.trained_model import TrainedModel
from ..nn.trainer import TrainerConfig
from ..options import TrainOptions
from ..parallel import ParallelMap
from ..predictors.network_predictor import NetworkPredictor
from ..predictors.template_predictor import TemplatePredictor, learn_template
from ..priors.aam import AppearanceModel, LandmarkRule, learn_appearance_model
from ..priors.levelset.initialization import get_candidate_rotations
from ..priors.levelset.shape_prior import LevelSetPrior
from ..priors.levelset.training import learn_level_set_prior
from ..priors.protocol import Prior, ShapeTrainingSample
from ..progress import NO_PROGRESS, Progress
from .checkpoint import Checkpoint
from .network_training import train_predictor
from .planning import create_network, get_step_count
from .pseudo_labeling import add_pseudo_labels
from .quality_baseline import compute_quality_baseline
from .shape_samples import create_shape_samples
from .training_set import TrainingSet

_SECOND_ROUND_FRACTION = 0.3
_MAX_SECOND_ROUND_STEPS = 3000  # in a longer round, or a third, the network learns the errors of its pseudo-labels

type ShapeSamples = list[list[ShapeTrainingSample]]


@dataclass(frozen=True)
class TrainingJob:
    """The arguments of `train` that a model does not store."""

    step_count: int | None = None
    unlabeled: Sequence[ImageSource] = ()
    landmarks: LandmarkRule | None = None
    checkpoint_path: AnyPath | None = None


@dataclass(frozen=True, eq=False)
class WarmStart:
    """Trained parts to start from. A `prior` is used as it is.

    Attributes:
        update_fraction: How far the final weights lie from those of `predictor` toward the trained ones.
        first_round_samples: The second round uses all samples.
        on_first_round: Receives the predictor between the rounds.
    """

    predictor: NetworkPredictor
    prior: LevelSetPrior | None
    learning_rate_factor: float
    update_fraction: float
    first_round_samples: list[TrainingSample]
    on_first_round: Callable[[NetworkPredictor], None]

    def interpolate(self, trained: NetworkPredictor) -> NetworkPredictor:
        start, fraction = self.predictor.weights, np.float32(self.update_fraction)
        weights = {name: start[name] + fraction * (weight - start[name]) for name, weight in trained.weights.items()}
        return replace(trained, weights=weights)


def train_model(
    data: TrainingSet,
    options: TrainOptions,
    job: TrainingJob,
    progress: Progress,
    parallel_map: ParallelMap,
    warm_start: WarmStart | None = None,
) -> TrainedModel:
    """Train on `data`, by default from random weights."""
    is_aam = options.method.startswith("aam")
    if is_aam and data.plan.is_volumetric:
        raise InputError(
            "Appearance models are 2-D, and these cases are near-isotropic volumes. "
            "Use the local method, or reslice the cases into short-axis stacks."
        )

    def create_stacks(predictor: NetworkPredictor | None = None) -> ShapeSamples:
        return create_shape_samples(data.labeled_phases, data.plan, data.topology, predictor, parallel_map)

    if options.energy == "chan-vese":
        prior = learn_prior(data, stacks := create_stacks(), options, progress.create_subrange(0.1, 1), job.landmarks)
        template = _create_template(data, stacks, prior)
        return TrainedModel(data.structures, options, data.plan, data.topology, data.statistics, template, prior)

    # Level sets need no network to learn from. They come first, because they also regularize the pseudo-labels.
    level_set_options = replace(options, method="local", modes=0) if is_aam else options
    base_prior = warm_start.prior if warm_start else None
    prior = base_prior or learn_prior(data, create_stacks(), level_set_options, progress.create_subrange(0.02, 0.05))

    def assemble_model(predictor: NetworkPredictor, options: TrainOptions) -> TrainedModel:
        statistics = compute_quality_baseline(data.statistics, predictor, data.samples, data.plan)
        return TrainedModel(data.structures, options, data.plan, data.topology, statistics, predictor, prior)

    def create_samples(round_index: int, teacher: NetworkPredictor, on_scan: Progress) -> list[TrainingSample]:
        if round_index == 0:
            return warm_start.first_round_samples if warm_start else data.samples
        if warm_start:
            warm_start.on_first_round(warm_start.interpolate(teacher))
        if not job.unlabeled:
            return data.samples
        model = assemble_model(teacher, level_set_options)
        return add_pseudo_labels(data.samples, model, job.unlabeled, on_scan, parallel_map)

    initial = warm_start.predictor if warm_start else initialize_predictor(data, options)
    step_count = job.step_count or get_step_count(data.plan, options.effort, len(data.samples))
    second_round = min(round(_SECOND_ROUND_FRACTION * step_count), _MAX_SECOND_ROUND_STEPS)
    round_ends = [step_count - second_round, step_count] if job.unlabeled or warm_start else [step_count]
    config = TrainerConfig(options.seed, learning_rate_factor=warm_start.learning_rate_factor if warm_start else 1)
    checkpoint = Checkpoint(job.checkpoint_path, initial, data.samples, (options, round_ends, len(job.unlabeled)))
    subrange = progress.create_subrange(0.05, 0.95 if is_aam else 1)
    predictor = train_predictor(initial, round_ends, create_samples, config, checkpoint, subrange)
    predictor = warm_start.interpolate(predictor) if warm_start else predictor
    if is_aam:
        prior = learn_prior(data, create_stacks(predictor), options, progress.create_subrange(0.95, 1), job.landmarks)
    return assemble_model(predictor, options)


def initialize_predictor(data: TrainingSet, options: TrainOptions) -> NetworkPredictor:
    """Return the network of `options.effort`, with random weights from `options.seed`."""
    network = create_network(data.input_config, data.statistics, options.effort)
    return NetworkPredictor(network, network.initialize_weights(np.random.default_rng(options.seed)), data.input_config)


def learn_prior(
    data: TrainingSet,
    stacks: ShapeSamples,
    options: TrainOptions,
    progress: Progress = NO_PROGRESS,
    landmarks: LandmarkRule | None = None,
) -> LevelSetPrior | AppearanceModel:
    present = {index for stack in stacks for sample in stack for index in np.flatnonzero(sample.fit_input.is_present)}
    names = [structure.name for structure in data.structures]
    if missing := ", ".join(name for index, name in enumerate(names) if index not in present):
        raise InputError(
            f"{missing} covers too few voxels to have a shape at {data.plan.pixel_mm:g} mm, the resolution that suits "
            "the other structures. Remove it from the labels if it is a slip, or give it a model of its own."
        )
    if options.method.startswith("aam"):
        return learn_appearance_model(stacks, data.topology, data.structures, options, progress, landmarks)
    can_rotate = data.input_config.allow_rotation_and_flip
    return learn_level_set_prior(stacks, data.topology, names, options, can_rotate, progress)


def _create_template(data: TrainingSet, stacks: ShapeSamples, prior: Prior) -> TemplatePredictor:
    mean = prior.create_instance(next(iter(prior.mode_counts)), [])
    class_map = data.topology.compute_class_distances(mean.level_sets).argmax(axis=-1)
    areas = [int(np.sum((sample.level_sets > 0).any(axis=-1))) for stack in stacks for sample in stack]
    rotations = get_candidate_rotations(prior.ndim, data.input_config.allow_rotation_and_flip)[::2]
    pixel_size = mean.pixel_mm / data.plan.pixel_mm
    return learn_template(class_map, pixel_size, data.statistics.mean_intensities, areas, rotations)
