"""Completing partial labels with a model's predictions, so that what was not drawn is not learned as background."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..augmentation.training_sample import TrainingSample
from ..images.grid import Grid
from ..images.topology import LabelTopology
from ..images.volumes import Scan
from ..inference.postprocessing import enforce_section_topology
from ..inference.segmentation import segment_scan
from ..model.trained_model import TrainedModel
from ..nn.end_distance import compute_end_distances_mm
from ..progress import NO_PROGRESS


def predict_class_map(model: TrainedModel, sample: TrainingSample) -> np.ndarray:
    """Segment the image of `sample` near its labels, and return the class indices on its voxels."""
    grid, window = Grid.from_spacing(sample.image.shape, sample.spacing), model.plan.intensity.window
    voxels = window[0] + sample.image * np.float32(window[1] - window[0]) if window else sample.image
    scan, near = Scan(voxels[None], grid), grid.to_patient(np.argwhere(sample.class_map).mean(axis=0))
    return segment_scan(model.assign_class_values(), scan, near, NO_PROGRESS, map).labels.voxels[0]


def complete_labels(sample: TrainingSample, model: TrainedModel) -> TrainingSample:
    """Add what `model` always has and `sample` lacks: whole structures, and the wall around a labeled cavity.

    The classes of `sample` are those of `model`, followed by any further ones. Labeled voxels never change.
    """
    topology, get_sections, count = model.topology, model.plan.geometry.get_sections, len(model.structures)
    sections = get_sections(sample.class_map)
    is_drawn = np.array([np.isin(np.arange(1, count + 1), section) for section in sections])
    is_missing = np.tile(model.statistics.is_always_labeled & ~is_drawn.any(axis=0), (len(sections), 1))
    for cavity in np.flatnonzero(np.array(topology.is_fully_enclosed) & is_drawn.any(axis=0)):
        wall = topology.parents[cavity]
        is_missing[:, wall] = is_drawn[:, cavity] & ~is_drawn[:, wall]
    if not is_missing.any():
        return sample
    class_map, predicted = sample.class_map.copy(), get_sections(predict_class_map(model, sample))
    for arguments in zip(get_sections(class_map), predicted, is_missing, strict=True):
        _complete_section(*arguments, topology)
    has_ends = sample.end_distances_mm is not None
    distances_mm = compute_end_distances_mm(class_map > 0, sample.spacing[0]) if has_ends else None
    return replace(sample, class_map=class_map, end_distances_mm=distances_mm)


def _complete_section(
    class_map: np.ndarray, predicted: np.ndarray, is_missing: np.ndarray, topology: LabelTopology
) -> None:
    completed = np.where(class_map > len(is_missing), 0, class_map)
    for structure in sorted(np.flatnonzero(is_missing).tolist(), key=lambda index: -len(topology.get_ancestors(index))):
        wall = topology.parents[structure]
        if topology.is_fully_enclosed[structure] and not is_missing[wall]:
            mask = ndimage.binary_fill_holes(class_map == wall + 1)
        else:
            mask = topology.membership[:, structure][predicted]
        completed[mask & (completed == 0)] = structure + 1
    enforce_section_topology(completed, topology)
    np.copyto(class_map, completed, where=(class_map == 0) & np.append(False, is_missing)[completed])
