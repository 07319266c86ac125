import pytest

from localshapeseg import Model
from localshapeseg.batch import segment_all
from localshapeseg.phantoms import write_phantoms


@pytest.fixture(scope="session")
def model_path(stack_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "phantoms.lss"
    stack_model.save(path)
    return path


@pytest.fixture
def images(tmp_path):
    """A directory with a non-ASCII parent that contains phantom_100 and phantom_101."""
    return write_phantoms(tmp_path / "Müller 心脏", 2, first_seed=100)[0]


@pytest.fixture
def segmented_names(monkeypatch):
    """The names of the scans passed to `Model.segment` in this process."""
    names, segment = [], Model.segment

    def record_segment_call(model, scan, **options):
        names.append(scan.name)
        return segment(model, scan, **options)

    monkeypatch.setattr(Model, "segment", record_segment_call)
    return names


@pytest.fixture
def run_batch(model_path, tmp_path):
    return lambda inputs, output=tmp_path / "out", **options: segment_all(model_path, inputs, output, jobs=1, **options)
