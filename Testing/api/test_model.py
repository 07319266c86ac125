from dataclasses import replace

import numpy as np
import pytest

import localshapeseg
from localshapeseg import InputError, phantoms
from localshapeseg.io import save_record
from localshapeseg.model.schema import MODEL_FORMAT


def test_saved_model_gives_the_same_result(stack_model, tmp_path):
    stack_model.save(tmp_path / "heart.lss")
    loaded, scan = localshapeseg.load(tmp_path / "heart.lss"), phantoms.generate_mr_stack(100).scan
    assert loaded.identity == stack_model.identity
    np.testing.assert_array_equal(loaded.segment(scan).labels.voxels, stack_model.segment(scan).labels.voxels)


def test_model_file_contains_no_names_or_paths(tmp_path):
    images, labels = phantoms.write_phantoms(tmp_path / "Jane Roe", 2)
    localshapeseg.train(images, labels, base="none", steps=1).save(tmp_path / "heart.lss")
    with np.load(tmp_path / "heart.lss", allow_pickle=False) as archive:
        content = b"".join(archive[name].tobytes() for name in archive.files)
    assert b"structures" in content
    assert not any(text in content for text in (b"Jane", b"phantom_0", str(tmp_path).encode()))


def test_inconsistent_fields_are_rejected_on_load(stack_model, volume_model, tmp_path):
    for field_name in ("prior", "predictor", "plan"):
        mixed = replace(stack_model)
        object.__setattr__(mixed, field_name, getattr(volume_model, field_name))
        save_record(mixed, tmp_path / "mixed.lss", MODEL_FORMAT)
        with pytest.raises(InputError, match=r"mixed\.lss.*damaged"):
            localshapeseg.load(tmp_path / "mixed.lss")
