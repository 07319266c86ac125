import gzip
import os
import subprocess
import sys
import tempfile
import tracemalloc
import zipfile
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from pydicom import uid

from localshapeseg.errors import OutputError
from localshapeseg.io import atomic_path, read_labels, read_scan, save_record, write_labels, write_table
from localshapeseg.io.serialization import RecordFormat
from support.dicom_studies import create_classic_datasets, generate_small_heart, write_datasets

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits and permissions")
EXTENSIONS = [".nii.gz", ".nii", ".seg.nrrd", ".mha", ".dcm", ".csv", ".lss"]


@pytest.fixture(scope="module")
def write_file(tmp_path_factory):
    scan = read_scan(
        write_datasets(create_classic_datasets(generate_small_heart().scan), tmp_path_factory.mktemp("dicom"))
    )
    labels = read_labels(generate_small_heart().labels, like=scan)

    def write_file(path):
        if path.suffix == ".csv":
            write_table([{"case": index} for index in range(999)], ["case"], path)
        elif path.suffix == ".lss":
            save_record({"voxels": labels.voxels}, path, RecordFormat(version=1, classes={}, migrations={}))
        else:
            write_labels(labels, path, scan=scan)

    return write_file


@contextmanager
def limit_file_size(byte_count):
    import resource

    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, original_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)


@contextmanager
def make_read_only(directory):
    user_id = os.geteuid()
    directory.chmod(0o555)
    os.seteuid(user_id or 65534)  # root may write anywhere
    try:
        yield
    finally:
        os.seteuid(user_id)
        directory.chmod(0o755)


