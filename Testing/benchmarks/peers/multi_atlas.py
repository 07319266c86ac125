"""A trained model against multi-atlas segmentation with SimpleITK, on volumes.

DATASET holds train/ and validation/, each with images/ and labels/. MODEL must be trained on train/, or on its first
cases, which are the atlases. Each atlas is registered to the scan, by an affine transform and then by demons, and its
vote is weighted by local similarity. Times run from the scan in memory to labels on its grid, and exclude
preprocessing the atlases. With --tune, the peer's configurations are compared on further training cases instead.
"""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import localshapeseg
from localshapeseg.images.intensity import is_ct
from localshapeseg.images.itk import to_itk
from support.scans import compute_mean_dice

from ..data import find_split_cases
from ..tables import print_header, print_row
from ..timing import Stopwatch, limit_cores
from .common import create_peer_parser

_SHRINK_FACTORS = (4, 2, 1)
_MIN_AXIS_LENGTH = 12
_CT_WINDOW_HU = (60, 500)  # maps lung, fat and muscle to 0, since they would misdirect the registration


@dataclass(frozen=True)
class MultiAtlasConfig:
    """Registration and fusion parameters.

    Attributes:
        max_voxel_count: Larger images are downsampled to this size for registration.
        iteration_count: Demons iterations at the finest level. Each coarser level takes three times as many.
        smoothing_sigma: Of the displacement field, in voxels.
        weight_exponent: A vote's weight is (local squared difference) ** -weight_exponent; 0 gives a majority vote.
    """

    max_voxel_count: int = 400_000
    iteration_count: int = 4
    smoothing_sigma: float = 1.0
    weight_exponent: float = 2.0


TUNED_CONFIG = MultiAtlasConfig()
TUNING_OVERRIDES = ({"weight_exponent": 0}, {"smoothing_sigma": 1.5}, {"iteration_count": 10})


class MultiAtlasSegmenter:
    def __init__(self, cases, config):
        self._config, self._is_ct = config, is_ct(cases[0].scan)
        self._label_values = [0, *(structure.value for structure in cases[0].labels.structures)]
        self._atlases = [(self._preprocess_image(to_itk(case.scan)), to_itk(case.labels)) for case in cases]

    def segment_scan(self, scan):
        """Return (z, y, x) label values on the grid of `scan`."""
        native = to_itk(scan)
        fixed = self._preprocess_image(native)
        votes = dict.fromkeys(self._label_values, fixed * 0)
        for moving, labels in self._atlases:
            warped_labels, weight = self._register_atlas(fixed, moving, labels)
            votes = {value: vote + sitk.Mask(weight, warped_labels == value) for value, vote in votes.items()}
        total_vote = sitk.NaryAdd(list(votes.values()))
        label_map, max_probability = np.zeros(scan.grid.shape, np.uint8), np.zeros(scan.grid.shape, np.float32)
        for value, vote in votes.items():
            probability = sitk.GetArrayFromImage(_warp_image(sitk.Divide(vote, total_vote), native, sitk.Transform()))
            label_map[probability > max_probability] = value
            np.maximum(max_probability, probability, out=max_probability)
        return label_map

    def _preprocess_image(self, image):
        image = sitk.Cast(image, sitk.sitkFloat32)
        window = _CT_WINDOW_HU if self._is_ct else np.percentile(sitk.GetArrayViewFromImage(image), [1, 99]).tolist()
        shrink_factor = max((image.GetNumberOfPixels() / self._config.max_voxel_count) ** (1 / 3), 1)
        return _downsample_image(sitk.IntensityWindowing(image, *window, 0, 1), shrink_factor)

    def _register_atlas(self, fixed, moving, labels):
        """Return `labels` on the grid of `fixed`, and the weight of their vote at each voxel."""
        moving = moving if self._is_ct else sitk.HistogramMatching(moving, fixed)
        affine = _register_affine(fixed, moving)
        moving = _warp_image(moving, fixed, affine)
        if self._is_ct:
            moving = _match_contrast(moving, fixed, sitk.Resample(labels, fixed, affine, sitk.sitkNearestNeighbor))
        deformation = self._register_demons(fixed, moving)
        squared_error = (_warp_image(moving, fixed, deformation) - fixed) ** 2
        local_error = sitk.SmoothingRecursiveGaussian(squared_error, 2 * fixed.GetSpacing()[0])
        weight = (sitk.Abs(local_error) + 1e-3) ** -self._config.weight_exponent
        transform = sitk.CompositeTransform([affine, deformation])
        return sitk.Resample(labels, fixed, transform, sitk.sitkNearestNeighbor), weight

    def _register_demons(self, fixed, moving):
        demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
        demons.SetStandardDeviations(self._config.smoothing_sigma)
        field = sitk.TransformToDisplacementField(sitk.Transform(), size=[1, 1, 1])
        for factor in _get_shrink_factors(fixed):
            fixed_level, moving_level = _downsample_image(fixed, factor), _downsample_image(moving, factor)
            demons.SetNumberOfIterations(round(self._config.iteration_count * 3 ** np.log2(factor)))
            field = demons.Execute(fixed_level, moving_level, _warp_image(field, fixed_level, sitk.Transform()))
        return sitk.DisplacementFieldTransform(field)


