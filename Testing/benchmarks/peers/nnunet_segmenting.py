"""Time and peak memory of segmenting ACDC volumes from file to file, against nnU-Net's 2-D model.

nnU-Net plans its network from all ACDC training patients. Its weights stay untrained, since its time does not depend
on them. It runs one fold instead of five, without worker processes, which is its fastest and smallest configuration.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout, suppress
from itertools import count, takewhile
from pathlib import Path

import psutil

from ..benchmark_utils import ResourceUsage
from ..data import ACDC_DIRECTORY, ACDC_LABEL_VALUES, get_label_path, list_images
from ..tables import print_header, print_row
from ..timing import Stopwatch, limit_cores
from .common import create_peer_parser

_DATASET_NAME = "Dataset027_ACDC"
_POLL_INTERVAL_S = 0.02
_CHILD_REFRESH_POLL_COUNT = 25  # listing child processes at every poll would slow the measured process

# nnU-Net's own command starts a thread for every core of the machine, whatever the CPU affinity.
_PREDICT_SCRIPT = """
import sys, torch
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
model, mirroring, output, *images = sys.argv[1:]
predictor = nnUNetPredictor(use_mirroring=mirroring == "True", device=torch.device("cpu"), allow_tqdm=False)
predictor.initialize_from_trained_model_folder(model, (0,))
predictor.predict_from_files_sequential([[image] for image in images], [f"{output}/{i}" for i in range(len(images))])
"""


def write_nnunet_model(work_directory, model_directory):
    """Write `model_directory` as nnU-Net's training would, with untrained weights."""
    import torch
    from nnunetv2.experiment_planning.dataset_fingerprint.fingerprint_extractor import DatasetFingerprintExtractor
    from nnunetv2.experiment_planning.experiment_planners.default_experiment_planner import ExperimentPlanner
    from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer
    from nnunetv2.utilities.plans_handling.plans_handler import PlansManager

    cases = {
        path.name: {"images": [str(path)], "label": str(get_label_path(path))}
        for path in list_images(ACDC_DIRECTORY / "train")
    }
    dataset_json = {
        "channel_names": {"0": "cineMRI"},
        "labels": {"background": 0, **ACDC_LABEL_VALUES},
        "numTraining": len(cases),
        "file_ending": ".nii.gz",
        "dataset": cases,
    }
    (model_directory / "fold_0").mkdir(parents=True, exist_ok=True)
    for directory in (work_directory / "raw" / _DATASET_NAME, model_directory):
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "dataset.json").write_text(json.dumps(dataset_json))
    DatasetFingerprintExtractor(_DATASET_NAME, num_processes=1, verbose=True).run()
    plans, class_count = PlansManager(ExperimentPlanner(_DATASET_NAME).plan_experiment()), len(ACDC_LABEL_VALUES) + 1
    network = nnUNetTrainer.build_network_architecture(plans, plans.get_configuration("2d"), 1, class_count, False)
    checkpoint = {
        "network_weights": network.state_dict(),
        "trainer_name": "nnUNetTrainer",
        "init_args": {"configuration": "2d"},
        "inference_allowed_mirroring_axes": (0, 1),
    }
    torch.save(checkpoint, model_directory / "fold_0/checkpoint_final.pth")
    shutil.copy(work_directory / "preprocessed" / _DATASET_NAME / "nnUNetPlans.json", model_directory / "plans.json")


def measure_command(command, image_paths):
    """Run `command` OUTPUT_DIRECTORY `image_paths`. The returned `peak_mb` is summed over the process tree."""
    stopwatch, peak_bytes = Stopwatch(), 0
    with tempfile.TemporaryDirectory() as output_directory, tempfile.TemporaryFile("w+") as log:
        arguments, start_cpu_s = [*command, output_directory, *image_paths], time.process_time()
        with stopwatch.measure_time(), psutil.Popen(arguments, stdout=log, stderr=subprocess.STDOUT) as process:
            for poll_index in takewhile(lambda _: process.poll() is None, count()):
                with suppress(psutil.NoSuchProcess):
                    if poll_index % _CHILD_REFRESH_POLL_COUNT == 0:
                        process_tree = [process, *process.children(recursive=True)]
                    peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in process_tree))
                time.sleep(_POLL_INTERVAL_S)
        if len(list(Path(output_directory).glob("*.nii.gz"))) != len(image_paths):
            log.seek(0)
            sys.exit(log.read())
    polling_cpu_s = time.process_time() - start_cpu_s
    return ResourceUsage(stopwatch.wall_s, stopwatch.cpu_s - polling_cpu_s, peak_bytes / 1e6)


def main():
    parser = create_peer_parser(__doc__)
    parser.add_argument("model_path", type=Path, metavar="MODEL", help="a LocalShapeSeg model trained on ACDC")
    parser.add_argument("work_directory", type=Path, metavar="WORK", help="directory for nnU-Net's cached model")
    parser.add_argument("--volumes", dest="volume_counts", type=int, nargs="+", default=[1, 4], help="batch sizes")
    options = parser.parse_args()
    limit_cores(options.core_count)
    work_directory = options.work_directory.resolve()
    os.environ.update({f"nnUNet_{name}": str(work_directory / name) for name in ("raw", "preprocessed", "results")})
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # pip installs packages with their bytecode
    model_directory = work_directory / "results/2d"
    if not (model_directory / "plans.json").exists():
        with redirect_stdout(sys.stderr):
            write_nnunet_model(work_directory, model_directory)
    commands = {
        "LocalShapeSeg": [sys.executable, "-m", "localshapeseg", "segment", options.model_path, "-o"],
        "nnU-Net": [sys.executable, "-c", _PREDICT_SCRIPT, model_directory, "True"],
        "nnU-Net without mirroring": [sys.executable, "-c", _PREDICT_SCRIPT, model_directory, "False"],
    }
    image_paths = list_images(ACDC_DIRECTORY / "validation")
    measure_command(commands["LocalShapeSeg"], image_paths[:1])  # two warm-up runs fill the file and bytecode caches
    measure_command(commands["nnU-Net"], [])
    print_header("", "Volumes", "CPU s", "Wall s", "Peak MB")
    for volume_count in options.volume_counts:
        for name, command in commands.items():
            usage = measure_command(command, image_paths[:: len(image_paths) // volume_count][:volume_count])
            print_row(name, volume_count, f"{usage.cpu_s:.1f}", f"{usage.wall_s:.1f}", f"{usage.peak_mb:.0f}")


if __name__ == "__main__":
    main()
