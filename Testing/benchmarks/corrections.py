"""Three simulated clicks on the worst contour of each of the ten worst ACDC validation volumes.

Each click is the point of the reference contour that lies farthest from the current result.
"""

import time

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

import localshapeseg
from support.anatomy_errors import find_anatomical_errors
from support.scans import compute_mean_dice

from .benchmark_utils import create_parser, train_five_patient_model
from .data import ACDC_LABEL_VALUES, load_acdc_validation
from .tables import print_table

ENCLOSED_LABEL_VALUES = {"rv": [1], "myocardium": [2, 3], "lv": [3]}
CLICK_COUNT = 3
VOLUME_COUNT = 10


def find_contour(label_slice, structure):
    """Return the (points, 2) pixel indices of the outer contour of `structure` in a (y, x) slice."""
    mask = np.isin(label_slice, ENCLOSED_LABEL_VALUES[structure])
    return np.argwhere(mask & ~ndimage.binary_erosion(mask))


def compute_directed_distances_mm(first_slice, second_slice, structure, spacing_mm):
    """Return the distance from each contour point of `first_slice` to the contour of `second_slice`, and vice versa."""
    distances_mm = cdist(*(find_contour(labels, structure) * spacing_mm for labels in (first_slice, second_slice)))
    return distances_mm.min(axis=1), distances_mm.min(axis=0)


def correct_worst_contour(model, case, labels):
    """Return the name of the corrected structure, and the values of the table's numeric columns."""
    reference, initial, grid = case.labels.voxels[0], labels.voxels[0], labels.grid

    def compute_distances_mm(first, second, slice_index, structure):
        slices = first[slice_index], second[slice_index]
        return np.concatenate(compute_directed_distances_mm(*slices, structure, grid.spacing[1:]))

    contours = [
        (slice_index, structure)
        for slice_index in range(len(reference))
        for structure in ENCLOSED_LABEL_VALUES
        if all(len(find_contour(voxels[slice_index], structure)) for voxels in (reference, initial))
    ]
    z, structure = max(contours, key=lambda contour: compute_distances_mm(reference, initial, *contour).mean())
    points, durations_s, corrected = [], [], initial
    for _ in range(CLICK_COUNT):
        distances_mm, _ = compute_directed_distances_mm(reference[z], corrected[z], structure, grid.spacing[1:])
        farthest_pixel = find_contour(reference[z], structure)[distances_mm.argmax()]
        points.append(localshapeseg.BorderPoint(tuple(grid.to_patient([z, *farthest_pixel])), structure))
        start_s = time.perf_counter()
        corrected = model.correct(labels, points).voxels[0]
        durations_s.append(time.perf_counter() - start_s)
    other_structure, displacement_mm = "myocardium" if structure == "rv" else "rv", 0
    if ACDC_LABEL_VALUES[other_structure] in corrected[z]:
        displacement_mm = compute_distances_mm(initial, corrected, z, other_structure).mean()
    before_mm, after_mm = (compute_distances_mm(reference, voxels, z, structure) for voxels in (initial, corrected))
    distances_mm = [before_mm.mean(), after_mm.mean(), before_mm.max(), after_mm.max(), displacement_mm]
    return structure, [*distances_mm, len(find_anatomical_errors(corrected)), max(durations_s)]


def report_corrections(model, cases):
    results = [(case, model.segment(case.scan).labels) for case in cases]
    results.sort(key=lambda pair: compute_mean_dice(pair[1].voxels, pair[0].labels.voxels))
    rows = [(case.scan.name, *correct_worst_contour(model, case, labels)) for case, labels in results[:VOLUME_COUNT]]
    rows.append(("mean", "", np.mean([row[2] for row in rows], axis=0)))
    header = ["Volume", "Contour", "Mean mm before", "after", "Maximum mm before", "after"]
    header += ["Other ventricle moved mm", "Anatomical errors", "Slowest s"]
    print_table(header, [[name, structure, *(f"{value:.2f}" for value in values)] for name, structure, values in rows])


def main():
    model_path = train_five_patient_model(create_parser(__doc__).parse_args().work_directory, "a")
    report_corrections(localshapeseg.load(model_path), load_acdc_validation())


if __name__ == "__main__":
    main()