def _register_affine(fixed, moving):
    centering = sitk.CenteredTransformInitializerFilter.GEOMETRY
    method, factors = sitk.ImageRegistrationMethod(), _get_shrink_factors(fixed)[:2]
    method.SetInitialTransform(sitk.CenteredTransformInitializer(fixed, moving, sitk.AffineTransform(3), centering))
    method.SetMetricAsCorrelation()
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentagePerLevel([min(3000 * f**3 / fixed.GetNumberOfPixels(), 1) for f in factors], 1)
    method.SetOptimizerAsRegularStepGradientDescent(2 * fixed.GetSpacing()[0], 0.02, 60, gradientMagnitudeTolerance=0)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel(factors)
    method.SetSmoothingSigmasPerLevel([factor / 2 for factor in factors])
    method.SmoothingSigmasAreSpecifiedInPhysicalUnitsOff()
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    return method.Execute(fixed, moving)


def _match_contrast(moving, fixed, labels):
    """Scale each structure's intensity in `moving` to that in `fixed`.

    Demons assumes equal intensities, but the contrast agent's concentration in each chamber differs between patients.
    """
    label_map, moving_voxels, fixed_voxels = map(sitk.GetArrayFromImage, (labels, moving, fixed))
    for value in np.unique(label_map)[1:]:
        mask = label_map == value
        gain = (np.percentile(fixed_voxels[mask], 60) + 0.02) / (np.percentile(moving_voxels[mask], 60) + 0.02)
        moving_voxels[mask] *= gain
    matched = sitk.GetImageFromArray(moving_voxels)
    matched.CopyInformation(fixed)
    return matched


def _get_shrink_factors(image):
    return [factor for factor in _SHRINK_FACTORS if min(image.GetSize()) / factor >= _MIN_AXIS_LENGTH]


def _downsample_image(image, factor):
    if factor == 1:
        return image
    spacing = np.multiply(image.GetSpacing(), factor)
    size = np.ceil(np.divide(image.GetSize(), factor)).astype(int).tolist()
    smoothed = sitk.SmoothingRecursiveGaussian(image, 0.4 * spacing)
    grid = (image.GetOrigin(), spacing, image.GetDirection())
    return sitk.Resample(smoothed, size, sitk.Transform(), sitk.sitkLinear, *grid, 0, smoothed.GetPixelID(), True)


def _warp_image(image, reference_image, transform):
    return sitk.Resample(image, reference_image, transform, useNearestNeighborExtrapolator=True)


def report_method(name, segment_scan, cases):
    stopwatch, dice_scores = Stopwatch(), []
    for case in cases:
        with stopwatch.measure_time():
            label_map = segment_scan(case.scan)
        dice_scores.append(compute_mean_dice(label_map, case.labels.voxels[0]))
    cpu_s, wall_s = stopwatch.cpu_s / len(cases), stopwatch.wall_s / len(cases)
    print_row(name, f"{cpu_s:.2f}", f"{wall_s:.2f}", f"{np.mean(dice_scores):.3f}")


def main():
    parser = create_peer_parser(__doc__)
    parser.add_argument("model_path", type=Path, metavar="MODEL")
    parser.add_argument("dataset_directory", type=Path, metavar="DATASET")
    parser.add_argument("--count", dest="case_count", type=int, default=4, help="cases to segment (default: 4)")
    parser.add_argument("--tune", type=int, metavar="ATLAS_COUNT", help="compare configurations with this many atlases")
    options = parser.parse_args()
    limit_cores(options.core_count)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(options.core_count)
    model = localshapeseg.load(options.model_path)
    training, validation = (find_split_cases(options.dataset_directory / split) for split in ("train", "validation"))
    atlases = list(islice(training, options.tune or model.statistics.scan_count))
    test_cases = list(islice(islice(training, options.tune, None) if options.tune else validation, options.case_count))

    title = f"{len(atlases)} training cases, {len(test_cases)} scored"
    print_header(title, "CPU s per volume", "Wall s per volume", "Dice")
    for overrides in ({}, *TUNING_OVERRIDES) if options.tune else ({},):
        segmenter = MultiAtlasSegmenter(atlases, replace(TUNED_CONFIG, **overrides))
        report_method(f"Multi-atlas {overrides or ''}".strip(), segmenter.segment_scan, test_cases)
    if not options.tune:
        report_method("LocalShapeSeg", lambda scan: model.segment(scan).labels.voxels[0], test_cases)


if __name__ == "__main__":
    main()
