import pickle
import struct
import tempfile
import zipfile

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from localshapeseg import limits
from localshapeseg.datasets import find_inputs
from localshapeseg.errors import InputError
from localshapeseg.images.itk import to_itk
from localshapeseg.io import read_labels, read_scan, write_labels, write_scan
from support.dicom_studies import assert_same_voxels, create_classic_datasets, generate_small_heart, write_datasets

HEART = generate_small_heart()
LITTER = {"__MACOSX/DICOM/._IM0001": b"\0\5\26\7", ".DS_Store": b"", "README.TXT": b"text", "viewer/logo.png": b"x"}


@pytest.fixture(autouse=True)
def assert_no_temporary_files(tmp_path, monkeypatch):
    (directory := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    yield
    assert not list(directory.iterdir())


@pytest.fixture
def create_study(tmp_path):
    def create_members(prefix, scan=HEART.scan, study="1.2.3"):
        directory = write_datasets(create_classic_datasets(scan, study=study), tmp_path / "source" / study)
        return {prefix + path.name: path.read_bytes() for path in directory.iterdir()}

    return create_members


def write_archive(path, members, compression=zipfile.ZIP_DEFLATED):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def encode_image(tmp_path, name):
    write_scan(HEART.scan, tmp_path / name)
    return (tmp_path / name).read_bytes()


@pytest.mark.parametrize("prefix", ["", "Müller/DICOM/ST1/SE5/", "DICOM\\SE5\\", "../../", "/etc/", "C:/x/"])
def test_dicom_study_is_read_and_named_after_the_archive(tmp_path, create_study, prefix):
    path = write_archive(tmp_path / "in/case 1.ZIP", create_study(prefix) | LITTER | {"viewer.zip": b"x"})
    paths_before = set(tmp_path.rglob("*"))
    scan = read_scan(str(path))
    assert_same_voxels(scan, HEART.scan)
    assert scan.name == "case 1"
    for source in (path, path.parent):
        assert [(found.name, found.path) for found in find_inputs([source])] == [("case 1", path)]
    assert set(tmp_path.rglob("*")) == paths_before


def test_dicom_seg_refers_to_the_archived_frames(tmp_path, create_study):
    scan = read_scan(write_archive(tmp_path / "a.zip", create_study("DICOM/")))
    scan = read_scan([str(file) for file, _ in scan.dicom_frames[0]])  # as a Slicer scene stores them
    write_labels(read_labels(HEART.labels, like=scan), tmp_path / "a.dcm", scan=scan)
    references = pydicom.dcmread(tmp_path / "a.dcm").ReferencedSeriesSequence[0].ReferencedInstanceSequence
    expected = {pydicom.dcmread(path).SOPInstanceUID for path in (tmp_path / "source/1.2.3").iterdir()}
    assert {reference.ReferencedSOPInstanceUID for reference in references} == expected


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "é.mha"])
def test_image_file_is_read_beside_its_labels(tmp_path, name):
    members = {f"x/{name}": encode_image(tmp_path, name), "x/a_gt.nii": b"x", "masks/a.nii": b"x"} | LITTER
    path = write_archive(tmp_path / "study.zip", members)
    assert [source.name for source in find_inputs([path])] == ["study"]
    assert np.array_equal(read_scan(path).voxels, read_scan(tmp_path / name).voxels)


def test_detached_header_is_read_with_its_data(tmp_path):
    sitk.WriteImage(to_itk(HEART.scan), tmp_path / "a.mhd")
    path = write_archive(tmp_path / "b.zip", {name: (tmp_path / name).read_bytes() for name in ("a.mhd", "a.raw")})
    assert np.array_equal(read_scan(path).voxels, HEART.scan.voxels)


def test_several_scans_are_separate_inputs(tmp_path, create_study):
    other_scan = generate_small_heart(seed=4).scan
    members = create_study("all/p1/SE5/") | create_study("all/p2/SE5/", other_scan, "1.2.4")
    path = write_archive(tmp_path / "in/cohort.zip", members | {"p3.nii": encode_image(tmp_path, "p3.nii")})
    sources = {source.name: source for source in pickle.loads(pickle.dumps(find_inputs([path.parent])))}
    assert sorted(sources) == ["p1", "p2", "p3"]
    assert_same_voxels(read_scan(sources["p1"].path), HEART.scan)
    assert_same_voxels(read_scan(sources["p2"].path), other_scan)
    assert np.array_equal(read_scan(f"{path}/p3.nii").voxels, HEART.scan.voxels)
    with pytest.raises(InputError, match="2 series fit"):
        read_scan(path)


def test_archive_without_scans_is_skipped_in_a_directory_only(tmp_path):
    path = write_archive(tmp_path / "in/code.zip", {"main.py": b""})
    (tmp_path / "in/a.nii").touch()
    assert [source.name for source in find_inputs([path.parent])] == ["a"]
    with pytest.raises(InputError, match="holds no images"):
        read_scan(find_inputs([path])[0].path)


def set_encryption_flag(content):
    content[content.rindex(b"PK\1\2") + 8] |= 1
    return content


def declare_huge_size(content):
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, 4_000_000_000)
    return content


def flip_data_bit(content):
    content[content.index(b"PK\1\2") - 100] ^= 1
    return content


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize(
    ("modify", "message"),
    [
        (set_encryption_flag, "is encrypted"),
        (declare_huge_size, "limit is 100 times"),
        (flip_data_bit, "archive is damaged"),
        (lambda content: content[: len(content) // 2], "archive is damaged"),
        (lambda content: b"", "archive is damaged"),
    ],
)
def test_invalid_archive_is_an_input_that_is_refused(tmp_path, create_study, modify, message, compression):
    path = write_archive(tmp_path / "in/a.zip", create_study("Doe John/"), compression)
    path.write_bytes(modify(bytearray(path.read_bytes())))
    (source,) = find_inputs([path.parent])
    with pytest.raises(InputError, match=rf"a\.zip: .*{message}") as caught:
        read_scan(source.path)
    assert "Doe" not in str(caught.value)


@pytest.mark.parametrize(
    ("members", "compression", "message"),
    [
        ({"a.nii": b"x", "b/a.nii": b"x"}, zipfile.ZIP_STORED, "2 images: a.nii, b/a.nii"),
        ({"inner.zip": b"x"}, zipfile.ZIP_STORED, "archive within an archive"),
        ({"a.nii": b"x"}, zipfile.ZIP_BZIP2, "only Deflate"),
        ({"a.nii": b"x" * 500}, zipfile.ZIP_STORED, "not a NIfTI file"),
        ({"a.nii": b"x" * 2000}, zipfile.ZIP_STORED, "The scan unpacks to"),
    ],
)
def test_unusable_content_is_refused(tmp_path, monkeypatch, members, compression, message):
    monkeypatch.setattr(limits, "MAX_UNPACKED_SCAN_BYTES", 1000)
    with pytest.raises(InputError, match=message):
        read_scan(write_archive(tmp_path / "a.zip", members, compression))
