import numpy as np
import pytest
from scipy import ndimage

from localshapeseg.nn import convolution
from localshapeseg.nn.convolution import ConvolutionLayout
from localshapeseg.nn.layers import create_convolution
from localshapeseg.nn.loss import compute_segmentation_loss
from localshapeseg.nn.optimizer import orthogonalize
from localshapeseg.nn.unet import UNet


@pytest.mark.parametrize("row_count", [1, 7, 1000])
@pytest.mark.parametrize("space", [(5, 7), (4, 5, 3)])
def test_convolution_matches_scipy_for_any_chunk_size(space, row_count, monkeypatch):
    monkeypatch.setattr(ConvolutionLayout, "from_shape", ConvolutionLayout.from_shape.__wrapped__)
    for name, value in {"_MAX_SMALL_GEMM_SIZE": 0, "_MIN_ROW_COUNT": row_count, "_CACHE_SIZE_FLOATS": 50}.items():
        monkeypatch.setattr(convolution, name, value)
    rng = np.random.default_rng(0)
    x, kernel = rng.normal(size=(3, *space, 2)), rng.normal(size=(*(3,) * len(space), 2))
    y, _ = create_convolution("k")({"k": kernel.reshape(-1, 1), "k.bias": np.array([0.3])}, x)
    expected = sum(ndimage.correlate(x[..., c], kernel[None, ..., c], mode="constant") for c in range(2))
    np.testing.assert_allclose(y[..., 0], np.maximum(expected + 0.3, 0), atol=1e-12)


@pytest.mark.parametrize("ndim", [2, 3])
def test_every_weight_gradient_matches_finite_differences(ndim):
    rng = np.random.default_rng(ndim)
    network = UNet(ndim, input_count=2, class_count=3, widths=(3, 4), depths=(1, 1))
    initial_weights = network.initialize_weights(rng)
    weights = {name: value + rng.normal(0, 0.05, value.shape) for name, value in initial_weights.items()}
    images, class_maps = rng.normal(size=(2, *(8,) * ndim, 2)), rng.integers(3, size=(2, *(8,) * ndim))
    logits, backward = network(weights, images)
    gradients = {}
    backward(np.moveaxis(compute_segmentation_loss(logits, class_maps)[1], 0, -1), gradients)

    assert gradients.keys() == weights.keys()
    for name, gradient in gradients.items():
        delta = 1e-6 * rng.normal(size=gradient.shape)
        loss_plus, loss_minus = (
            compute_segmentation_loss(network(weights | {name: weights[name] + step}, images)[0], class_maps)[0]
            for step in (delta, -delta)
        )
        assert (loss_plus - loss_minus) / 2 == pytest.approx((gradient * delta).sum(), rel=1e-4), name


def test_invalid_depth_error_names_the_parameter_and_value():
    with pytest.raises(ValueError, match=r"depths must be in \[0, 8\], got \(1, 9\)"):
        UNet(2, input_count=1, class_count=2, widths=(3, 4), depths=(1, 9))


@pytest.mark.parametrize("shape", [(40, 8), (8, 40)])
def test_orthogonalize_equalizes_singular_values_and_preserves_singular_vectors(shape):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    result = left.T @ orthogonalize((left * np.geomspace(1, 30, 8)) @ right) @ right.T
    np.testing.assert_allclose(result, np.eye(8), atol=0.35)
