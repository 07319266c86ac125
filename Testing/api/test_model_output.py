from dataclasses import replace

import pytest

from localshapeseg import InputError, OutputError, load, train
from localshapeseg.api.model_output import save_with_backup
from localshapeseg.errors import InputWarning


@pytest.mark.parametrize("parameter", ["output", "checkpoint"])
@pytest.mark.parametrize("name", ["file/m.lss", ".", "m" * 300])
def test_unwritable_path_is_refused_before_the_cases_are_read(tmp_path, parameter, name):
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match="cannot be written"):
        train(tmp_path / "absent", **{parameter: tmp_path / name})


def test_every_replaced_model_is_kept_once(stack_model, tmp_path):
    models = [replace(stack_model, options=replace(stack_model.options, seed=seed)) for seed in range(3)]
    save_with_backup(models[0], tmp_path / "heart.lss")
    for model in models[1:]:
        with pytest.warns(InputWarning, match=r"heart.lss is kept as heart-\w{8}.lss"):
            save_with_backup(model, tmp_path / "heart.lss")
    save_with_backup(models[2], tmp_path / "heart.lss")
    assert sorted(load(path).options.seed for path in tmp_path.iterdir()) == [0, 1, 2]
    assert load(tmp_path / "heart.lss").options.seed == 2


def test_model_with_duplicate_label_values_is_damaged(stack_model, tmp_path):
    model, (first, *others) = replace(stack_model), stack_model.structures
    object.__setattr__(model, "structures", (replace(first, value=others[-1].value), *others))
    model.save(tmp_path / "merged.lss")
    with pytest.raises(InputError, match=r"damaged .*distinct"):
        load(tmp_path / "merged.lss")
