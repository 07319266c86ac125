"""Every analytic gradient against central differences."""

import numpy as np
import pytest

from localshapeseg.options import TrainOptions
from localshapeseg.priors.levelset import heaviside
from localshapeseg.priors.levelset.alignment import compute_alignment_energy, compute_image_jacobian
from localshapeseg.priors.levelset.evolution import FitContext, compute_node_weight, linearize_energy
from localshapeseg.priors.levelset.hybrid import HybridLevelSet
from localshapeseg.priors.levelset.initialization import Moments
from localshapeseg.priors.levelset.local_prior import LocalPriorFit
from localshapeseg.priors.levelset.region_terms import REGION_TERMS
from localshapeseg.priors.levelset.regular_grid import RegularGrid
from localshapeseg.priors.levelset.similarity_transform import SimilarityTransform, count_pose_parameters
from localshapeseg.priors.levelset.training import learn_level_set_prior
from support.shapes import ELLIPSOID_PAIR_TOPOLOGY, create_ellipsoid_pair, create_ellipsoid_pairs

WIDTH_MM = 3.0


def compute_central_differences(function, point, step):
    offsets = step * np.eye(len(point))
    return np.array([(function(point + offset) - function(point - offset)) / (2 * step) for offset in offsets])


def assert_close(actual, expected, relative_tolerance):
    np.testing.assert_allclose(actual, expected, atol=relative_tolerance * np.abs(expected).max())


def create_identity(ndim):
    return SimilarityTransform(np.eye(ndim), np.zeros(ndim))


@pytest.fixture(scope="module", params=[2, 3])
def prior(request):
    stacks = [[sample] for sample in create_ellipsoid_pairs(request.param, 5)]
    options = TrainOptions(modes=3, dilate=6)
    return learn_level_set_prior(stacks, ELLIPSOID_PAIR_TOPOLOGY, ["a", "b"], options, allow_rotation_and_flip=False)


def create_context_and_pose(prior, energy):
    """The pose is offset from the optimum, so that the gradient is not zero."""
    fit_input = create_ellipsoid_pair(prior.ndim, (10, 8), (5, 7)).fit_input
    moments = Moments.from_regions(fit_input.probabilities[..., 1:])
    pose = prior.template.moments.estimate_pose(moments, fit_input.is_present, np.eye(prior.ndim))
    terms = REGION_TERMS[energy](fit_input, ELLIPSOID_PAIR_TOPOLOGY)
    context = FitContext(terms, fit_input.image.shape, fit_input.is_present)
    return context, pose.compose_step(np.linspace(0.7, 0.02, count_pose_parameters(prior.ndim)) ** 3)


def check_region_gradient(shape, parameters, pose, context):
    """Differentiate equation 5 with the mask and the region terms constant, as equation 9 does."""
    grid, evaluation = shape.grid, shape.evaluate(parameters)
    pixels, parameter_count, ndim = pose(grid.points), len(parameters), grid.ndim
    in_image = ((pixels >= -0.5) & (pixels <= np.array(context.image_shape) - 0.5)).all(axis=1)
    domain = evaluation.domain & grid.is_interior & in_image
    nodes, channels = np.nonzero(domain[:, None] & context.is_present)
    log_odds = context.terms.compute_log_odds(pixels, evaluation.level_sets, domain, nodes, channels)

    def compute_energy(values):
        points = create_identity(ndim).compose_step(values[parameter_count:]).inverse(grid.points[nodes].astype(float))
        level_sets = shape.evaluate(values[:parameter_count]).level_sets[..., None]
        distances = grid.create_interpolator(points).sample_channels(level_sets, channels)[:, 0]
        return -compute_node_weight(shape) * heaviside.compute_heaviside(distances, WIDTH_MM) @ log_odds

    gradient, hessian = linearize_energy(shape, parameters, pose, context, WIDTH_MM)
    expected = compute_central_differences(compute_energy, np.pad(parameters, (0, count_pose_parameters(ndim))), 1e-3)
    for group in np.split(np.arange(len(gradient)), [parameter_count, parameter_count + ndim]):
        assert_close(gradient[group], expected[group], 0.02)
    assert np.linalg.eigvalsh(hessian).min() > -1e-4 * hessian.max()


