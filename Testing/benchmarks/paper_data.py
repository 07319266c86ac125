"""The patients, slices and probability maps that the papers' heart experiments share."""

import csv
from dataclasses import replace

import numpy as np

import localshapeseg
from localshapeseg.images.bounding_box import BoundingBox
from localshapeseg.images.intensity import normalize_intensity
from localshapeseg.images.morphology import compute_signed_distance
from localshapeseg.inference.localization import Localizer
from localshapeseg.predictors.test_time_augmentation import OrientedRoi
from localshapeseg.priors.protocol import FitInput, ShapeTrainingSample

from .data import ACDC_DIRECTORY, ACDC_LABEL_VALUES

ACDC_STEP_COUNT = 3000

_PROTOCOL_PATIENTS_PER_GROUP = 10
_MARGIN_PIXELS = 30


def split_acdc_patients():
    """Return the protocol's 50 patients (the last ten of each diagnosis), the other 29, and the 20 for validation."""
    with (ACDC_DIRECTORY / "patients.csv").open() as file:
        rows = list(csv.DictReader(file))
    groups = {}
    for row in rows:
        if row["split"] == "train":
            groups.setdefault(row["group"], []).append(row["patient"])
    protocol = [patient for group in groups.values() for patient in group[-_PROTOCOL_PATIENTS_PER_GROUP:]]
    others = [patient for group in groups.values() for patient in group[:-_PROTOCOL_PATIENTS_PER_GROUP]]
    return protocol, others, [row["patient"] for row in rows if row["split"] == "validation"]


def load_or_train_model(path, cases, step_count):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        localshapeseg.train(cases, base="none", effort="quick", steps=step_count).save(path)
    return localshapeseg.load(path)


def find_middle_slices(labels):
    """Return the indices of the middle three slices of (z, y, x) `labels` among those with every structure."""
    is_complete = np.all([(labels == value).any(axis=(1, 2)) for value in ACDC_LABEL_VALUES.values()], axis=0)
    start = max(is_complete.sum() // 2 - 1, 0)
    return np.flatnonzero(is_complete)[start : start + 3]


def localize_case(case, model):
    """Return the normalized working image of `case`, and the region of interest of the best detection."""
    space, window = model.plan.get_working_space(case.scan.grid), model.plan.intensity.get_window(case.scan)
    voxels = space.to_working(case.scan.voxels[0])
    detections = Localizer(model.predictor, model.plan, model.statistics, voxels, space.spacing).detect(
        window, None, map
    )
    return normalize_intensity(voxels, window), detections[0].roi


def create_middle_samples(case, model):
    """Return the middle slices of `case` in the working space, with the network's probabilities around the heart."""
    space = model.plan.get_working_space(case.scan.grid)
    image, roi = localize_case(case, model)
    labels = space.orient(case.labels.voxels[0])
    indices = find_middle_slices(labels)
    distances = [
        [
            compute_signed_distance(inside[label_slice], space.native_spacing[1:])
            for inside in model.topology.membership.T
        ]
        for label_slice in labels[indices]
    ]
    boxes = [BoundingBox.from_shape((len(indices), *shape[1:])) for shape in (labels.shape, image.shape)]
    level_sets = space.resample_native(np.moveaxis(distances, 1, -1), *boxes)
    box = BoundingBox.from_mask((level_sets > 0).any(axis=3), _MARGIN_PIXELS)
    box = model.plan.geometry.extend_roi(box, len(image))
    roi = replace(roi, box=box) if isinstance(roi, OrientedRoi) else box
    probabilities = model.predictor.predict_roi(image, space.spacing[0], roi, slice(4), map).probabilities
    return [
        ShapeTrainingSample(FitInput(image[box][z], probabilities[z], np.ones(3, bool), model.plan.pixel_mm), shape)
        for z, shape in zip(indices, level_sets[box], strict=True)
    ]


def plot_error_distributions(axes, errors, x_label):
    """Plot the empirical cumulative distribution of each named list in `errors`."""
    for index, (name, values) in enumerate(errors.items()):
        axes.ecdf(values, label=name, linestyle=("-", "--")[index % 2])
    axes.set(xlabel=x_label, ylabel="Fraction of fits", xlim=(0, 6))
    axes.grid(alpha=0.3)
