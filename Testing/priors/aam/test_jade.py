import numpy as np
import pytest

from localshapeseg.priors.aam.jade import compute_unmixing_matrix


def generate_sources(rng, source_count, sample_count=20000):
    distributions = [rng.laplace, rng.uniform, rng.exponential, lambda size: rng.choice([-1.0, 1.0], size)]
    sources = np.array([distributions[index % len(distributions)](size=sample_count) for index in range(source_count)])
    return sources / sources.std(axis=1, keepdims=True)


@pytest.mark.parametrize("source_count", [1, 2, 3, 4, 7])
def test_recovers_sources_up_to_sign_and_order(source_count):
    rng = np.random.default_rng(source_count)
    mixing = rng.standard_normal((source_count, source_count))
    gains = np.abs(compute_unmixing_matrix(mixing @ generate_sources(rng, source_count) + 5) @ mixing)
    assert sorted(gains.argmax(axis=1)) == list(range(source_count))
    np.testing.assert_allclose(gains, np.eye(source_count)[gains.argmax(axis=1)], atol=0.1)


def test_sources_have_identity_covariance():
    rng = np.random.default_rng(0)
    mixtures = rng.standard_normal((5, 5)) @ generate_sources(rng, 5)
    np.testing.assert_allclose(np.cov(compute_unmixing_matrix(mixtures) @ mixtures, bias=True), np.eye(5), atol=1e-9)
