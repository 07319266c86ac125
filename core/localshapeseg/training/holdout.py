"""The labels that fine-tuning withholds from its first round, to compare the result with the base model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..augmentation.training_sample import TrainingSample
from ..model.plan import Plan
from ..predictors.protocol import Predictor
from .working_sample import WorkingSample

_PATIENT_STRIDE = 8  # one in this many is held out; with fewer patients, slices are held out instead
_SLICE_STRIDE = 5
_MAX_SCORED_SAMPLES = 20


@dataclass(frozen=True, eq=False)
class Holdout:
    """`masks` has a (z,) bool array for each sample: its held-out slices. `description` is empty if there are none."""

    masks: list[np.ndarray]
    description: str

    @classmethod
    def from_samples(cls, samples: Sequence[TrainingSample], patients: Sequence[str], plan: Plan) -> "Holdout":
        """Hold out whole patients if there are many, and otherwise slices of every stack."""
        masks, unique_patients = [np.zeros_like(sample.is_labeled) for sample in samples], sorted(set(patients))
        if len(unique_patients) < _PATIENT_STRIDE and not plan.is_volumetric:
            for index, (sample, mask) in enumerate(zip(samples, masks, strict=True)):
                drawn = np.flatnonzero(sample.class_map.any(axis=(1, 2)) & sample.is_labeled)
                mask[drawn[(2 * index + 1) % _SLICE_STRIDE :: _SLICE_STRIDE]] = len(drawn) > 1
            if count := int(sum(map(np.count_nonzero, masks))):
                return cls(masks, f"{count} slice{'s' * (count > 1)}")
        held_out = unique_patients[1::_PATIENT_STRIDE]
        masks = [sample.is_labeled & (patient in held_out) for sample, patient in zip(samples, patients, strict=True)]
        return cls(masks, f"{len(held_out)} patient{'s' * (len(held_out) > 1)}" if held_out else "")

    def remove_from(self, samples: Sequence[TrainingSample]) -> list[TrainingSample]:
        remaining = (replace(s, is_labeled=s.is_labeled & ~mask) for s, mask in zip(samples, self.masks, strict=True))
        return [sample for sample in remaining if sample.is_labeled.any()]

    def compute_dice(
        self, predictor: Predictor, samples: Sequence[TrainingSample], classes: Sequence[np.ndarray], plan: Plan
    ) -> float:
        """Return the mean over classes of the pooled Dice. Of each sample, only its `classes` are scored."""
        overlaps, totals = np.zeros((2, predictor.class_count))
        indices = [index for index, mask in enumerate(self.masks) if mask.any()]
        for index in indices[:: len(indices) // _MAX_SCORED_SAMPLES + 1]:
            working = WorkingSample(samples[index], plan)
            slices = slice(None) if plan.is_volumetric else self.masks[index]
            predicted = working.predict(predictor).probabilities.argmax(axis=-1)[slices]
            reference = working.class_map[working.box][slices]
            for value in classes[index]:
                overlaps[value] += 2 * np.count_nonzero((predicted == value) & (reference == value))
                totals[value] += np.count_nonzero(predicted == value) + np.count_nonzero(reference == value)
        return float(np.mean(overlaps[totals > 0] / totals[totals > 0])) if totals.any() else 0.0
