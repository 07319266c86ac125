"""What the contour checks compare: the training cases on one side, and a phase's result on the other."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..images.geometry import Geometry
from ..images.structures import Structure
from ..images.topology import LabelTopology
from ..images.working_space import WorkingSpace
from ..model.dataset_statistics import DatasetStatistics, compute_volumes_ml
from ..model.plan import Plan
from .phase_result import PhaseResult
from .postprocessing import enforce_topology
from .quality_config import THRESHOLDS


@dataclass(frozen=True, eq=False)
class QualityContext:
    """The parts of a model that the checks use, and the working space of the scan."""

    structures: tuple[Structure, ...]
    plan: Plan
    topology: LabelTopology
    statistics: DatasetStatistics
    is_probabilistic: bool
    space: WorkingSpace

    @property
    def section_count(self) -> int:
        return int(self.space.shape[: 3 - self.plan.geometry.ndim].prod())

    def to_slice_numbers(self, slice_indices: Iterable[int]) -> tuple[int, ...]:
        """Convert working slice indices to the scan's slice numbers, which count from 1."""
        indices = self.space.to_scan_index(np.array([[index, 0, 0] for index in slice_indices]).reshape(-1, 3))
        return tuple(round(index) + 1 for index in indices[:, self.space.axes[0]])


@dataclass(frozen=True, eq=False)
class CheckedPhase:
    """One phase's result, with the derived values that several checks share."""

    context: QualityContext
    result: PhaseResult

    @cached_property
    def class_map(self) -> np.ndarray:
        """The labels in the working space. What postprocessing changes lowers their expected Dice."""
        class_map = self.result.scores.argmax(axis=-1).astype(np.uint8)
        if self.context.plan.geometry is Geometry.STACK:  # a volume's scores are already repaired
            enforce_topology(class_map, self.context.topology, Geometry.STACK)
        return class_map

    @cached_property
    def uncropped_class_map(self) -> np.ndarray:
        class_map = np.zeros(self.context.space.shape, np.uint8)
        class_map[self.result.box] = self.class_map
        return class_map

    @cached_property
    def volumes_ml(self) -> np.ndarray:
        return compute_volumes_ml(self.class_map, self.context.space.spacing, len(self.context.structures))

    @cached_property
    def uncertain_slices(self) -> tuple[int, ...]:
        """The numbers of the slice with the most expected errors, and of the others that have many."""
        if self.context.section_count == 1:
            return ()
        errors, areas = self.result.compute_expected_errors(self.class_map), (self.class_map > 0).sum(axis=(1, 2))
        threshold = max(THRESHOLDS.uncertain_slice_fraction * areas.max(), 0.6 * errors.max())
        return self.context.to_slice_numbers(np.flatnonzero(errors >= min(threshold, errors.max())))
