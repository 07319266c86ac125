"""The heart experiment of Appia et al. (figure 8): 12 + 12 local modes against 24 global ones, under both energies.

    python -m benchmarks.hearts WORK

Uses mid-ventricular short-axis slices of ACDC (tested at end-diastole) and of simulated CT, with masks dilated from
the ventricles. Measures the shape priors' fits before fusion with the probabilities. The network initializes all fits.
Prints a table, and writes WORK/heart_distances.png (a plot) and WORK/heart_fits.png (slices with their fits).
"""

import numpy as np
import SimpleITK as sitk
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from localshapeseg.datasets import find_cases
from localshapeseg.options import TrainOptions
from localshapeseg.priors.aam.contours import compute_polygon_distances, trace_contour
from localshapeseg.priors.levelset.training import learn_level_set_prior

from .benchmark_utils import create_parser
from .data import ACDC_LABEL_VALUES, get_label_path, list_images, load_acdc_cases, render_simulated_ct
from .paper_data import (
    ACDC_STEP_COUNT,
    create_middle_samples,
    load_or_train_model,
    plot_error_distributions,
    split_acdc_patients,
)
from .tables import print_table

CT_STEP_COUNT = 800
CT_LABEL_VALUES = {"myocardium": 1, "la": 2, "lv": 3, "rv": 5}
PRIOR_OPTIONS = {
    f"{title}, {energy}": TrainOptions(method=method, modes=mode_count, energy=energy)
    for energy in ("chan-vese", "learned")
    for title, method, mode_count in (("12 + 12 local", "local", 12), ("24 global", "global", 24))
}


def reslice_short_axis(image, labels):
    """Return five slices 8 mm apart across the middle of the LV, with only the ventricles labeled."""
    statistics = sitk.LabelShapeStatisticsImageFilter()
    statistics.ComputePerimeterOff()
    statistics.Execute(labels)
    myocardium, la, lv, rv = (np.array(statistics.GetCentroid(value)) for value in CT_LABEL_VALUES.values())
    z_axis = (myocardium - la) / np.linalg.norm(myocardium - la)
    y_axis = np.cross(z_axis, lv - rv) / np.linalg.norm(np.cross(z_axis, lv - rv))
    axes, size, spacing = (
        np.column_stack([np.cross(y_axis, z_axis), y_axis, z_axis]),
        np.array([180, 180, 5]),
        (1, 1, 8),
    )
    origin = lv - axes @ ((size - 1) / 2 * spacing)
    image, labels = (
        sitk.Resample(volume, size.tolist(), sitk.Transform(), interpolator, origin, spacing, axes.ravel(), 0)
        for volume, interpolator in ((image, sitk.sitkLinear), (labels, sitk.sitkNearestNeighbor))
    )
    mapping = {CT_LABEL_VALUES[name]: value for name, value in ACDC_LABEL_VALUES.items()}
    return image, sitk.ChangeLabel(labels, {value: mapping.get(value, 0) for value in statistics.GetLabels()})


def load_simulated_cases(work_directory, split):
    paths = list_images(render_simulated_ct(work_directory, split))
    stacks = [reslice_short_axis(sitk.ReadImage(path), sitk.ReadImage(get_label_path(path))) for path in paths]
    return list(find_cases(*map(list, zip(*stacks, strict=True)), names=ACDC_LABEL_VALUES))


def compute_contour_distances_mm(level_sets, sample):
    """Return the symmetric distances between fitted and reference contours, or None if a fitted one is empty."""
    if not (level_sets > 0).any(axis=(0, 1)).all():
        return None
    pairs = [
        (trace_contour(level_sets[..., index]), trace_contour(sample.level_sets[..., index]))
        for index in range(len(ACDC_LABEL_VALUES))
    ]
    distances = [compute_polygon_distances(*pair[::direction]) for pair in pairs for direction in (1, -1)]
    return np.abs(distances).ravel() * sample.fit_input.pixel_mm


def compare_priors(name, model, training_cases, test_cases, image_axes, plot_axes):
    """Return the table's rows. `image_axes` show the slice on which the first prior has its median error."""
    stacks = [create_middle_samples(case, model) for case in training_cases]
    samples = [sample for case in test_cases for sample in create_middle_samples(case, model)]
    allow_rotation_and_flip = model.predictor.input_config.allow_rotation_and_flip
    rows, errors, median_index = [], {}, None
    for (title, options), axes in zip(PRIOR_OPTIONS.items(), image_axes, strict=True):
        prior = learn_level_set_prior(stacks, model.topology, list(ACDC_LABEL_VALUES), options, allow_rotation_and_flip)
        fits = [prior.fit([sample.fit_input], model.topology)[0].level_sets for sample in samples]
        distances = list(map(compute_contour_distances_mm, fits, samples))
        means = errors[title] = [np.inf if values is None else values.mean() for values in distances]
        pooled = np.concatenate([values for values in distances if values is not None])
        failures = f"{np.isinf(means).sum()} of {len(samples)}"
        rows.append([name, title, f"{pooled.mean():.2f} ± {pooled.std():.2f}", f"{np.median(means):.2f}", failures])

        median_index = np.argsort(means)[len(means) // 2] if median_index is None else median_index
        axes.imshow(samples[median_index].fit_input.image, cmap="gray")
        for level_sets, color in ((samples[median_index].level_sets, "deepskyblue"), (fits[median_index], "orangered")):
            for level_set in np.moveaxis(level_sets, -1, 0):
                axes.contour(level_set, [0], colors=color, linewidths=1)
        axes.set(xticks=[], yticks=[], title=f"{title}: {means[median_index]:.2f} mm")
    image_axes[0].set_ylabel(name)
    plot_error_distributions(plot_axes, errors, "Mean contour distance, mm")
    plot_axes.set_title(name)
    return rows


def main():
    work_directory = create_parser(__doc__).parse_args().work_directory
    _, training_patients, test_patients = split_acdc_patients()
    acdc_cases = load_acdc_cases(training_patients), load_acdc_cases(test_patients, ["ED"])
    ct_cases = [load_simulated_cases(work_directory, split) for split in ("train", "validation")]
    datasets = {
        "ACDC": ("acdc.lss", ACDC_STEP_COUNT, *acdc_cases),
        "Simulated CT": ("simulated_ct.lss", CT_STEP_COUNT, *ct_cases),
    }
    fit_figure, plot_figure = (Figure(figsize=size, layout="constrained") for size in ((14, 7.5), (9, 3.6)))
    rows = []
    for name, image_axes, plot_axes in zip(
        datasets, fit_figure.subplots(2, 4), plot_figure.subplots(1, 2), strict=True
    ):
        filename, step_count, training_cases, test_cases = datasets[name]
        model = load_or_train_model(work_directory / filename, training_cases, step_count)
        with threadpool_limits(1):
            rows += compare_priors(name, model, training_cases, test_cases, image_axes, plot_axes)
    print_table(["Data", "Prior and energy", "Mean ± sd, mm", "Median slice, mm", "Slices with an empty contour"], rows)
    fit_figure.suptitle("Reference in blue, fits in orange")
    fit_figure.savefig(work_directory / "heart_fits.png", dpi=100)
    plot_axes.legend()
    plot_figure.savefig(work_directory / "heart_distances.png", dpi=90)


if __name__ == "__main__":
    main()
