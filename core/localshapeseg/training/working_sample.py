"""A training sample at the resolution of inference."""

from dataclasses import replace

import numpy as np

from ..augmentation.training_sample import TrainingSample
from ..images.bounding_box import BoundingBox
from ..images.morphology import compute_signed_distance
from ..images.orientation import OrientedBox
from ..images.working_space import WorkingSpace
from ..model.plan import Plan
from ..predictors.protocol import Prediction, Predictor

_MARGIN_PIXELS = 14


class WorkingSample:
    """`image` and `class_map` are in the working space of `plan`, and `box` surrounds the labels."""

    def __init__(self, sample: TrainingSample, plan: Plan) -> None:
        self._plan, spacing = plan, plan.geometry.get_spacing(plan.pixel_mm, sample.spacing[0])
        self._space = WorkingSpace((0, 1, 2), (), np.array(sample.image.shape), sample.spacing, spacing)
        self.image = self._space.to_working(sample.image)
        self.class_map = self._space.to_working_nearest(sample.class_map)
        mask = self.class_map > 0
        box = BoundingBox.from_mask(mask, _MARGIN_PIXELS) if mask.any() else BoundingBox.from_shape(mask.shape)
        self.box = plan.geometry.extend_roi(box, len(mask))

    def predict(self, predictor: Predictor) -> Prediction:
        """Predict within `box`, in the orientation of the labels and without test-time augmentation."""
        orienter, shape = predictor.orienter, self.image.shape
        oriented_box = OrientedBox.from_class_pair(self.class_map, orienter.class_pair) if orienter else None
        roi = replace(orienter.create_roi(oriented_box, shape), box=self.box) if orienter and oriented_box else self.box
        return predictor.predict_roi(self.image, self._space.spacing[0], roi, slice(1), map)

    def compute_level_set(self, mask: np.ndarray) -> np.ndarray:
        """Return the signed distance within `box` of a mask on the sample's own voxels.

        Slices are measured on their own pixels, for subpixel boundaries. That would be too slow for a volume.
        """
        if self._plan.is_volumetric:
            return compute_signed_distance(self._space.to_working_nearest(mask)[self.box], self._plan.pixel_mm)
        native_box, spacing = self._space.to_native_box(self.box), self._space.native_spacing[1:]
        distances = np.array([compute_signed_distance(section, spacing) for section in mask[native_box]])
        return self._space.resample_native(distances, native_box, self.box)
