"""Time and memory through the CLI and the Python API, on small and large inputs. Run it on an idle machine."""

import re
from functools import partial

import numpy as np

import localshapeseg
from localshapeseg import phantoms
from localshapeseg.augmentation.patch_sampler import PatchSampler
from localshapeseg.io import write_scan
from localshapeseg.nn.optimizer import TrainingState
from localshapeseg.nn.trainer import BATCH_SIZES, TrainerConfig, train_network
from localshapeseg.progress import NO_PROGRESS
from localshapeseg.training.training_set import prepare_training_set

from .benchmark_utils import (
    create_parser,
    link_files,
    run_cli,
    run_segment_command,
    train_ct_model,
    train_five_patient_model,
)
from .data import ACDC_DIRECTORY, SUNNYBROOK_DIRECTORY, get_label_path, list_images, load_acdc_draw, render_simulated_ct
from .tables import print_table
from .timing import limit_cores, measure_median_duration_s

CINE_DIRECTORY = SUNNYBROOK_DIRECTORY / "SCD0000101/dicom"
REPEAT_COUNT = 3
STEP_COUNT = 100
MATRIX_SIZE = 2000


def write_cached_phantom(work_directory, name, **options):
    path = work_directory / f"{name}.nii.gz"
    if not path.exists():
        write_scan(phantoms.generate_mr_stack(0, **options).scan, path)
    return path


def render_ct_images(work_directory):
    """Return the paths of the first simulated validation CT, at 1 mm and at 0.45 mm."""
    coarse_directory = render_simulated_ct(work_directory, "validation")
    fine_directory = render_simulated_ct(work_directory, "validation", 0.45, case_count=1)
    return list_images(coarse_directory)[0], list_images(fine_directory)[0]


def train_on_copies(directory, image_path):
    """Run `train --effort quick` on 16 links to `image_path`, and return its ResourceUsage."""
    for subdirectory, source_path in (("images", image_path), ("labels", get_label_path(image_path))):
        link_files(directory / subdirectory, [])
        for index in range(16):
            (directory / subdirectory / f"{index}.nii.gz").symlink_to(source_path.resolve())
    options = "-o", directory / "model.lss", "--effort", "quick"
    return run_cli("train", directory / "images", directory / "labels", *options)


def report_cli_speed(work_directory, mr_model_path, ct_model_path):
    write_phantom = partial(write_cached_phantom, work_directory)
    coarse_ct_path, fine_ct_path = render_ct_images(work_directory)
    mr_inputs = {
        "One ACDC volume": list_images(ACDC_DIRECTORY / "validation")[0],
        "40 ACDC volumes": ACDC_DIRECTORY / "validation/images",
        "A DICOM cine of 12 slices and 20 phases": CINE_DIRECTORY,
        "A phantom of 10 slices": write_phantom("10_slices", shape=(10, 128, 128)),
        "A phantom of 100 slices": write_phantom("100_slices", shape=(100, 128, 128), spacing=(1, 1.8, 1.8)),
        "A phantom of 20 phases": write_phantom("20_phases", phase_count=20),
        "A phantom of 200 phases": write_phantom("200_phases", phase_count=200),
    }
    ct_inputs = {"A simulated CT at 1 mm": coarse_ct_path, "A simulated CT at 0.45 mm": fine_ct_path}
    usages = {"--help": run_cli("--help")}
    for model_path, inputs in ((mr_model_path, mr_inputs), (ct_model_path, ct_inputs)):
        for name, input_path in inputs.items():
            usages[name] = run_segment_command(model_path, input_path, work_directory / "speed")
    usages["demo"] = run_cli("demo", "-o", work_directory / "demo")
    usages["train --effort quick on 16 copies of that CT"] = train_on_copies(work_directory / "clinical", fine_ct_path)
    rows = [[name, f"{u.wall_s:.2f}", f"{u.cpu_s:.2f}", f"{u.peak_mb:.0f}"] for name, u in usages.items()]
    print_table(["CLI, from a cold start", "Wall s", "CPU s", "Peak MB"], rows)


def report_api_speed(work_directory, mr_model_path, ct_model_path):
    rows, (coarse_ct_path, fine_ct_path) = [], render_ct_images(work_directory)
    for name, model_path, input_path in (
        ("ACDC volume", mr_model_path, list_images(ACDC_DIRECTORY / "validation")[0]),
        ("DICOM cine", mr_model_path, CINE_DIRECTORY),
        ("Simulated CT at 1 mm", ct_model_path, coarse_ct_path),
        ("Simulated CT at 0.45 mm", ct_model_path, fine_ct_path),
    ):
        model, scan = localshapeseg.load(model_path), localshapeseg.read_scan(input_path)
        labels = model.segment(scan).labels
        lv_centroid = np.argwhere(labels.voxels[0] == 3).mean(axis=0)
        point = localshapeseg.BorderPoint(tuple(scan.grid.to_patient(lv_centroid)))
        calls = (
            partial(localshapeseg.read_scan, input_path),
            partial(model.segment, scan),
            partial(model.correct, labels, [point]),
        )
        rows.append([name, *(f"{measure_median_duration_s([call] * REPEAT_COUNT):.2f}" for call in calls)])
    print_table(["Python, wall s", "read_scan", "segment", "correct"], rows)


def count_step_flops(network, patch_size):
    """Count the FLOPs of one 2-D training step: three products per weight matrix, or two for the stem."""
    flop_count = 0
    for name, shape in network.weight_shapes.items():
        if len(shape) == 2:
            level = int((re.findall(r"\d", name) or [0])[0]) + name.startswith(("shrink", "grow"))
            pixel_count = BATCH_SIZES[2] * np.prod(patch_size) / 4 ** (level + 1)
            flop_count += 2 * (2 if name == "stem" else 3) * np.prod(shape) * pixel_count
    return flop_count


def report_training_throughput(model_path):
    """Compare a training step with the sgemm peak. This pins the process to one core."""
    network = localshapeseg.load(model_path).predictor.network
    training_set = prepare_training_set(load_acdc_draw("a"), NO_PROGRESS)
    sampler = PatchSampler(training_set.samples, training_set.input_config)
    matrix = np.ones((MATRIX_SIZE, MATRIX_SIZE), np.float32)

    def run_steps():
        state = TrainingState.from_weights(network.initialize_weights(np.random.default_rng(0)))
        train_network(network, state, sampler.sample_batch, range(STEP_COUNT), TrainerConfig(), lambda _: None)

    limit_cores(1)
    peak_gflops = 2 * MATRIX_SIZE**3 / measure_median_duration_s([lambda: matrix @ matrix] * REPEAT_COUNT) / 1e9
    step_s = measure_median_duration_s([run_steps] * REPEAT_COUNT) / STEP_COUNT
    gflops = count_step_flops(network, training_set.input_config.patch_size) / step_s / 1e9
    row = [f"{step_s * 1000:.1f}", f"{gflops:.0f}", f"{peak_gflops:.0f}", f"{gflops / peak_gflops:.0%}"]
    print_table(["Training step on one core, ms", "GFLOPS", "sgemm peak, GFLOPS", "Fraction of the peak"], [row])


def main():
    work_directory = create_parser(__doc__).parse_args().work_directory
    mr_model_path, ct_model_path = train_five_patient_model(work_directory, "a"), train_ct_model(work_directory)
    report_cli_speed(work_directory, mr_model_path, ct_model_path)
    report_api_speed(work_directory, mr_model_path, ct_model_path)
    report_training_throughput(mr_model_path)


if __name__ == "__main__":
    main()
