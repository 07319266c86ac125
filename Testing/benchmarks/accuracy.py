"""Train and segment through the CLI with default settings, and score the validation cases independently."""

import numpy as np

import localshapeseg
from localshapeseg.inference.fusion import resample_to_native_classes
from support.output_directories import read_summary
from support.scans import compute_mean_dice

from .benchmark_utils import (
    ACDC_NAMES_OPTION,
    SCRATCH_OPTIONS,
    create_parser,
    import_scorer,
    link_files,
    read_training_usage,
    run_segment_command,
    train_cached_model,
    train_ct_model,
    train_five_patient_model,
)
from .data import (
    ACDC_DIRECTORY,
    HIPPOCAMPUS_DIRECTORY,
    SUNNYBROOK_DIRECTORY,
    find_split_cases,
    list_acdc_images,
    list_images,
    read_acdc_draws,
    render_simulated_ct,
)
from .tables import print_table

_THOROUGH_OPTIONS = (*SCRATCH_OPTIONS, "--effort", "thorough")
_SUNNYBROOK_CONFIGURATIONS = ("five", "unlabelled", "all")


def train_five_patient_models(work_directory, effort="standard"):
    return [train_five_patient_model(work_directory, draw, effort) for draw in read_acdc_draws()]


def train_single_patient_models(work_directory):
    return [
        train_cached_model(work_directory, patient, list_acdc_images([patient]), *SCRATCH_OPTIONS)
        for patient in read_acdc_draws()["a"]
    ]


def train_semi_supervised_model(work_directory):
    labeled_paths = list_acdc_images(read_acdc_draws()["a"])
    unlabeled_paths = sorted(set(list_images(ACDC_DIRECTORY / "train")) - set(labeled_paths))
    options = (*_THOROUGH_OPTIONS, "--unlabelled", link_files(work_directory / "unlabelled", unlabeled_paths))
    return train_cached_model(work_directory, "five-unlabelled", labeled_paths, *options)


def train_all_patient_model(work_directory):
    return train_cached_model(work_directory, "all", list_images(ACDC_DIRECTORY / "train"), *_THOROUGH_OPTIONS)


def fine_tune_models(work_directory, patient_groups):
    return [
        train_cached_model(work_directory, f"tuned-{name}", list_acdc_images(patients), *ACDC_NAMES_OPTION)
        for name, patients in patient_groups.items()
    ]


def fine_tune_all_patient_model(work_directory):
    image_paths = list_images(ACDC_DIRECTORY / "train")
    return train_cached_model(work_directory, "tuned-all", image_paths, *ACDC_NAMES_OPTION, "--effort", "thorough")


def train_hippocampus_model(work_directory, case_count):
    image_paths = list_images(HIPPOCAMPUS_DIRECTORY / "train")[:case_count]
    return train_cached_model(work_directory, f"hippocampus-{case_count}", image_paths)


# Each value takes the work directory and returns model paths.
CONFIGURATIONS = {
    "tuned-five": lambda directory: fine_tune_models(directory, read_acdc_draws()),
    "tuned-one": lambda directory: fine_tune_models(directory, {name: [name] for name in read_acdc_draws()["a"]}),
    "tuned-all": lambda directory: [fine_tune_all_patient_model(directory)],
    "five": train_five_patient_models,
    "five-quick": lambda directory: train_five_patient_models(directory, "quick"),
    "one": train_single_patient_models,
    "unlabelled": lambda directory: [train_semi_supervised_model(directory)],
    "all": lambda directory: [train_all_patient_model(directory)],
    "ct": lambda directory: [train_ct_model(directory)],
    "hippocampus": lambda directory: [train_hippocampus_model(directory, 40)],
    "hippocampus-five": lambda directory: [train_hippocampus_model(directory, 5)],
}


def compute_network_class_map(result):
    """Return the (z, y, x) classes that the network predicts in the ROI of a one-phase `result`, without the prior."""
    class_map, space = np.zeros(result.scan.grid.shape, np.uint8), result.space
    for phase in result.phases:
        scores = np.log(phase.probabilities + 1e-9)
        space.orient(class_map)[space.to_native_box(phase.box)] = resample_to_native_classes(scores, space, phase.box)
    return class_map