@posix_only
@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("size_fraction", [0.1, 0.97])
def test_full_disk_keeps_the_existing_file(tmp_path, write_file, extension, size_fraction):
    path = tmp_path / f"a{extension}"
    write_file(path)
    original_content = path.read_bytes()
    with (
        pytest.raises(OutputError, match=f"a{extension} cannot be written"),
        limit_file_size(int(size_fraction * len(original_content))),
    ):
        write_file(path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == {path: original_content}


@posix_only
def test_read_only_directory(tmp_path, write_file, monkeypatch):
    write_file(tmp_path / "a.nii")
    monkeypatch.chdir(tmp_path)
    for path in ("a.nii", "new/a.nii"):
        with pytest.raises(OutputError, match=f"{path} cannot be written: Permission denied"), make_read_only(tmp_path):
            write_file(Path(path))
    assert read_labels("a.nii").voxels.any()


def test_path_conflicts_with_a_file_or_directory(tmp_path, write_file):
    (tmp_path / "file").touch()
    (tmp_path / "directory.nii").mkdir()
    with pytest.raises(OutputError, match="a file where a folder should be"):
        write_file(tmp_path / "file" / "a.nii")
    with pytest.raises(OutputError, match=r"directory\.nii cannot be written"):
        write_file(tmp_path / "directory.nii")
    assert len(list(tmp_path.iterdir())) == 2


def test_file_locked_on_windows(tmp_path, write_file, monkeypatch):
    def raise_permission_error(source, target):
        raise PermissionError(13, "Access is denied", str(source), 5, str(target))

    monkeypatch.setattr(Path, "replace", raise_permission_error)
    with pytest.raises(OutputError, match="open in another program"):
        write_file(tmp_path / "summary.csv")
    assert not list(tmp_path.iterdir())


def test_keyboard_interrupt_removes_the_temporary_file(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "a.nii") as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_killed_writer_leaves_an_anonymous_file_that_is_removed_later(tmp_path, write_file):
    path = tmp_path / "Roe_Jane.nii"
    path.write_text("earlier")
    script = """
import os, sys
from localshapeseg.io import atomic_path
with atomic_path(sys.argv[1]) as temporary:
    temporary.write_text("half")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    (stale_path,) = set(tmp_path.iterdir()) - {path}
    assert (path.read_text(), "Roe" in stale_path.name) == ("earlier", False)
    os.utime(stale_path, (0, 0))
    write_file(path)
    assert list(tmp_path.iterdir()) == [path]


def test_concurrent_writes_do_not_interleave(tmp_path):
    with atomic_path(tmp_path / "a.csv") as first, atomic_path(tmp_path / "a.csv") as second:
        first.write_text("first")
        second.write_text("the second")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["first"]


def test_decoding_writes_no_patient_identifiers_to_temporary_files(tmp_path, monkeypatch):
    directory, contents = (
        write_datasets(create_classic_datasets(generate_small_heart().scan)[:1], tmp_path, syntax=uid.JPEGLosslessSV1),
        [],
    )
    cleanup = tempfile.TemporaryDirectory.cleanup

    def record_and_clean_up(self):
        contents.extend(file.read_bytes() for file in Path(self.name).iterdir())
        cleanup(self)

    monkeypatch.setattr(tempfile.TemporaryDirectory, "cleanup", record_and_clean_up)
    read_scan(directory)
    if not contents:
        pytest.skip("pydicom has a plug-in that needs no temporary file")
    assert not any(b"cret^" in content or b"4711" in content for content in contents)


def create_nifti_bytes(*sizes):
    header = nib.Nifti1Header()
    header.set_data_shape(sizes)
    header.set_zooms([0.5] * len(sizes))
    return header.binaryblock + bytes(1000)


def create_nrrd_bytes(sizes, extra_fields="", data=bytes(64)):
    header = f"NRRD0004\ntype: double\nendian: little\nencoding: gzip\ndimension: 3\nsizes: {sizes}\n{extra_fields}\n"
    return header.encode() + gzip.compress(data, 1)


def test_data_beyond_the_declared_size_is_not_decompressed(tmp_path):
    padding = bytes(50_000_000)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(create_nifti_bytes(4, 4, 4) + padding, 1))
    (tmp_path / "a.nrrd").write_bytes(create_nrrd_bytes("2 2 2", data=padding))
    for path in tmp_path.iterdir():
        read_scan(path)  # imports the reader
        tracemalloc.start()
        try:
            read_scan(path)
            assert tracemalloc.get_traced_memory()[1] < 2_000_000
        finally:
            tracemalloc.stop()


def create_model_bytes(array_shape, byte_count):
    buffer = BytesIO()
    archive = zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("manifest.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "S9", "fortran_order": False, "shape": array_shape})
        for _ in range(0, byte_count, 10**6):
            member.write(bytes(10**6))
    return buffer.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on address space")
def test_oversized_headers_are_rejected_within_memory_and_cpu_limits(tmp_path):
    dicom = (
        write_datasets(
            create_classic_datasets(generate_small_heart().scan, Rows=60_000, Columns=60_000)[:1], tmp_path / "dicom"
        )
        / "IM0000"
    )
    meta = "NDims = 3\nDimSize = {}\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
    files = {
        "voxels.nii": (create_nifti_bytes(30_000, 30_000, 30_000), "the limit is 2,000,000,000 voxels"),
        "phases.nii": (create_nifti_bytes(8, 8, 8, 30_000), "30,000 phases, and the limit is 1,000"),
        "side.nii": (create_nifti_bytes(30_000, 30_000), "along one axis"),
        "short.nii": (create_nifti_bytes(1000, 1000, 1000), "cut short"),
        "short.nii.gz": (gzip.compress(create_nifti_bytes(1000, 1000, 1000)), "cut short"),
        "voxels.nrrd": (create_nrrd_bytes("4294967296 4294967296 4294967296"), "the limit is"),
        "short.nrrd": (create_nrrd_bytes("1000 1000 1000"), "cut short"),
        "field.nrrd": (create_nrrd_bytes("2 2 2", "spacings: 2000 2000 2000\n"), "litres"),
        "header.nrrd": (create_nrrd_bytes("2 2 2", "#" * 5_000_000), "longer than the limit"),
        "many.seg.nrrd": (
            create_nrrd_bytes("2 2 2", "".join(f"Segment{n}_ID:=a\n" for n in range(9999))),
            "limit is 128",
        ),
        "voxels.mha": (meta.format("9000 9000 9000").encode(), "the limit is"),
        "short.mha": (meta.format("1000 1000 1000").encode(), "cut short"),
        "voxels.dcm": (dicom.read_bytes(), "the limit is"),
        "large.lss": (b"PK" + bytes(26_000_000), "the limit for a model is 25 MB"),
        "bomb.lss": (create_model_bytes((1,), 260_000_000), "the limit for a model is 250 MB"),
        "array.lss": (create_model_bytes((10**12,), 0), "not a plain array"),
    }
    for name, (content, _) in files.items():
        (tmp_path / name).write_bytes(content)
    script = """
import resource, sys, time
import localshapeseg.io.dicom.series
from localshapeseg.io.formats import itk, nifti, nrrd
from localshapeseg import InputError, load, read_labels, read_scan
used_bytes = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used_bytes + 200_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 10,) * 2)
for name in sys.argv[1:]:
    try:
        (load if name.endswith(".lss") else read_labels if ".seg." in name else read_scan)(name)
    except InputError as error:
        print(error)
"""
    process = subprocess.run([sys.executable, "-c", script, *files], cwd=tmp_path, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    for line, (name, (_, message)) in zip(process.stdout.splitlines(), files.items(), strict=True):
        assert line.startswith(f"{name}: ") and message in line
