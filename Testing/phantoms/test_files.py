import numpy as np

from localshapeseg.datasets import find_cases
from localshapeseg.io import read_scan
from localshapeseg.phantoms import generate_mr_stack, write_phantoms


def test_written_phantoms_are_a_training_set(tmp_path):
    cases, expected = find_cases(*write_phantoms(tmp_path, 2, first_seed=5)), generate_mr_stack(6)
    assert len(cases) == 2
    assert np.array_equal(cases[1].labels.voxels, expected.labels.voxels)
    assert cases[1].scan.grid.is_aligned_with(expected.scan.grid)


def test_files_are_named_by_seed_and_hold_all_phases(tmp_path):
    directories = write_phantoms(tmp_path, 1, first_seed=100, phases=2)
    assert directories == (tmp_path / "images", tmp_path / "labels")
    assert [path.name for directory in directories for path in directory.iterdir()] == ["phantom_100.nii.gz"] * 2
    assert len(read_scan(directories[0] / "phantom_100.nii.gz").voxels) == 2