def evaluate_model(model_path, validation_directory):
    """Return {column title: formatted value} for one model."""
    output_directory, is_cardiac = (
        model_path.with_suffix(".results"),
        validation_directory.is_relative_to(ACDC_DIRECTORY),
    )
    training_usage = read_training_usage(model_path)
    segment_usage = run_segment_command(model_path, validation_directory / "images", output_directory)
    scores = import_scorer().score_labels(output_directory, validation_directory / "labels", cardiac=is_cardiac)
    model = localshapeseg.load(model_path)
    network_dice = [
        compute_mean_dice(compute_network_class_map(model.segment(case.scan)), case.labels.voxels[0])
        for case in ([] if model.base else find_split_cases(validation_directory))
    ]
    return {
        "Dice": f"{scores['dice']['mean']:.4f}",
        "Network only": f"{np.mean(network_dice or np.nan):.4f}",
        "Worst volume": f"{scores['worst_case_dice']:.3f}",
        "HD95 mm": f"{scores['hd95_mm']['mean']:.1f}",
        "Anatomical errors": f"{scores.get('cases_with_anatomical_errors', np.nan):.1f}",
        "Flagged": str(sum(row["status"] != "ok" for row in read_summary(output_directory).values())),
        "LV EF error": f"{scores.get('lv_ef_error_points', np.nan):.1f}",
        "RV EF error": f"{scores.get('rv_ef_error_points', np.nan):.1f}",
        "Training wall s": f"{training_usage.wall_s:.0f}",
        "Training CPU s": f"{training_usage.cpu_s:.0f}",
        "Wall s per volume": f"{segment_usage.wall_s / scores['count']:.2f}",
        "Peak MB": f"{segment_usage.peak_mb:.0f}",
        **{f"Dice {value}": f"{dice:.3f}" for value, dice in scores["dice"].items() if value != "mean"},
    }


def report_accuracy(work_directory, configuration):
    if configuration == "ct":
        validation_directory = render_simulated_ct(work_directory, "validation")
    else:
        validation_directory = (HIPPOCAMPUS_DIRECTORY if "hippo" in configuration else ACDC_DIRECTORY) / "validation"
    model_paths = CONFIGURATIONS[configuration](work_directory)
    metrics = [evaluate_model(path, validation_directory) for path in model_paths]
    rows = [[path.stem, *row.values()] for path, row in zip(model_paths, metrics, strict=True)]
    if len(rows) > 1:
        means = np.array([row[1:] for row in rows], float).mean(axis=0)
        rows.append(["mean", *(f"{mean:.4g}" for mean in means)])
    print_table([configuration, *metrics[0]], rows)


def report_sunnybrook(work_directory, configurations):
    rows, output_directory = [], work_directory / "sunnybrook"
    for model_path in (path for name in configurations for path in CONFIGURATIONS[name](work_directory)):
        for patient_directory in sorted(SUNNYBROOK_DIRECTORY.iterdir()):
            run_segment_command(model_path, patient_directory / "dicom", output_directory)
            [label_path] = output_directory.glob("*.nii.gz")
            [status] = (row["status"] for row in read_summary(output_directory).values())
            scores = import_scorer().score_sunnybrook(label_path, patient_directory).values()
            rows.append([model_path.stem, patient_directory.name, *(f"{score:.3f}" for score in scores), status])
    print_table(["Sunnybrook", "Patient", "Endocardium", "Epicardium", "LV EF", "Reference EF", "Status"], rows)


def main():
    parser = create_parser(__doc__)
    parser.add_argument("configurations", nargs="*", default=["five"], help=f"any of: {', '.join(CONFIGURATIONS)}")
    options = parser.parse_args()
    for configuration in options.configurations:
        report_accuracy(options.work_directory, configuration)
    if configurations := [name for name in options.configurations if name in _SUNNYBROOK_CONFIGURATIONS]:
        report_sunnybrook(options.work_directory, configurations)


if __name__ == "__main__":
    main()
