import shutil

from localshapeseg.io import read_scan
from support.dicom_studies import assert_same_voxels, create_classic_datasets, generate_small_heart, write_datasets
from support.slicer_host import user


def test_file_button_loads_a_zipped_study(host, panel, tmp_path):
    from LocalShapeSegLib.scene import volumes

    cine = generate_small_heart(phase_count=3).scan
    write_datasets(create_classic_datasets(cine), tmp_path / "export/DICOM/SE5")
    host.dialog_responses.append(shutil.make_archive(tmp_path / "study", "zip", tmp_path / "export"))
    user.click(panel.segment.ui.load_file)
    host.wait_until_idle()
    volume = panel.segment.settings.volume
    assert_same_voxels(volumes.read_scan(volume), cine)
    assert read_scan(volumes.list_dicom_files(volume)).dicom_frames  # as the DICOM SEG export does
