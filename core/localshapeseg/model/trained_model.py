"""All that training learns, as data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from ..images.structures import Structure
from ..images.topology import LabelTopology
from ..io.serialization import compute_record_digest
from ..options import TrainOptions
from ..predictors.network_predictor import NetworkPredictor
from ..predictors.template_predictor import TemplatePredictor
from ..priors.aam import AppearanceModel
from ..priors.levelset.shape_prior import LevelSetPrior
from .base_record import BaseRecord
from .dataset_statistics import DatasetStatistics
from .plan import Plan
from .schema import MODEL_FORMAT


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    """Means, modes and network weights: no patient's name, path or scan.

    Attributes:
        structures: In class order. One with the value 0 is predicted, but written as background.
        name: Set for a built-in model.
        base: Set for a fine-tuned model.
    """

    structures: tuple[Structure, ...]
    options: TrainOptions
    plan: Plan
    topology: LabelTopology
    statistics: DatasetStatistics
    predictor: NetworkPredictor | TemplatePredictor
    prior: LevelSetPrior | AppearanceModel
    name: str | None = None
    base: BaseRecord | None = None

    def __post_init__(self) -> None:
        counts = {len(self.structures), len(self.topology.parents), len(self.statistics.is_always_labeled)}
        counts |= {self.predictor.class_count - 1, self.prior.structure_count}
        ndims = {self.plan.geometry.ndim, self.predictor.ndim, self.prior.ndim}
        if len(counts) > 1 or len(ndims) > 1:
            raise ValueError(f"the components disagree on the structure count {counts} or on ndim {ndims}")
        values = [structure.value for structure in self.output_structures]
        if len(set(values)) < len(values):
            raise ValueError(f"the nonzero label values must be distinct, got {values}")
        if self.predictor.is_probabilistic != (self.options.energy == "learned"):
            raise ValueError(f"the predictor does not match energy={self.options.energy!r}")

    @property
    def output_structures(self) -> tuple[Structure, ...]:
        """The structures of a result, by ascending value."""
        return tuple(sorted((s for s in self.structures if s.value), key=lambda structure: structure.value))

    def assign_class_values(self) -> Self:
        """Return this model with the class index of each structure as its label value."""
        return replace(self, structures=tuple(replace(s, value=i + 1) for i, s in enumerate(self.structures)))

    @cached_property
    def identity(self) -> str:
        """A short hash of the model's content."""
        return compute_record_digest(self, MODEL_FORMAT)[:12]
