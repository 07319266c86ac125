"""Running the CLI with its time and memory measured, and caching the models that it trains."""

import argparse
import importlib.util
import json
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from support.output_directories import read_summary

from .data import (
    ACDC_LABEL_VALUES,
    SHARED_DIRECTORY,
    get_label_path,
    list_acdc_images,
    list_images,
    read_acdc_draws,
    render_simulated_ct,
)

ACDC_NAMES_OPTION = ("--names", ",".join(f"{name}={value}" for name, value in ACDC_LABEL_VALUES.items()))
SCRATCH_OPTIONS = (*ACDC_NAMES_OPTION, "--base", "none")
_CT_NAMES_OPTION = ("--names", "myocardium=1,la=2,lv=3,ra=4,rv=5,aorta=6,pulmonary_artery=7")

# A child process inherits its parent's ru_maxrss, so a small intermediate process starts the measured one.
_MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start_s = time.perf_counter()
exit_code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(exit_code)
"""


@dataclass(frozen=True)
class ResourceUsage:
    """Time and memory of one command. `peak_mb` is the maximum resident set size of its largest process."""

    wall_s: float
    cpu_s: float
    peak_mb: float


def create_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work_directory", type=Path, metavar="WORK", help="directory for results and cached models")
    return parser


@cache
def import_scorer():
    """Import ../shared/tools/score.py, which scores label maps independently of localshapeseg."""
    spec = importlib.util.spec_from_file_location("score", SHARED_DIRECTORY / "tools/score.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def run_cli(*arguments, check=True):
    """Run `localshapeseg` with `arguments` in a new process, and return its ResourceUsage."""
    command = [sys.executable, "-c", _MEASUREMENT_SCRIPT, sys.executable, "-m", "localshapeseg", *map(str, arguments)]
    return ResourceUsage(*map(float, subprocess.run(command, stdout=subprocess.PIPE, check=check).stdout.split()))


def run_segment_command(model_path, input_path, output_directory):
    """Segment into an emptied `output_directory`. The exit code is ignored, because failed cases are scored too."""
    shutil.rmtree(output_directory, ignore_errors=True)
    usage = run_cli("segment", model_path, input_path, "-o", output_directory, check=False)
    assert read_summary(output_directory)
    return usage


def link_files(directory, paths):
    """Recreate `directory` with a symbolic link to each of `paths`, and return it."""
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    for path in paths:
        (directory / path.name).symlink_to(path.resolve())
    return directory


def train_cached_model(work_directory, name, image_paths, *options):
    """Run `localshapeseg train` with `options` unless `work_directory`/`name`.lss exists, and return that path."""
    model_path = work_directory / f"{name}.lss"
    if not model_path.exists():
        image_directory = link_files(work_directory / name / "images", image_paths)
        label_directory = link_files(work_directory / name / "labels", map(get_label_path, image_paths))
        usage = run_cli("train", image_directory, label_directory, "-o", model_path, *options)
        model_path.with_suffix(".json").write_text(json.dumps(asdict(usage)))
    return model_path


def read_training_usage(model_path):
    """Return the ResourceUsage that `train_cached_model` recorded for `model_path`."""
    return ResourceUsage(**json.loads(model_path.with_suffix(".json").read_text()))


def train_five_patient_model(work_directory, draw, effort="standard"):
    image_paths, options = list_acdc_images(read_acdc_draws()[draw]), (*SCRATCH_OPTIONS, "--effort", effort)
    return train_cached_model(work_directory, f"five-{draw}-{effort}", image_paths, *options)


def train_ct_model(work_directory):
    image_paths = list_images(render_simulated_ct(work_directory, "train"))
    return train_cached_model(work_directory, "ct", image_paths, *_CT_NAMES_OPTION)
