"""CPU time and peak memory of reading and writing files, at a typical size and at ten times that size. Linux only.

Each task runs in a new process that imports this module. The input generators therefore import their dependencies
lazily, so that these do not count toward a task's memory.
"""

import multiprocessing
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from localshapeseg import io
from localshapeseg.datasets import find_cases

from .tables import print_header, print_row


def write_dicom_cine(directory, slice_count, phase_count, syntax="ExplicitVRLittleEndian"):
    from pydicom import uid

    from localshapeseg import phantoms
    from support.dicom_studies import create_classic_datasets, write_datasets
    from support.scans import replace_voxels

    scan = phantoms.generate_mr_stack(0, shape=(1, 256, 256), spacing=(8, 1.4, 1.4)).scan
    cine = replace_voxels(scan, np.broadcast_to(scan.voxels, (phase_count, slice_count, 256, 256)))
    output_directory = directory / f"cine_{slice_count}_{phase_count}_{syntax}"
    return write_datasets(create_classic_datasets(cine), output_directory, syntax=getattr(uid, syntax))


def write_ct(directory):
    """Write a 500 x 500 x 400 CT and its labels, and return both paths."""
    from localshapeseg import phantoms

    case = phantoms.generate_ct_volume(0, field_of_view_mm=(160, 200, 200))
    grid = replace(case.scan.grid, shape=(400, 500, 500), steps=case.scan.grid.steps / 5)
    image, labels = (volume.voxels.repeat(5, 1).repeat(5, 2).repeat(5, 3) for volume in (case.scan, case.labels))
    image += np.random.default_rng(0).integers(-30, 30, image.shape, np.int16)
    image_path, label_path = directory / "ct.nii.gz", directory / "ct_labels.nii"
    io.write_scan(replace(case.scan, voxels=image, grid=grid), image_path)
    io.write_labels(replace(case.labels, voxels=labels, grid=grid), label_path)
    return image_path, label_path


def write_dataset(directory, case_count):
    from localshapeseg import phantoms

    case = phantoms.generate_mr_stack(0, shape=(10, 256, 216), spacing=(10, 1.5, 1.5))
    output_directory = directory / f"dataset_{case_count}"
    io.write_scan(case.scan, output_directory / "a0.nii.gz")
    io.write_labels(case.labels, output_directory / "a0_gt.nii.gz")
    for index in range(1, case_count):
        for suffix in (".nii.gz", "_gt.nii.gz"):
            (output_directory / f"a{index}{suffix}").hardlink_to(output_directory / f"a0{suffix}")
    return output_directory


def compress_labels(path):
    io.write_labels(io.read_labels(path), path.with_suffix(".nii.gz"))


def measure_task(function, path):
    """Return the CPU seconds of `function(path)`, lazy imports included, and the process's peak memory in MB."""
    start_s = time.process_time()
    function(path)
    peak_kb = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return time.process_time() - start_s, int(peak_kb) / 1000


def main():
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as directory_name, context.Pool(1, maxtasksperchild=1) as pool:
        directory = Path(directory_name)
        ct_image_path, ct_label_path = write_ct(directory)
        print_header("Task", "CPU time", "Peak memory")
        for task, function, path in [
            ("Read a DICOM cine, 12 slices x 20 phases", io.read_scan, write_dicom_cine(directory, 12, 20)),
            ("The same, but in lossless JPEG", io.read_scan, write_dicom_cine(directory, 12, 20, "JPEGLosslessSV1")),
            ("Uncompressed, with 120 slices", io.read_scan, write_dicom_cine(directory, 120, 20)),
            ("Uncompressed, with 200 phases", io.read_scan, write_dicom_cine(directory, 12, 200)),
            ("Read a 500 x 500 x 400 CT from .nii.gz", io.read_scan, ct_image_path),
            ("Read its labels and write them as .nii.gz", compress_labels, ct_label_path),
            ("Check 50 training cases", find_cases, write_dataset(directory, 50)),
            ("Check 500 training cases", find_cases, write_dataset(directory, 500)),
        ]:
            cpu_s, peak_mb = pool.apply(measure_task, (function, path))
            print_row(task, f"{cpu_s:.1f} s", f"{peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
