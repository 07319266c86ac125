import os
from pathlib import Path

import pytest

import localshapeseg
from localshapeseg import phantoms


@pytest.fixture(scope="session")
def shared_data():
    directory = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return directory


def get_phantom_model(name, cases, steps):
    """Set LSS_TEST_MODELS to a directory to cache these models between runs, while working on other parts."""
    path = Path(os.environ["LSS_TEST_MODELS"], f"phantom_{name}.lss") if "LSS_TEST_MODELS" in os.environ else None
    if path and path.exists():
        return localshapeseg.load(path)
    model = localshapeseg.train(list(cases), base="none", effort="quick", steps=steps)
    if path:
        model.save(path)
    return model


@pytest.fixture(scope="session")
def stack_model():
    return get_phantom_model("stack", map(phantoms.generate_mr_stack, range(6)), steps=400)


@pytest.fixture(scope="session")
def volume_model():
    return get_phantom_model("volume", map(phantoms.generate_ct_volume, range(4)), steps=200)
