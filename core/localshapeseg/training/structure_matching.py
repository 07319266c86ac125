"""Matching the user's structures to the classes of a base model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..images.structures import Structure, normalize_name
from ..predictors.network_predictor import NetworkPredictor

_NEW_CLASS_LOGIT_OFFSET = -3.0  # from the background's, so that a new class starts out predicted nowhere


def match_structures(base: Sequence[Structure], labeled: Sequence[Structure]) -> tuple[Structure, ...]:
    """Return the structures of the fine-tuned model: one for each of `base`, in order, and then the further ones.

    Structures match by role or name, and unnamed ones by value. One of `base` without a match gets the value 0: it is
    still predicted, since orientation and shapes depend on it, but is not written.
    """

    def is_match(known: Structure, structure: Structure) -> bool:
        if structure.name == Structure.from_value(structure.value).name and not structure.role:
            return structure.value == known.value
        return normalize_name(structure.role or structure.name) == normalize_name(known.role or known.name)

    matched, remaining = [], list(labeled)
    for known in base:
        index = next((index for index, structure in enumerate(remaining) if is_match(known, structure)), None)
        matched.append(replace(known, value=0) if index is None else remaining.pop(index))
    return (*matched, *remaining)


def add_classes(predictor: NetworkPredictor, count: int) -> NetworkPredictor:
    """Return `predictor` with `count` more class outputs, after its own and before the end distance."""
    network, weights = predictor.network, dict(predictor.weights)
    for name, offset in (("head", 0.0), ("head.bias", _NEW_CLASS_LOGIT_OFFSET)):
        outputs = weights[name].reshape(*weights[name].shape[:-1], -1, network.output_count)
        outputs = np.insert(outputs, [network.class_count] * count, outputs[..., :1] + np.float32(offset), axis=-1)
        weights[name] = outputs.reshape(*outputs.shape[:-2], -1)
    return replace(predictor, network=replace(network, class_count=network.class_count + count), weights=weights)
