"""Models that earlier releases wrote open whole, keep their identity and give their stored result."""

from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest

import localshapeseg
from localshapeseg.images.metrics import compare_masks
from localshapeseg.model.schema import MODEL_FORMAT

FIXTURES = Path(__file__).parents[1] / "fixtures" / "models"
IDENTITIES = {
    "format_1": "01137f692c1e",
    "format_2": "795bdfa03448",
    "format_3": "3b3abc25f0d1",
    "format_3_aam": "46dfe5d23324",
    "format_3_chan_vese": "a85be9ac36d4",
    "format_3_volume": "671a1c157688",
    "format_4": "6f5fda923267",
}


def iter_dataclasses(value):
    if is_dataclass(value):
        yield value
        value = [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_dataclasses(item)


def test_each_format_version_has_a_fixture():
    assert {f"format_{version}" for version in range(1, MODEL_FORMAT.version + 1)} <= IDENTITIES.keys()


@pytest.mark.parametrize("name", IDENTITIES)
def test_a_stored_model_gives_its_stored_result(name):
    actual = localshapeseg.load(FIXTURES / name / "model.lss").segment(FIXTURES / name / "scan.nii.gz").labels
    expected = localshapeseg.read_labels(FIXTURES / name / "result.nii.gz")
    assert len(expected.structures) == len(actual.structures) >= 3
    for structure in expected.structures:
        masks = (labels.voxels[0] == structure.value for labels in (actual, expected))
        assert compare_masks(*masks, expected.grid.spacing).dice >= 0.98


@pytest.mark.parametrize(("name", "identity"), IDENTITIES.items())
def test_a_stored_model_keeps_its_identity_when_saved_again(name, identity, tmp_path):
    localshapeseg.load(FIXTURES / name / "model.lss").save(tmp_path / "model.lss")
    assert localshapeseg.load(tmp_path / "model.lss").identity == identity


@pytest.mark.parametrize("name", IDENTITIES)
def test_the_schema_declares_every_field(name):
    for record in iter_dataclasses(localshapeseg.load(FIXTURES / name / "model.lss")):
        assert MODEL_FORMAT.get_stored_class(type(record)).fields.keys() == {field.name for field in fields(record)}
