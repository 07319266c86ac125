"""Our shape fit against ITK's GeodesicActiveContourShapePriorLevelSetImageFilter, on ACDC slices.

MODEL must be trained on draw a. Both methods get its network's probabilities, learn from the same five patients'
shapes, and are initialized with the mean shape, posed by each region's moments. ITK fits one structure at a time, so it
gets eigenshapes for each. Only ITK's filter is timed; our time includes initialization and fusion with the
probabilities. With --tune, ITK's settings are compared on other training patients instead.
"""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import itk
import numpy as np
from scipy import ndimage

import localshapeseg
from localshapeseg.images.interpolation import get_grid_indices
from localshapeseg.images.morphology import compute_signed_distance
from localshapeseg.inference.fusion import compute_class_scores
from localshapeseg.priors.levelset.initialization import Moments
from localshapeseg.training.preprocessing import extract_labeled_phases
from localshapeseg.training.shape_samples import create_shape_samples
from support.scans import compute_mean_dice

from ..data import load_acdc_draw, load_acdc_validation
from ..tables import print_header, print_row
from ..timing import Stopwatch, limit_cores
from .common import create_peer_parser

_MARGIN_PIXELS = 10
Image = itk.Image[itk.F, 2]


@dataclass(frozen=True)
class Settings:
    """The parameters of ITK's filter. The defaults are the result of --tune.

    Attributes:
        use_signed_speed: Propagate the contour by the probabilities, instead of advecting it to their edges.
        trial_count: Iterations of the evolutionary shape and pose optimizer, per iteration of the level set.
    """

    use_signed_speed: bool = True
    shape_weight: float = 0.05
    curvature_weight: float = 0.1
    mode_count: int = 8
    iteration_count: int = 100
    trial_count: int = 3


FAST_OVERRIDES = {"iteration_count": 30, "trial_count": 1}
TUNING_OVERRIDES = (
    {"use_signed_speed": False},
    {"shape_weight": 0.2},
    {"shape_weight": 0.01, "curvature_weight": 0.5},
    {"iteration_count": 200},
    {"trial_count": 15},
)


class StructureGrid:
    """A grid in atlas coordinates around one structure of the mean shape, at the model's pixel size."""

    def __init__(self, model, structure):
        self._template, self._structure, self._pixel_mm = model.prior.template, structure, model.plan.pixel_mm
        points = model.prior.atlas.points[model.prior.mean[:, structure] > 0]
        self._origin = points.min(axis=0) - _MARGIN_PIXELS * self._pixel_mm
        self.shape = tuple(np.ceil(np.ptp(points, axis=0) / self._pixel_mm).astype(int) + 2 * _MARGIN_PIXELS)

    def estimate_pose(self, moments, rotation):
        return self._template.moments.estimate_pose(moments, np.arange(len(moments.sizes)) == self._structure, rotation)

    def resample_from_image(self, values, pose):
        pixels = pose(get_grid_indices(self.shape) * self._pixel_mm + self._origin)
        return ndimage.map_coordinates(values, pixels.T, order=1, mode="nearest").reshape(self.shape)

    def resample_to_image(self, values, pose, shape):
        nodes = (pose.inverse(get_grid_indices(shape)) - self._origin) / self._pixel_mm
        return ndimage.map_coordinates(values, nodes.T, order=1, mode="nearest").reshape(shape)


def iterate_initial_poses(model, grids, stack):
    """Yield the slice index, structure index, inside probabilities and initial pose of each structure in each slice."""
    regions = [sample.fit_input.probabilities @ model.topology.membership.astype(np.float32) for sample in stack]
    moments = [Moments.from_regions(region) for region in regions]
    is_present = np.array([sample.fit_input.is_present for sample in stack])
    rotation = model.prior.template.find_best_rotation(regions, moments, is_present)
    for index, structure in np.argwhere(is_present):
        yield index, structure, regions[index][..., structure], grids[structure].estimate_pose(moments[index], rotation)


