"""How often `measure` passes ACDC's expert labels, and how often it flags corrupted copies of them."""

import argparse
import csv
from collections import Counter
from dataclasses import replace

import numpy as np

from localshapeseg import InputError, measure
from localshapeseg.cardiac import measure_labels
from localshapeseg.images.volumes import Vitals
from localshapeseg.io import read_labels
from support import label_corruptions

from .data import ACDC_DIRECTORY, ACDC_LABEL_VALUES
from .tables import print_header, print_row

CORRUPTIONS = {
    "None": lambda labels: labels,
    "LV and RV swapped": label_corruptions.swap_ventricles,
    "Empty middle slice": label_corruptions.clear_middle_slice,
    "Every other slice empty": label_corruptions.clear_alternate_slices,
    "Middle slice duplicated": label_corruptions.duplicate_middle_slice,
    "A third of the LV unlabelled": label_corruptions.clear_cavity_center,
    "Identity affine": label_corruptions.reset_affine,
    "Slice spacing doubled": label_corruptions.double_slice_spacing,
    "Pixel size reset to 1 mm": label_corruptions.reset_pixel_size,
}


def read_patients(split):
    """Return the labels, with ED and ES as phases 0 and 1, and the vitals of each patient of `split`."""
    patients = []
    with (ACDC_DIRECTORY / "patients.csv").open() as file:
        for row in (row for row in csv.DictReader(file) if row["split"] == split):
            paths = (ACDC_DIRECTORY / split / f"labels/{row['patient']}_{phase}.nii.gz" for phase in ("ED", "ES"))
            ed, es = (read_labels(path, names=ACDC_LABEL_VALUES) for path in paths)
            vitals = Vitals(height_cm=float(row["height_cm"]), weight_kg=float(row["weight_kg"]))
            patients.append((replace(ed, voxels=np.concatenate([ed.voxels, es.voxels])), vitals))
    return patients


def select_phase(labels, phase_index):
    return replace(labels, voxels=labels.voxels[[phase_index]])


def get_check_ids(measurements):
    return {issue.check_id for issue in measurements.assessment.issues}


def check_mixed_pair(ed_labels, es_labels):
    try:
        return get_check_ids(measure((select_phase(ed_labels, 0), select_phase(es_labels, 1))))
    except InputError:
        return {"refused"}


def format_rate(check_id_sets):
    return f"{sum(map(bool, check_id_sets))} of {len(check_id_sets)}"


def format_check_ids(check_id_sets):
    counts = Counter(check_id for check_ids in check_id_sets for check_id in check_ids)
    return ", ".join(f"{check_id} {count}" for check_id, count in counts.most_common())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=("train", "validation"))
    patients = read_patients(parser.parse_args().split)
    print_header("Corruption", "Volumes flagged", "Pairs flagged", "Pairs with height and weight", "Checks, on pairs")
    for name, corrupt in CORRUPTIONS.items():
        singles, pairs, pairs_with_vitals = [], [], []
        for labels, vitals in patients:
            labels = corrupt(labels)
            singles += [get_check_ids(measure_labels(select_phase(labels, index))) for index in (0, 1)]
            pairs.append(get_check_ids(measure_labels(labels, ed=0, es=1)))
            pairs_with_vitals.append(get_check_ids(measure_labels(labels, ed=0, es=1, vitals=vitals)))
        print_row(name, *map(format_rate, (singles, pairs, pairs_with_vitals)), format_check_ids(pairs))
    pairs = [check_mixed_pair(patients[index - 1][0], labels) for index, (labels, _) in enumerate(patients)]
    print_row("ED and ES of two patients", "", format_rate(pairs), "", format_check_ids(pairs))


if __name__ == "__main__":
    main()
