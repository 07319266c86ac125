"""Resident memory of `localshapeseg segment` and its workers over a batch of tiny cases."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

import localshapeseg
from localshapeseg.io import write_scan
from localshapeseg.phantoms import generate_mr_stack

from .tables import print_header, print_row

PHANTOM_OPTIONS = {"shape": (3, 40, 40), "spacing": (12.0, 4.0, 4.0)}
MEASUREMENT_COUNT = 10


def write_inputs(directory, case_count):
    """Write the model tiny.lss, and `case_count` scans in images/."""
    phantoms = [generate_mr_stack(seed, **PHANTOM_OPTIONS) for seed in range(5)]
    localshapeseg.train(phantoms, base="none", steps=60).save(directory / "tiny.lss")
    for index in range(case_count):
        path = directory / "images" / f"{index}.nii.gz"
        if index < len(phantoms):
            write_scan(phantoms[index].scan, path)
        else:
            shutil.copy(path.with_name(f"{index % len(phantoms)}.nii.gz"), path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", dest="case_count", type=int, default=1000)
    parser.add_argument("--jobs", dest="job_count", type=int, default=2)
    options = parser.parse_args()
    command = [sys.executable, *f"-m localshapeseg segment tiny.lss images -o out --jobs {options.job_count}".split()]
    with tempfile.TemporaryDirectory() as directory:
        write_inputs(Path(directory), options.case_count)
        print_header("Finished cases", "Main process MB", "Largest worker MB")
        with psutil.Popen(command, cwd=directory, stderr=subprocess.PIPE, text=True) as process:
            case_messages = (message for message in process.stderr if message.partition(":")[0].isdecimal())
            for finished_count, _ in enumerate(case_messages, 1):
                if finished_count % max(options.case_count // MEASUREMENT_COUNT, 1) == 0:
                    with suppress(psutil.NoSuchProcess):
                        worker_rss = max((child.memory_info().rss for child in process.children()), default=0)
                        print_row(finished_count, f"{process.memory_info().rss / 1e6:.1f}", f"{worker_rss / 1e6:.1f}")
        print(f"\n{len(list(Path(directory, 'out').glob('*.nii.gz')))} label maps were written.")


if __name__ == "__main__":
    main()
