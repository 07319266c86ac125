"""Paths and loaders of the public data sets in ../shared. Importing this module reads none of them."""

import json
import subprocess
import sys
from pathlib import Path

from localshapeseg.datasets import find_cases

SHARED_DIRECTORY = Path(__file__).resolve().parents[3] / "shared"
ACDC_DIRECTORY = SHARED_DIRECTORY / "data/acdc"
HIPPOCAMPUS_DIRECTORY = SHARED_DIRECTORY / "data/hippocampus"
SUNNYBROOK_DIRECTORY = SHARED_DIRECTORY / "data/sunnybrook"
ACDC_LABEL_VALUES = {"rv": 1, "myocardium": 2, "lv": 3}


def list_images(split_directory):
    """Return the sorted paths in `split_directory`/images."""
    return sorted(split_directory.glob("images/*"))


def get_label_path(image_path):
    return image_path.parents[1] / "labels" / image_path.name


def find_split_cases(split_directory, **options):
    """Call `find_cases` with `options` on the images/ and labels/ of `split_directory`."""
    return find_cases(split_directory / "images", split_directory / "labels", **options)


def read_acdc_draws():
    """Return {draw name: IDs of five training patients, one of each diagnosis}."""
    return json.loads((ACDC_DIRECTORY / "five_patients.json").read_text())


def list_acdc_images(patients, phases=("ED", "ES")):
    patterns = [f"*/images/{patient}_{phase}.nii.gz" for patient in patients for phase in phases]
    return [next(ACDC_DIRECTORY.glob(pattern)) for pattern in patterns]


def load_acdc_cases(patients, phases=("ED", "ES")):
    image_paths = list_acdc_images(patients, phases)
    return list(find_cases(image_paths, [get_label_path(path) for path in image_paths], names=ACDC_LABEL_VALUES))


def load_acdc_draw(draw):
    """Load ED and ES of the five patients of `draw`: "a", "b" or "c"."""
    return load_acdc_cases(read_acdc_draws()[draw])


def load_acdc_validation():
    return list(find_split_cases(ACDC_DIRECTORY / "validation", names=ACDC_LABEL_VALUES))


def render_simulated_ct(work_directory, split, spacing_mm=1.0, case_count=None):
    """Render the CT shapes of `split` unless they are cached, and return the directory of their images/ and labels/."""
    output_directory = work_directory / f"simulated-ct-{spacing_mm:g}mm" / split
    if not output_directory.exists():
        script, shape_directory = SHARED_DIRECTORY / "tools/simulate_ct.py", SHARED_DIRECTORY / "data/ct_shapes" / split
        options = ["--spacing", str(spacing_mm), *(["--count", str(case_count)] if case_count else [])]
        subprocess.run([sys.executable, script, shape_directory, output_directory, *options], check=True)
    return output_directory
