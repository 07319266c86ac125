"""Training samples from a model's own labels on unlabeled scans."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..augmentation.training_sample import TrainingSample
from ..images.volumes import Case
from ..inference.phase_result import PhaseResult
from ..inference.segmentation import segment_scan
from ..io import ImageSource, read_scan
from ..model.trained_model import TrainedModel
from ..parallel import ParallelMap
from ..progress import NO_PROGRESS, Progress
from ..status import Status
from .preprocessing import extract_labeled_phases

_MAX_ERROR_FRACTION = 0.12  # expected errors in a slice, per pixel of its structures
_PHASES_PER_CINE = 4
_MIN_LABELED_FRACTION = 0.25  # of the patches


def add_pseudo_labels(
    samples: Sequence[TrainingSample],
    model: TrainedModel,
    sources: Sequence[ImageSource],
    progress: Progress,
    parallel_map: ParallelMap,
) -> list[TrainingSample]:
    """Return `samples`, weighted so that they are not outnumbered, and then the pseudo-labeled `sources`."""
    extra = []
    for source in sources:
        progress(0, "Labelling the unlabelled scans")
        extra += create_pseudo_labels(model, source, parallel_map)
    weight = max(1.0, _MIN_LABELED_FRACTION / (1 - _MIN_LABELED_FRACTION) * len(extra) / len(samples))
    return [replace(sample, weight=weight) for sample in samples] + extra


def create_pseudo_labels(model: TrainedModel, source: ImageSource, parallel_map: ParallelMap) -> list[TrainingSample]:
    """Segment a few phases of `source`, and return those that pass quality control."""
    scan, samples = read_scan(source), []
    for phase in np.unique(np.linspace(0, len(scan.voxels), _PHASES_PER_CINE, endpoint=False).astype(int)):
        volume = replace(scan, voxels=scan.voxels[phase : phase + 1], times_ms=None, dicom_frames=None)
        result = segment_scan(model.assign_class_values(), volume, None, NO_PROGRESS, parallel_map)
        if result.assessment.status is Status.OK:
            sample = extract_labeled_phases(Case(volume, result.labels), model.plan)[0].sample
            is_labeled = sample.is_labeled & (model.plan.is_volumetric or _find_confident_slices(result.phases[0]))
            samples += [replace(sample, is_labeled=is_labeled)] * bool(is_labeled.any())
    return samples


def _find_confident_slices(phase: PhaseResult) -> np.ndarray:
    """Training on an uncertain slice, such as the basal one, would make the network overconfident in it."""
    areas = (1 - phase.probabilities[..., 0]).sum(axis=(1, 2))
    errors = phase.compute_expected_errors(phase.scores.argmax(axis=-1))
    return errors < _MAX_ERROR_FRACTION * (areas + 0.1 * areas.max())
