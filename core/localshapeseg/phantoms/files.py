"""Writes generated cases as a data set."""

import os
from pathlib import Path

from ..io import write_labels, write_scan
from .scans import generate_ct_volume, generate_mr_stack


def write_phantoms(
    folder: str | os.PathLike[str], count: int, *, first_seed: int = 0, phases: int = 1, volumes: bool = False
) -> tuple[Path, Path]:
    """Write stacks or volumes as NIfTI into `folder`/images and `folder`/labels, and return those two directories."""
    images, labels = Path(folder, "images"), Path(folder, "labels")
    images.mkdir(parents=True, exist_ok=True)
    labels.mkdir(exist_ok=True)
    for seed in range(first_seed, first_seed + count):
        case = generate_ct_volume(seed, phase_count=phases) if volumes else generate_mr_stack(seed, phase_count=phases)
        write_scan(case.scan, images / f"{case.scan.name}.nii.gz")
        write_labels(case.labels, labels / f"{case.scan.name}.nii.gz")
    return images, labels
