"""Table 1 of Üzümcü et al. on ACDC, menpofit on the same slices, and Dice on the validation patients.

    python -m benchmarks.ica_paper WORK [--menpofit PYTHON [--menpofit-folds N]]

Uses three mid-ventricular end-diastolic slices of 50 patients, in ten folds that each leave five patients out. The
network is trained only on the other 29 training patients, so no fold contains its training data.
Prints tables, and writes WORK/ica_errors.png (a plot) and WORK/ica_fits.png (slices with their fits).
"""

import subprocess
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage
from threadpoolctl import threadpool_limits

import localshapeseg
from localshapeseg.images.metrics import compare_masks
from localshapeseg.inference.fusion import compute_class_scores, resample_to_native_classes
from localshapeseg.options import TrainOptions
from localshapeseg.priors.aam import procrustes
from localshapeseg.priors.aam.landmarks import compute_landmarks
from localshapeseg.priors.aam.training import learn_submodel
from localshapeseg.training.model_training import learn_prior
from localshapeseg.training.shape_samples import create_shape_samples
from localshapeseg.training.training_set import prepare_training_set

from .benchmark_utils import create_parser
from .data import ACDC_LABEL_VALUES, load_acdc_cases
from .paper_data import (
    ACDC_STEP_COUNT,
    create_middle_samples,
    find_middle_slices,
    load_or_train_model,
    localize_case,
    plot_error_distributions,
    split_acdc_patients,
)
from .tables import print_table

PAPER_PIXEL_MM = 1.5625
FOLD_COUNT = 10
OFFSETS_PAPER_PX = 10 * np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j])
MODEL_OPTIONS = {
    "PCA, intensities": TrainOptions(method="aam-pca", energy="chan-vese"),
    "ICA, intensities": TrainOptions(method="aam-ica", energy="chan-vese"),
    "PCA, with probabilities": TrainOptions(method="aam-pca"),
    "ICA, with probabilities": TrainOptions(method="aam-ica"),
}
PAPER_OPTIONS = {f"{name}, 45 modes": replace(options, modes=45) for name, options in list(MODEL_OPTIONS.items())[:2]}
INITIALIZATION = "Initialization"
CANONICAL_SIZE_PX = 144


@dataclass
class ModelResults:
    """`errors` holds, by slice index, (initial states, landmarks) errors in paper pixels. State 0 has no offset."""

    errors: dict[int, np.ndarray] = field(default_factory=dict)
    durations_s: list[float] = field(default_factory=list)

    def format_cells(self, slice_indices, state_count=None):
        errors = np.array([self.errors[index][:state_count] for index in slice_indices])
        groups = [e[:, states] for e in (errors.mean(axis=2), errors.max(axis=2)) for states in (0, slice(1, None))]
        duration = f"{1000 * np.median(self.durations_s):.1f}" if self.durations_s else ""
        return [*(f"{np.median(group):.2f} ({np.percentile(group, 90):.2f})" for group in groups), duration]


