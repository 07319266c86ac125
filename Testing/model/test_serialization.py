import re
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import localshapeseg
from localshapeseg.errors import InputError, OutputError
from localshapeseg.io import compute_record_digest, load_record, pack_record, read_scan, save_record, write_labels
from localshapeseg.io.serialization import RecordFormat, StoredClass
from localshapeseg.status import Status
from support.archives import repack_archive, unpack_archive
from support.dicom_studies import PATIENT_ID, create_classic_datasets, generate_small_heart, write_datasets


@dataclass(frozen=True)
class Part:
    weights: np.ndarray
    scale: float = 1.0


@dataclass(frozen=True)
class Whole:
    name: str
    parts: tuple[Part, ...]
    by_name: dict[str, Part | None]
    status: Status
    pair: tuple[int, bool] | None = None


WHOLE = Whole("心脏", (Part(np.eye(3, dtype=np.float32)[::-1].T, 0.5), Part(np.ones(0, bool))), {"a": None}, Status.OK)
FORMAT = RecordFormat(
    version=1,
    classes={
        "Part": StoredClass("StoredPart", weights="weights", scale="stored_scale"),
        "Whole": StoredClass("Whole", name="name", parts="parts", by_name="by_name", status="status", pair="pair"),
    },
    migrations={},
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "é.lss"


def write_modified_record(path, change):
    manifest, arrays = unpack_archive(pack_record(WHOLE, FORMAT))
    change(manifest, manifest["record"]["fields"], arrays)
    return repack_archive(path, manifest, arrays)


def test_a_record_round_trips_and_always_has_the_same_bytes(path):
    save_record(replace(WHOLE, pair=(np.int64(1), True)), path, FORMAT)
    record = load_record(path, Whole, FORMAT)
    assert (record.name, record.by_name, record.status, record.pair) == ("心脏", {"a": None}, Status.OK, (1, True))
    np.testing.assert_array_equal(record.parts[0].weights, WHOLE.parts[0].weights, strict=True)
    assert pack_record(record, FORMAT) == path.read_bytes()


def test_the_digest_follows_the_content(path):
    save_record(WHOLE, path, FORMAT)
    assert compute_record_digest(load_record(path, Whole, FORMAT), FORMAT) == compute_record_digest(WHOLE, FORMAT)
    parts = [Part(np.zeros(4)), Part(np.ones(4)), Part(np.zeros((2, 2))), Part(np.zeros(4, int)), Part(np.zeros(4), 2)]
    assert len({compute_record_digest(part, FORMAT) for part in parts}) == len(parts)


def test_an_older_format_takes_defaults_and_a_newer_is_refused(path):
    assert (
        load_record(
            write_modified_record(path, lambda m, fields, a: fields.pop("pair")), Whole, replace(FORMAT, version=2)
        ).pair
        is None
    )
    save_record(WHOLE, path, replace(FORMAT, version=3))
    with pytest.raises(InputError, match=r"é\.lss: The model is in format 3.*Update"):
        load_record(path, Whole, replace(FORMAT, version=2))


def test_the_file_holds_the_stored_names():
    part = unpack_archive(pack_record(WHOLE, FORMAT))[0]["record"]["fields"]["parts"][0]
    assert (part["kind"], list(part["fields"])) == ("StoredPart", ["weights", "stored_scale"])


@pytest.mark.parametrize(("version", "expected_name"), [(1, "心脏12"), (2, "心脏2"), (3, "心脏")])
def test_migrations_run_in_order_from_the_version_of_the_file(path, version, expected_name):
    def create_migration(suffix):
        return lambda tree: tree | {"fields": tree["fields"] | {"name": tree["fields"]["name"] + suffix}}

    save_record(WHOLE, path, replace(FORMAT, version=version))
    current = replace(FORMAT, version=3, migrations={2: create_migration("2"), 1: create_migration("1")})
    assert load_record(path, Whole, current).name == expected_name


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest, fields, arrays: manifest["record"].update(kind="os.system"),
        lambda manifest, fields, arrays: manifest.update(version="1"),
        lambda manifest, fields, arrays: fields.update(__class__="Part"),
        lambda manifest, fields, arrays: fields.update(name=5),
        lambda manifest, fields, arrays: fields.update(status="fine"),
        lambda manifest, fields, arrays: fields.update(parts=fields["parts"] * 2),
        lambda manifest, fields, arrays: arrays.pop("array_0"),
        lambda manifest, fields, arrays: arrays.update(array_0=np.array(["text"])),
    ],
)
def test_a_record_that_does_not_fit_its_class(path, change):
    with pytest.raises(InputError, match="damaged"):
        load_record(write_modified_record(path, change), Whole, FORMAT)


def test_an_untrusted_file_runs_no_code_and_writes_no_file(path, tmp_path, monkeypatch):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    monkeypatch.chdir(tmp_path)
    write_modified_record(path, lambda m, f, arrays: arrays.update(array_0=np.array([Payload()]), written=np.ones(1)))
    with pytest.raises(InputError, match="not a plain array"):
        load_record(path, Whole, FORMAT)
    assert list(tmp_path.iterdir()) == [path]
    np.load(path, allow_pickle=True)["array_0"]
    assert (tmp_path / "ran").exists()  # so the payload does run when unpickled


def test_the_manuals_example(stack_model, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    stack_model.save("heart.lss")
    page = (Path(__file__).parents[2] / "docs" / "files.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert capfd.readouterr().out.startswith("LocalShapeSeg 4 ['structures'")


def test_other_files_are_no_models(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data.pkl", "weights of another program")
    for content in (path.read_bytes(), b"", b"text"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a LocalShapeSeg model"):
            localshapeseg.load(path)


def test_a_model_past_the_limit_is_not_written(path, monkeypatch):
    monkeypatch.setattr("localshapeseg.io.serialization.MAX_MODEL_BYTES", 100)
    with pytest.raises(OutputError, match="limit"):
        save_record(WHOLE, path, FORMAT)
    assert not path.exists()


def test_a_model_holds_no_name_of_a_patient_case_or_directory(path, tmp_path):
    for seed in (3, 4):
        case, name = generate_small_heart(seed=seed), f"Roe_Jane{seed}"
        scan = read_scan(
            write_datasets(create_classic_datasets(case.scan, study=f"1.2.{seed}"), tmp_path / "images" / name)
        )
        write_labels(case.labels, tmp_path / "labels" / f"{name}.seg.nrrd", scan=scan)
    localshapeseg.train(tmp_path, energy="chan-vese", effort="quick").save(path)
    with zipfile.ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"myocardium" in content
    assert not [word for word in ("Roe_", "cret^", PATIENT_ID, tmp_path.name) if word.encode() in content]