@pytest.mark.parametrize("energy", list(REGION_TERMS))
def test_local_fit_gradient(prior, energy):
    context, pose = create_context_and_pose(prior, energy)
    for local_prior in prior.local_priors:
        check_region_gradient(local_prior, np.array([0.5, -0.3, 0.2]), pose, context)


def create_hybrid(prior, pose):
    """Return a hybrid level set and nonzero parameters for it."""
    steps = [np.full(count_pose_parameters(prior.ndim), size) for size in (0.03, -0.02)]
    fits = [
        LocalPriorFit(local_prior, np.array([0.4, 0.1, -0.5]), pose.compose_step(step), np.zeros(3))
        for local_prior, step in zip(prior.local_priors, steps, strict=True)
    ]
    return HybridLevelSet(fits, prior.atlas, pose), np.array([0.9, -0.6, 0.5, -0.8, 0.7, 0.4, 0.3, -0.2])


@pytest.mark.parametrize("energy", list(REGION_TERMS))
def test_hybrid_gradient(prior, energy):
    context, pose = create_context_and_pose(prior, energy)
    check_region_gradient(*create_hybrid(prior, pose), pose, context)


def test_hybrid_jacobian_in_each_a_and_lambda(prior):
    hybrid, parameters = create_hybrid(prior, create_context_and_pose(prior, "learned")[1])
    evaluation = hybrid.evaluate(parameters)
    nodes, channels = np.nonzero((np.abs(evaluation.level_sets) < WIDTH_MM) & evaluation.domain[:, None])
    expected = compute_central_differences(lambda x: hybrid.evaluate(x).level_sets[nodes, channels], parameters, 0.01)
    for column, expected_column in zip(evaluation.compute_jacobian(nodes, channels).T, expected, strict=True):
        assert np.abs(expected_column).max() > 1e-3
        assert_close(column, expected_column, 0.02)


def test_alignment_gradient_in_the_images():
    is_present = np.array([[1, 1], [1, 0], [0, 1], [1, 1]], bool)
    images = np.random.default_rng(0).random((4, 6, 2)) * is_present[:, None]

    def compute_energy(values):
        return compute_alignment_energy(values.reshape(images.shape), is_present)[0]

    expected = compute_central_differences(compute_energy, images.ravel(), 1e-6)
    is_valid = np.broadcast_to(is_present[:, None], images.shape).ravel()
    assert_close(compute_alignment_energy(images, is_present)[1].ravel()[is_valid], expected[is_valid], 1e-6)


@pytest.mark.parametrize("ndim", [2, 3])
def test_alignment_gradient_in_the_pose(ndim):
    grid = RegularGrid.from_bounds(np.full(ndim, -14.0), np.full(ndim, 14.0), 0.5)

    def render_image(step):
        points = create_identity(ndim).compose_step(step)(grid.points.astype(float))
        return np.exp(-np.square((points - 1) / np.arange(3, 3 + ndim)).sum(axis=1, keepdims=True))

    zero_step = np.zeros(count_pose_parameters(ndim))
    expected = compute_central_differences(lambda step: render_image(step).ravel(), zero_step, 1e-4)
    assert_close(compute_image_jacobian(render_image(zero_step), grid).T, expected, 0.03)


@pytest.mark.parametrize(
    ("function", "derivative"),
    [
        (heaviside.compute_heaviside, heaviside.compute_dirac),
        (heaviside.compute_mask_weight, heaviside.compute_mask_weight_derivative),
    ],
)
def test_smooth_step_derivatives(function, derivative):
    x = np.linspace(-5, 5, 41) + 0.01
    assert_close(derivative(x, WIDTH_MM), (function(x + 1e-6, WIDTH_MM) - function(x - 1e-6, WIDTH_MM)) / 2e-6, 1e-5)