class CrossValidation:
    def __init__(self, model, cases):
        stacks = [create_middle_samples(case, model) for case in cases]
        self.model, self.samples = model, [sample for stack in stacks for sample in stack]
        self.scan_ids = np.repeat(np.arange(len(stacks)), [len(stack) for stack in stacks])
        self.reference = reference = self.compute_slice_landmarks(range(len(self.samples)))
        self.reference_pixels = np.where(reference.is_mirrored[:, None], reference.shapes.conj(), reference.shapes)
        self.paper_pixel_scale = model.plan.pixel_mm / PAPER_PIXEL_MM
        self.results, self.submodels = defaultdict(ModelResults, {INITIALIZATION: ModelResults()}), {}
        self.prediction_s = np.median([measure_prediction_s(model, case) for case in cases[::FOLD_COUNT]])

    def compute_slice_landmarks(self, slice_indices):
        samples = [self.samples[index] for index in slice_indices]
        return compute_landmarks(samples, self.scan_ids[slice_indices], dict(enumerate(self.model.structures)))

    def split_slices(self, fold):
        """Patients are sorted by diagnosis, so each fold leaves out one of each diagnosis."""
        return np.flatnonzero(self.scan_ids % FOLD_COUNT != fold), np.flatnonzero(self.scan_ids % FOLD_COUNT == fold)

    def create_initial_states(self, submodel, index):
        """Return the mean shape in the reference pose, and then offset by 10 paper pixels along both axes, 4 ways."""
        offsets = np.append(0, np.roll(OFFSETS_PAPER_PX, index)) / self.paper_pixel_scale
        pose = procrustes.estimate_pose(submodel.mean_shape, self.reference.shapes[index] + offsets[:, None])
        return submodel.create_mean_states(*pose, self.reference.is_mirrored[[index] * len(offsets)])

    def fit_landmarks(self, submodel, index, state):
        return submodel.compute_landmarks(submodel.fit(self.samples[index].fit_input, self.model.topology, state))[0]

    def record_errors(self, name, index, landmarks):
        self.results[name].errors[index] = np.abs(landmarks - self.reference_pixels[index]) * self.paper_pixel_scale

    def run_fold(self, fold):
        training_indices, test_indices = self.split_slices(fold)
        samples = [self.samples[index] for index in training_indices]
        landmarks = self.compute_slice_landmarks(training_indices)
        for name, options in (PAPER_OPTIONS | MODEL_OPTIONS).items():
            prediction_s = self.prediction_s * (options.energy == "learned")
            submodel = learn_submodel(samples, landmarks, (0, 1, 2), self.model.topology, options)
            self.submodels[name, fold] = submodel
            for index in test_indices:
                states, start_s = self.create_initial_states(submodel, index), time.process_time()
                fits = [self.fit_landmarks(submodel, index, states[[k]]) for k in range(5)]
                self.results[name].durations_s.append((time.process_time() - start_s) / len(fits) + prediction_s)
                self.record_errors(name, index, np.array(fits))
                self.record_errors(INITIALIZATION, index, submodel.compute_landmarks(states))

    def run_menpofit_fold(self, fold, python_path):
        """Fit from the first two initial states. menpofit's patches cannot rotate, so slices are in canonical pose."""
        training_indices, test_indices = self.split_slices(fold)
        submodel = self.submodels[next(iter(MODEL_OPTIONS)), fold]
        rotations, translations = procrustes.estimate_pose(submodel.mean_shape, self.reference.shapes)
        poses = submodel.create_mean_states(rotations / np.abs(rotations), translations, self.reference.is_mirrored)
        center, axis = CANONICAL_SIZE_PX / 2 * (1 + 1j), np.arange(CANONICAL_SIZE_PX)
        grids = poses.to_pixels((axis + 1j * axis[:, None]).ravel() - center)
        images = [
            ndimage.map_coordinates(sample.fit_input.image, [grid.imag, grid.real], float, mode="nearest")
            for sample, grid in zip(self.samples, grids, strict=True)
        ]
        images = np.reshape(images, (-1, CANONICAL_SIZE_PX, CANONICAL_SIZE_PX))

        def to_canonical(index, pixels):
            pixels = pixels.conj() if poses.is_mirrored[index] else pixels
            points = (pixels - poses.translation[index]) / poses.rotation[index] + center
            return np.stack([points.imag, points.real], axis=-1)

        with tempfile.TemporaryDirectory() as directory:
            input_path, output_path = Path(directory, "input.npz"), Path(directory, "output.npz")
            np.savez(
                input_path,
                training_images=images[training_indices],
                training_landmarks=[to_canonical(index, self.reference_pixels[index]) for index in training_indices],
                test_images=images[test_indices],
                initial_landmarks=[
                    to_canonical(index, submodel.compute_landmarks(self.create_initial_states(submodel, index)[:2]))
                    for index in test_indices
                ],
            )
            script_path = Path(__file__).with_name("menpofit_peer.py")
            subprocess.run([python_path, "-W", "ignore", script_path, input_path, output_path], check=True)
            with np.load(output_path) as output:
                for name, fits, duration_s in zip(output["names"], output["fits"], output["durations_s"], strict=True):
                    self.results[f"menpofit: {name}"].durations_s.append(duration_s)
                    for index, points in zip(test_indices, fits @ [1j, 1], strict=True):
                        self.record_errors(f"menpofit: {name}", index, poses[[index]].to_pixels(points - center))

    def print_errors(self, slice_indices, state_count=None):
        header = [
            "Model",
            "Average, no offset",
            "Average, offset",
            "Maximum, no offset",
            "Maximum, offset",
            "ms per fit",
        ]
        rows = [[name, *results.format_cells(slice_indices, state_count)] for name, results in self.results.items()]
        slice_count = len(slice_indices)
        print(
            f"Median (90th percentile) point-to-point error on {slice_count} slices, in {PAPER_PIXEL_MM} mm pixels:\n"
        )
        print_table(header, rows)

    def plot_errors(self, path):
        figure = Figure(figsize=(9, 3.6), layout="constrained")
        for axes, title, states in zip(figure.subplots(1, 2), ("No offset", "Offset"), ([0], slice(1, 5)), strict=True):
            errors = {
                name: np.array(list(self.results[name].errors.values()))[:, states].mean(axis=2).ravel()
                for name in MODEL_OPTIONS
            }
            plot_error_distributions(axes, errors, "Average point-to-point error, px")
            axes.set_title(title)
        axes.legend()
        figure.savefig(path, dpi=90)

    def draw_fits(self, path):
        """Draw fits from an offset, on the slices at five percentiles of the intensity-only ICA model's error."""
        errors = self.results["ICA, intensities"].errors
        ranked_indices = sorted(errors, key=lambda index: errors[index][1].mean())
        figure = Figure(figsize=(12, 10), layout="constrained")
        for name, row in zip(MODEL_OPTIONS, figure.subplots(len(MODEL_OPTIONS), 5), strict=True):
            for percentile, axes in zip((10, 30, 50, 70, 90), row, strict=True):
                index = ranked_indices[len(ranked_indices) * percentile // 100]
                submodel = self.submodels[name, self.scan_ids[index] % FOLD_COUNT]
                fit = self.fit_landmarks(submodel, index, self.create_initial_states(submodel, index)[[1]])
                axes.imshow(self.samples[index].fit_input.image, cmap="gray")
                for points, color in ((self.reference_pixels[index], "deepskyblue"), (fit, "orangered")):
                    for outline in submodel.outlines:
                        axes.fill(points[outline].real, points[outline].imag, fill=False, color=color, linewidth=1)
                axes.set(xticks=[], yticks=[], title=f"{self.results[name].errors[index][1].mean():.2f} px")
            row[0].set_ylabel(name)
        figure.suptitle("Reference in blue, fits in orange")
        figure.savefig(path, dpi=100)


def measure_prediction_s(model, case):
    """Return the network's CPU time per slice in the region of interest, which a fit with probabilities requires."""
    image, roi = localize_case(case, model)
    start_s = time.process_time()
    model.predictor.predict_roi(image, case.scan.grid.spacing[0], roi, slice(4), map)
    return (time.process_time() - start_s) / len(image)


def compute_validation_dice(model, cases):
    """Return the (2, structures) mean Dice on the middle slices of the fit and of the final labels, fully automatic."""
    dice, is_present = [], np.ones(3, bool)
    for case in cases:
        result, reference = model.segment(case.scan, threads=1), case.labels.voxels[0]
        fit_labels, space = np.zeros_like(reference), result.space
        for phase in result.phases:
            scores = phase.scores.copy()
            for z, fit in phase.fits.items():
                scores[z] = compute_class_scores(fit.level_sets, None, is_present, model.topology, model.plan.pixel_mm)
            class_map = resample_to_native_classes(scores, space, phase.box)
            space.orient(fit_labels)[space.to_native_box(phase.box)] = class_map
        dice += [
            [
                [compare_masks(labels[z] == v, reference[z] == v, 1.0).dice for v in ACDC_LABEL_VALUES.values()]
                for labels in (fit_labels, result.labels.voxels[0])
            ]
            for z in find_middle_slices(reference)
        ]
    return np.mean(dice, axis=0)


def print_validation_dice(model, training_cases, validation_cases):
    training_set, rows = prepare_training_set(training_cases), []
    stacks = create_shape_samples(training_set.labeled_phases, model.plan, model.topology, model.predictor, map)
    for name, options in MODEL_OPTIONS.items():
        if options.energy == "learned":
            aam = replace(model, options=options, prior=learn_prior(training_set, stacks, options))
        else:
            aam = localshapeseg.train(training_cases, base="none", method=options.method, energy=options.energy)
        fit_dice, final_dice = compute_validation_dice(aam, validation_cases)
        rows.append([name, *(f"{dice:.3f}" for dice in (*fit_dice, fit_dice.mean(), final_dice.mean()))])
    print(f"Dice on the middle slices of {len(validation_cases)} validation patients, with automatic initialization:\n")
    print_table(["Model", *ACDC_LABEL_VALUES, "Mean", "Mean of the final labels"], rows)


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--menpofit", metavar="PYTHON", help="an interpreter that has menpofit; see menpofit_peer.py")
    parser.add_argument("--menpofit-folds", type=int, default=FOLD_COUNT, choices=range(1, FOLD_COUNT + 1), metavar="N")
    arguments = parser.parse_args()
    protocol_patients, training_patients, validation_patients = split_acdc_patients()
    training_cases = load_acdc_cases(training_patients)
    model = load_or_train_model(arguments.work_directory / "acdc.lss", training_cases, ACDC_STEP_COUNT)
    with threadpool_limits(1):
        experiment = CrossValidation(model, load_acdc_cases(protocol_patients, ["ED"]))
        for fold in range(FOLD_COUNT):
            experiment.run_fold(fold)
        experiment.print_errors(range(len(experiment.samples)))
        mode_counts = [len(m.modes.vectors) for (name, _), m in experiment.submodels.items() if name in MODEL_OPTIONS]
        print(f"98% of the shape variance took {min(mode_counts)} to {max(mode_counts)} modes.")
        print(f"Times with probabilities include {1000 * experiment.prediction_s:.1f} ms a slice for the network.\n")
        experiment.plot_errors(arguments.work_directory / "ica_errors.png")
        experiment.draw_fits(arguments.work_directory / "ica_fits.png")
        print_validation_dice(model, training_cases, load_acdc_cases(validation_patients, ["ED"]))
        if arguments.menpofit:
            for fold in range(arguments.menpofit_folds):
                experiment.run_menpofit_fold(fold, arguments.menpofit)
            slice_indices = np.flatnonzero(experiment.scan_ids % FOLD_COUNT < arguments.menpofit_folds)
            experiment.print_errors(slice_indices, state_count=2)


if __name__ == "__main__":
    main()
