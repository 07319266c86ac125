"""How the trained network performs on its training cases: the baseline of quality control."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..augmentation.training_sample import TrainingSample
from ..images.bounding_box import BoundingBox
from ..model.dataset_statistics import DatasetStatistics, compute_expected_dice
from ..model.plan import Plan
from ..nn.end_distance import compute_truncation_fractions
from ..predictors.protocol import Predictor
from .working_sample import WorkingSample

_CASE_COUNT = 6


def compute_quality_baseline(
    statistics: DatasetStatistics, predictor: Predictor, samples: Sequence[TrainingSample], plan: Plan
) -> DatasetStatistics:
    """Return `statistics` with `expected_dice` and `truncation_fraction` measured on a few of `samples`."""
    dices, fractions, length_mm = [], [], statistics.extent.length_mm
    for sample in samples[:: len(samples) // _CASE_COUNT + 1]:
        sample = sample if plan.is_volumetric else _crop_to_labeled_range(sample)
        prediction = WorkingSample(sample, plan).predict(predictor)
        probabilities = prediction.probabilities[slice(None) if sample.is_labeled.all() else sample.is_labeled]
        dices.append(compute_expected_dice(probabilities, probabilities.argmax(axis=-1)))
        if sample.end_distances_mm is not None and (distances_mm := prediction.end_distances_mm) is not None:
            fractions += compute_truncation_fractions(distances_mm, sample.spacing[0], length_mm).tolist()
    return replace(statistics, expected_dice=float(np.mean(dices)), truncation_fraction=max(fractions, default=None))


def _crop_to_labeled_range(sample: TrainingSample) -> TrainingSample:
    """Without empty end slices, a complete stack is hardest to distinguish from a truncated one."""
    slices = BoundingBox.from_mask(sample.class_map > 0)[0]
    distances_mm = None if sample.end_distances_mm is None else sample.end_distances_mm[slices]
    arrays = sample.image[slices], sample.class_map[slices], sample.spacing, sample.is_labeled[slices]
    return TrainingSample(*arrays, end_distances_mm=distances_mm)