class ItkShapeFitter:
    """ITK's level sets are negative inside."""

    def __init__(self, model, stacks, settings):
        self._model, self._settings, self.stopwatch = model, settings, Stopwatch()
        self._grids = [StructureGrid(model, structure) for structure in range(len(model.structures))]
        shapes = defaultdict(list)
        for stack in stacks:
            for index, structure, _, pose in iterate_initial_poses(model, self._grids, stack):
                mask = self._grids[structure].resample_from_image(stack[index].level_sets[..., structure], pose) > 0
                shapes[structure].append(-compute_signed_distance(mask, 1.0))
        self._eigenshapes = {structure: self._compute_pca(np.array(maps)) for structure, maps in shapes.items()}

    def _compute_pca(self, maps):
        """Return the mean, the modes and their standard deviations. ITK's estimator wraps only integer images."""
        _, norms, modes = np.linalg.svd((maps - maps.mean(axis=0)).reshape(len(maps), -1), full_matrices=False)
        mode_count = self._settings.mode_count
        images = [_to_image(mode.reshape(maps.shape[1:])) for mode in modes[:mode_count]]
        return _to_image(maps.mean(axis=0)), images, norms[:mode_count] / np.sqrt(len(maps) - 1)

    def fit(self, stack):
        """Return the (2, slices, y, x) class maps of the initialization and of the result."""
        level_sets = np.full((2, len(stack), *stack[0].level_sets.shape), -99, np.float32)
        for index, structure, region, pose in iterate_initial_poses(self._model, self._grids, stack):
            grid, (mean, modes, stds) = self._grids[structure], self._eigenshapes[structure]
            result = self._evolve_contour(grid.resample_from_image(region, pose), mean, modes, stds)
            for stage, values in enumerate(map(itk.array_from_image, (mean, result))):
                level_sets[stage, index, ..., structure] = -grid.resample_to_image(values, pose, region.shape)
        return self._model.topology.compute_class_distances(level_sets).argmax(axis=-1)

    def _evolve_contour(self, probabilities, mean, modes, stds):
        settings, mode_count = self._settings, len(modes)
        transform = itk.Similarity2DTransform[itk.D].New()
        transform.SetCenter([(size - 1) / 2 for size in probabilities.shape[::-1]])
        shape = itk.PCAShapeSignedDistanceFunction[itk.D, 2, Image].New()
        shape.SetNumberOfPrincipalComponents(mode_count)
        shape.SetMeanImage(mean)
        shape.SetPrincipalComponentImages(modes)
        shape.SetPrincipalComponentStandardDeviations(_to_parameters(stds))
        shape.SetTransform(transform)
        shape.Initialize()

        cost = itk.ShapePriorMAPCostFunction[Image, itk.F].New()
        cost.SetWeights([1, 20, 1, 1])  # as in ITK's own example
        cost.SetShapeParameterMeans([0.0] * mode_count)
        cost.SetShapeParameterStandardDeviations([1.0] * mode_count)
        generator = itk.NormalVariateGenerator.New()
        generator.Initialize(1)
        optimizer = itk.OnePlusOneEvolutionaryOptimizer.New()
        optimizer.SetNormalVariateGenerator(generator)
        optimizer.SetScales(_to_parameters([5] * mode_count + [50, 50, 2, 2]))
        optimizer.Initialize(1.05, 1.1, 1.1**-0.25)
        optimizer.SetMaximumIteration(settings.trial_count)

        contour = itk.GeodesicActiveContourShapePriorLevelSetImageFilter[Image, Image, itk.F].New()
        contour.SetInput(mean)
        contour.SetFeatureImage(_to_image(np.abs(2 * ndimage.gaussian_filter(probabilities, 1.0) - 1)))
        contour.SetShapeFunction(shape)
        contour.SetCostFunction(cost)
        contour.SetOptimizer(optimizer)
        contour.SetInitialParameters(_to_parameters([0] * mode_count + [1, 0, 0, 0]))
        contour.SetShapePriorScaling(settings.shape_weight)
        contour.SetCurvatureScaling(settings.curvature_weight)
        contour.SetPropagationScaling(float(settings.use_signed_speed))
        contour.SetAdvectionScaling(float(not settings.use_signed_speed))
        if settings.use_signed_speed:
            contour.SetAutoGenerateSpeedAdvection(False)
            contour.SetSpeedImage(_to_image(2 * probabilities - 1))
        contour.SetMaximumRMSError(0.005)
        contour.SetNumberOfIterations(settings.iteration_count)
        with self.stopwatch.measure_time():
            contour.Update()
        return contour.GetOutput()


