"""From labeled phases to the level sets that the priors learn from."""

from collections.abc import Sequence

import numpy as np

from ..images.topology import LabelTopology
from ..model.plan import Plan
from ..parallel import ParallelMap
from ..predictors.protocol import Predictor
from ..priors.protocol import FitInput, ShapeTrainingSample
from .preprocessing import LabeledPhase
from .working_sample import WorkingSample

_MIN_AREA_PIXELS = 6
_MAX_SECTION_COUNT = {2: 600, 3: 48}


def get_labeled_sections(phases: Sequence[LabeledPhase], plan: Plan) -> list[np.ndarray]:
    sections = (section for phase in phases for section in plan.geometry.get_sections(phase.sample.class_map))
    return [section for section in sections if section.any()]


def create_shape_samples(
    phases: Sequence[LabeledPhase],
    plan: Plan,
    topology: LabelTopology,
    predictor: Predictor | None,
    parallel_map: ParallelMap,
) -> list[list[ShapeTrainingSample]]:
    """Return each phase's labeled sections. Without `predictor`, the probabilities are the one-hot labels.

    The modes converge within a few hundred sections, so a large set is subsampled.
    """

    def create_samples(phase: LabeledPhase) -> list[ShapeTrainingSample]:
        working, get_sections = WorkingSample(phase.sample, plan), plan.geometry.get_sections
        if predictor:
            probabilities = working.predict(predictor).probabilities
        else:
            probabilities = np.eye(len(topology.membership), dtype=np.float32)[working.class_map[working.box]]
        level_sets = [working.compute_level_set(inside[phase.sample.class_map]) for inside in topology.membership.T]
        masks = {name: get_sections(working.compute_level_set(mask)) for name, mask in phase.masks.items()}
        arrays, samples = (working.image[working.box], probabilities, np.stack(level_sets, -1)), []
        for index, (image, section, shape) in enumerate(zip(*map(get_sections, arrays), strict=True)):
            is_present = (shape > 0).reshape(-1, shape.shape[-1]).sum(axis=0) >= _MIN_AREA_PIXELS
            if is_present.any():
                drawn = {name: mask[index] for name, mask in masks.items() if mask[index].max() > 0}
                samples.append(ShapeTrainingSample(FitInput(image, section, is_present, plan.pixel_mm), shape, drawn))
        return samples

    count = len(phases) * _MAX_SECTION_COUNT[plan.geometry.ndim] // len(get_labeled_sections(phases, plan))
    indices = set(np.linspace(0, len(phases) - 1, np.clip(count, 1, len(phases))).astype(int))
    classes = {value for index in indices for value in np.unique(phases[index].sample.class_map)}
    selected = [
        phase
        for index, phase in enumerate(phases)
        if index in indices or phase.masks or not classes.issuperset(np.unique(phase.sample.class_map))
    ]
    return [samples for samples in parallel_map(create_samples, selected) if samples]
