import numpy as np
import pytest

from localshapeseg.priors.aam.appearance import learn_combined_model

TEXTURE_MODE = np.cos(np.arange(40))


@pytest.fixture
def appearance():
    """One shape weight of unit variance, and a texture that is a linear function of it."""
    shape_weights = np.tile([[1.0], [-1.0]], (30, 1))
    return learn_combined_model(shape_weights, 7 + shape_weights * TEXTURE_MODE)


def test_residual_is_orthogonal_to_the_texture_modes(appearance):
    expected = np.zeros(40)
    expected[:2] = TEXTURE_MODE[1], -TEXTURE_MODE[0]
    _, [residual] = appearance.project_textures((7 + 2 * TEXTURE_MODE + expected)[None])
    np.testing.assert_allclose(residual, expected, atol=1e-9)


@pytest.mark.parametrize(("sigmas", "expected"), [(2, 2), (5, 3), (-4, -3)])
def test_appearance_is_limited_to_three_sigma(appearance, sigmas, expected):
    texture_weights, _ = appearance.project_textures((7 + sigmas * TEXTURE_MODE)[None])
    shape_weights = appearance.limit_shape_weights(np.array([[sigmas]]), texture_weights)
    assert shape_weights[0, 0] == pytest.approx(expected, rel=1e-4)
