"""Class probabilities from the trained network."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ..images.interpolation import resample
from ..nn.input_config import InputConfig, standardize_input
from ..nn.loss import compute_softmax
from ..nn.unet import UNet
from ..parallel import ParallelMap
from .protocol import Prediction
from .test_time_augmentation import TTA_COUNT, OrientedRoi, Orienter, Roi

_MAX_BATCH_PIXELS = 60_000
_SLAB_SLICES, _SLAB_OVERLAP = 96, 16
_FULL_IMAGE_TTA_COUNT = 2
_TTA_FLIP_AXES = ((), (1, 2), (1,), (2,))
_TTA_SHIFTS = (0, 3, 6, 1)  # pixels; these replace the flips where flipping is not allowed
_OUTSIDE_BACKGROUND_LOGIT = 20.0


@dataclass(frozen=True, eq=False)
class NetworkPredictor:
    """A `Predictor` that runs a U-Net with test-time augmentation."""

    network: UNet
    weights: dict[str, np.ndarray]
    input_config: InputConfig

    is_probabilistic = True

    def __post_init__(self) -> None:
        config, network = self.input_config, self.network
        if {name: weight.shape for name, weight in self.weights.items()} != network.weight_shapes:
            raise ValueError(f"the shapes of weights do not match {network}")
        if (len(config.patch_size), 3 if config.neighbor_distance_mm else 1) != (network.ndim, network.input_count):
            raise ValueError(f"{config} does not match {network}")
        if config.orientation_class_pair and network.ndim != 2:
            raise ValueError(f"orientation_class_pair requires ndim 2, got {network.ndim}")
        if not np.isfinite(config.neighbor_distance_mm + sum(weight.sum() for weight in self.weights.values())):
            raise ValueError("weights and neighbor_distance_mm must be finite")

    @property
    def ndim(self) -> int:
        return self.network.ndim

    @property
    def class_count(self) -> int:
        return self.network.class_count

    @property
    def orienter(self) -> Orienter | None:
        pair = self.input_config.orientation_class_pair
        return Orienter(pair, self.input_config.patch_size, self.network.stride) if pair else None

    def predict_full_image(
        self, image: np.ndarray, slice_mm: float, slice_indices: Sequence[int], parallel_map: ParallelMap
    ) -> np.ndarray:
        if (zoom := self.input_config.localization_zoom) > 1:
            coarse = resample(image, [None, *(np.arange(0, size, zoom) for size in image.shape[1:])])
            outputs = self._average_flips(coarse, slice_mm, slice_indices, range(_FULL_IMAGE_TTA_COUNT), parallel_map)
            positions = [np.arange(size) / zoom for size in image.shape[1:]]
            return resample(self._to_probabilities(outputs), [None, *positions])
        if self.ndim == 2:
            batches = _split_batches(self._stack_inputs(image, slice_mm, slice_indices, 0))
            return self._to_probabilities(np.concatenate(list(parallel_map(self._run_network, batches))))

        def predict_slab(start: int) -> np.ndarray:
            first = max(start - _SLAB_OVERLAP, 0)
            outputs = self._run_network(image[None, first : start + _SLAB_SLICES + _SLAB_OVERLAP, ..., None])[0]
            return self._to_probabilities(outputs[start - first :][:_SLAB_SLICES])

        return np.concatenate(list(parallel_map(predict_slab, range(0, len(image), _SLAB_SLICES))))

    def predict_roi(
        self, image: np.ndarray, slice_mm: float, roi: Roi, tta_indices: slice, parallel_map: ParallelMap
    ) -> Prediction:
        if isinstance(roi, OrientedRoi):
            outputs = self._average_patches(image, slice_mm, roi, range(TTA_COUNT)[tta_indices], parallel_map)
        else:
            crop, flips = image[roi], range(len(_TTA_FLIP_AXES))[tta_indices]
            outputs = self._average_flips(crop, slice_mm, range(len(crop)), flips, parallel_map)
            outputs = outputs.reshape(*crop.shape, -1)
        probabilities = self._to_probabilities(outputs)
        if not (unit_mm := self.network.end_distance_unit_mm):
            return Prediction(probabilities)
        foreground = 1 - probabilities[..., 0]
        totals_mm = (outputs[..., -1] * unit_mm * foreground).sum(axis=(1, 2))
        return Prediction(probabilities, totals_mm / (foreground.sum(axis=(1, 2)) + 1))

    def _average_flips(
        self, image: np.ndarray, slice_mm: float, slices: Sequence[int], tta_indices: range, parallel_map: ParallelMap
    ) -> np.ndarray:
        def predict_flip(tta_index: int) -> np.ndarray:
            can_flip = self.input_config.allow_rotation_and_flip
            axes, shift = (_TTA_FLIP_AXES[tta_index], 0) if can_flip else ((), _TTA_SHIFTS[tta_index])
            inputs = np.flip(self._stack_inputs(image, slice_mm, slices, tta_index), axes)
            return np.flip(self._run_network(inputs, shift), axes)

        total = reduce(operator.iadd, parallel_map(predict_flip, tta_indices))  # in place: a volume's outputs are large
        return np.divide(total, len(tta_indices), out=total)

    def _average_patches(
        self, image: np.ndarray, slice_mm: float, roi: OrientedRoi, tta_indices: range, parallel_map: ParallelMap
    ) -> np.ndarray:
        def predict_patch(tta_index: int) -> np.ndarray:
            slices = roi.slice_indices or range(len(image))
            inputs = self._stack_inputs(roi.extract_patch(image, tta_index), slice_mm, slices, tta_index)
            return roi.resample_to_image(self._run_network(inputs), tta_index)

        weights = roi.compute_blend_weights(tta_indices)[..., None].repeat(self.network.output_count, axis=-1)
        outputs = reduce(np.add, map(np.multiply, weights, parallel_map(predict_patch, tta_indices)))
        outputs[..., 0] += _OUTSIDE_BACKGROUND_LOGIT * roi.outside_mask
        return outputs

    def _to_probabilities(self, outputs: np.ndarray) -> np.ndarray:
        return np.stack(list(compute_softmax(outputs[..., : self.class_count])), axis=-1)

    def _stack_inputs(self, image: np.ndarray, slice_mm: float, slices: Sequence[int], tta_index: int) -> np.ndarray:
        """Return a volume, or `slices` with their neighbors as channels. An odd `tta_index` swaps the neighbors."""
        if self.ndim == 3:
            return image[None, ..., None]
        step = self.input_config.get_neighbor_step(slice_mm) * (-1) ** tta_index
        offsets = (0, step, -step) if self.input_config.neighbor_distance_mm else (0,)
        return np.stack([image.take(np.add(slices, offset), axis=0, mode="clip") for offset in offsets], axis=-1)

    def _run_network(self, inputs: np.ndarray, shift: int = 0) -> np.ndarray:
        spatial_shape = inputs.shape[1:-1]
        padding = [(shift, -(size + shift) % self.network.stride) for size in spatial_shape]
        padded = np.pad(standardize_input(inputs), [(0, 0), *padding, (0, 0)], mode="edge")
        batches = [self.network(self.weights, batch)[0] for batch in _split_batches(padded)]
        outputs = np.concatenate(batches) if len(batches) > 1 else batches[0]
        return outputs[:, *(slice(shift, shift + size) for size in spatial_shape)]


def _split_batches(inputs: np.ndarray) -> list[np.ndarray]:
    batch_size = max(1, _MAX_BATCH_PIXELS // inputs[0, ..., 0].size)
    return [inputs[start : start + batch_size] for start in range(0, len(inputs), batch_size)]
