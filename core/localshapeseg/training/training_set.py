"""The preprocessed training cases, and what follows from them directly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..augmentation.training_sample import TrainingSample
from ..errors import InputError
from ..images.intensity import is_ct
from ..images.structures import Structure
from ..images.topology import LabelTopology, learn_topology
from ..images.volumes import Case
from ..model.dataset_statistics import DatasetStatistics, compute_dataset_statistics
from ..model.plan import Plan
from ..nn.input_config import InputConfig
from ..progress import NO_PROGRESS, Progress
from .planning import create_input_config, create_plan
from .preprocessing import LabeledPhase, extract_labeled_phases
from .shape_samples import get_labeled_sections


@dataclass(frozen=True, eq=False)
class TrainingSet:
    labeled_phases: list[LabeledPhase]
    structures: tuple[Structure, ...]
    plan: Plan
    input_config: InputConfig
    topology: LabelTopology
    statistics: DatasetStatistics

    @property
    def samples(self) -> list[TrainingSample]:
        return [phase.sample for phase in self.labeled_phases]

    @classmethod
    def from_phases(
        cls,
        phases: list[LabeledPhase],
        structures: tuple[Structure, ...],
        plan: Plan,
        config: InputConfig | None = None,
    ) -> "TrainingSet":
        samples = [phase.sample for phase in phases]
        sizes = sum(np.bincount(sample.class_map.ravel(), minlength=len(structures) + 1)[1:] for sample in samples)
        if names := ", ".join(structures[index].name for index in np.flatnonzero(sizes == 0)):
            raise InputError(f"No case has a label for {names}. Check the names and their values.")
        topology = learn_topology(get_labeled_sections(phases, plan), len(structures))
        statistics = compute_dataset_statistics(samples, topology, plan.geometry)
        return cls(phases, structures, plan, config or create_input_config(samples, plan), topology, statistics)


def prepare_training_set(
    cases: Sequence[Case], progress: Progress = NO_PROGRESS, plan: Plan | None = None
) -> TrainingSet:
    """Read and preprocess `cases` by `plan`, which by default is derived from them."""
    plan = plan or create_plan(cases)
    return TrainingSet.from_phases(read_labeled_phases(cases, plan, progress), cases[0].labels.structures, plan)


def read_labeled_phases(cases: Sequence[Case], plan: Plan, progress: Progress) -> list[LabeledPhase]:
    phases, mismatched_names = [], []
    for index, case in enumerate(cases):
        progress(index / len(cases), "Reading the cases")
        phases += extract_labeled_phases(case, plan)
        mismatched_names += [case.scan.name] * (is_ct(case.scan) != bool(plan.intensity.window))
    if names := ", ".join(mismatched_names):
        mismatch = "are no CT, unlike the model" if plan.intensity.window else "are CT, unlike the model"
        raise InputError(f"One model cannot learn from both CT and MR. These cases {mismatch}: {names}.")
    return phases
