import numpy as np
import pytest

from localshapeseg.datasets.sunnybrook import read_sunnybrook_cases
from localshapeseg.errors import InputError
from support.dicom_studies import assert_same_voxels, create_classic_datasets, generate_small_heart, write_datasets

PATIENT = "SCD0000101"


def test_public_download_layout(tmp_path):
    cine = generate_small_heart(phase_count=4).scan
    for number, dataset in enumerate(create_classic_datasets(cine), 1):
        write_datasets([dataset], tmp_path / f"SCD_IMAGES_01/{PATIENT}/CINESAX_300", name=f"IM-0003-{number:04}.dcm")
    (directory := tmp_path / "SCD_ManualContours/SC-HF-I-01/contours-manual/IRCCI-expert").mkdir(parents=True)
    for name, low, high in [("0012-i", 10, 20), ("0012-o", 8, 22), ("0010-i", 12, 18), ("0012-p1", 0, 5)]:
        points = [(low + 5, low), (high + 5, low), (high + 5, high), (low + 5, high)]
        np.savetxt(directory / f"IM-0001-{name}contour-manual.txt", points)
    with pytest.raises(InputError, match=f"no contours of {PATIENT}"):
        read_sunnybrook_cases(tmp_path, [PATIENT])
    (tmp_path / "scd_patientdata.csv").write_text(f"PatientID,OriginalID,Gender\n{PATIENT},SC-HF-I-1,Male\n")
    (ed, es), scans = read_sunnybrook_cases(tmp_path, [PATIENT])
    for scan, phase in zip([ed.scan, es.scan, *scans], [3, 1, 0, 2], strict=True):
        assert_same_voxels(scan, cine, np.rint(cine.voxels[[phase]]))
    expected = np.zeros((2, *cine.grid.shape), np.uint8)
    expected[0, 2, 8:22, 13:27], expected[0, 2, 10:20, 15:25], expected[1, 2, 12:18, 17:23] = 2, 3, 3
    assert_same_voxels(ed.labels, cine, expected[:1])
    assert_same_voxels(es.labels, cine, expected[1:])
    assert [(s.value, s.role) for s in es.labels.structures] == [(1, "rv"), (2, "myocardium"), (3, "lv")]
    with pytest.raises(InputError, match="no directory named SCD0000201"):
        read_sunnybrook_cases(tmp_path, ["SCD0000201"])


def test_converted_cohort(shared_data):
    cases, scans = read_sunnybrook_cases(shared_data / "sunnybrook_cohort/train", ["SCD0000601"])
    volumes_ml = [(case.labels.voxels == 3).sum() * case.labels.grid.voxel_ml for case in cases]
    assert volumes_ml == pytest.approx([156.4, 113.1], abs=0.1)
    assert [scan.name for scan in scans] == ["SCD0000601_systole", "SCD0000601_diastole"]