def _to_image(values):
    return itk.image_from_array(np.ascontiguousarray(values, np.float32))


def _to_parameters(values):
    parameters = itk.OptimizerParameters[itk.D](len(values))
    for index, value in enumerate(values):
        parameters[index] = float(value)
    return parameters


def fit_level_set_prior(model, stack, stopwatch):
    """Return the (2, slices, y, x) class maps of the fitted shape alone, and after fusion with the probabilities."""
    inputs, topology = [sample.fit_input for sample in stack], model.topology
    with stopwatch.measure_time():
        fits = model.prior.fit(inputs, topology)
        scores = [
            compute_class_scores(fit.level_sets, section.probabilities, section.is_present, topology, section.pixel_mm)
            for fit, section in zip(fits, inputs, strict=True)
        ]
    return np.argmax([[topology.compute_class_distances(fit.level_sets) for fit in fits], scores], axis=-1)


def main():
    parser = create_peer_parser(__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("--tune", action="store_true")
    arguments = parser.parse_args()
    limit_cores(arguments.core_count)
    model = localshapeseg.load(arguments.model)

    def create_stacks(cases, predictor):
        case_phases = (extract_labeled_phases(case, model.plan) for case in cases)
        return [create_shape_samples(phases, model.plan, model.topology, predictor, map)[0] for phases in case_phases]

    training_stacks = create_stacks(load_acdc_draw("a"), None)
    stacks = create_stacks(load_acdc_draw("b") if arguments.tune else load_acdc_validation(), model.predictor)
    level_sets = (np.array([sample.level_sets for sample in stack]) for stack in stacks)
    references = [model.topology.compute_class_distances(values).argmax(axis=-1) for values in level_sets]
    slice_count = sum(map(len, stacks))

    def print_result(name, class_maps, stopwatch=None):
        times = (
            [f"{1000 * s / slice_count:.1f}" for s in (stopwatch.cpu_s, stopwatch.wall_s)] if stopwatch else ["", ""]
        )
        print_row(name, *times, f"{np.mean(list(map(compute_mean_dice, class_maps, references))):.3f}")

    print_header(f"{len(stacks)} volumes, {slice_count} slices", "CPU ms per slice", "Wall ms per slice", "Dice")
    predictions = [np.argmax([sample.fit_input.probabilities for sample in stack], axis=-1) for stack in stacks]
    print_result("Network only", predictions)
    for overrides in ({}, FAST_OVERRIDES, *(TUNING_OVERRIDES if arguments.tune else ())):
        fitter = ItkShapeFitter(model, training_stacks, Settings(**overrides))
        initial_maps, final_maps = zip(*map(fitter.fit, stacks), strict=True)
        if not overrides:
            print_result("Initialization", initial_maps)
        print_result(f"ITK {overrides or ''}".strip(), final_maps, fitter.stopwatch)
    stopwatch = Stopwatch()
    shape_maps, fused_maps = zip(*(fit_level_set_prior(model, stack, stopwatch) for stack in stacks), strict=True)
    print_result("LocalShapeSeg, fitted shape only", shape_maps)
    print_result("LocalShapeSeg", fused_maps, stopwatch)


if __name__ == "__main__":
    main()
