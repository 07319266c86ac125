"""Effect of the shape prior, and sensitivity of the quality checks, on clean and degraded scans.

Uses the five-patient models and the ACDC validation volumes. Each model gets a third of the degraded volumes.
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

import localshapeseg
from support.scans import compute_mean_dice

from . import degradations
from .accuracy import compute_network_class_map
from .benchmark_utils import create_parser, import_scorer, train_five_patient_model
from .data import load_acdc_draw, load_acdc_validation, read_acdc_draws
from .tables import print_table

DEGRADATIONS = {
    "clean": lambda case, rng: case,
    "occluded wall": degradations.occlude_wall,
    "noise": degradations.add_rician_noise,
    "bias field": degradations.apply_bias_field,
    "blur": degradations.blur_scan,
    "large occlusion": partial(degradations.occlude_wall, radius_mm=25),
    "heavy noise": partial(degradations.add_rician_noise, noise_fraction=0.4),
}


def truncate_stack(case, base_mm=0, apex_mm=0):
    base_slice_count, apex_slice_count = (round(mm / case.scan.grid.spacing[0]) for mm in (base_mm, apex_mm))
    return degradations.crop_stack(case, slice(base_slice_count, -apex_slice_count or None))


UNUSABLE_INPUTS = {
    "heart erased": partial(degradations.erase_heart, rng=None),
    **{f"{mm} mm truncated at the base": partial(truncate_stack, base_mm=mm) for mm in (20, 30, 40)},
    **{f"{mm} mm truncated at the apex": partial(truncate_stack, apex_mm=mm) for mm in (20, 30)},
}


def score_class_map(class_map, reference):
    """Return the mean Dice, and whether `class_map` has an anatomical error."""
    return compute_mean_dice(class_map, reference), bool(import_scorer().anatomical_errors(class_map))


def count_flagged_by_dice(dice_and_flags):
    """Return "flagged of total" for each Dice range, given (Dice, is flagged) pairs."""
    dice, is_flagged = np.array(dice_and_flags).T
    range_masks = dice < 0.7, (dice >= 0.7) & (dice <= 0.85), dice > 0.85
    return [f"{is_flagged[mask].sum():.0f} of {mask.sum()}" for mask in range_masks]


def report_robustness(work_directory, cases):
    draws = read_acdc_draws()
    ablation_scores, dice_and_flags, unusable_flags = defaultdict(list), defaultdict(list), defaultdict(list)
    for draw_index, draw in enumerate(draws):
        model = localshapeseg.load(train_five_patient_model(work_directory, draw))
        global_prior = localshapeseg.train(load_acdc_draw(draw), base="none", method="global", steps=1).prior
        global_model = replace(model, prior=global_prior)
        rng, case_subset = np.random.default_rng(draw_index), cases[draw_index :: len(draws)]
        for name, degrade_case in DEGRADATIONS.items():
            for case in cases if name == "clean" else case_subset:
                scan, reference = degrade_case(case, rng).scan, case.labels.voxels[0]
                result, global_result = model.segment(scan), global_model.segment(scan)
                class_maps = compute_network_class_map(result), global_result.labels.voxels[0], result.labels.voxels[0]
                ablation_scores[name].append([score_class_map(class_map, reference) for class_map in class_maps])
                dice_and_flags[name].append((compute_mean_dice(class_maps[-1], reference), result.status != "ok"))
        for name, degrade_case in UNUSABLE_INPUTS.items():
            unusable_flags[name] += [model.segment(degrade_case(case).scan).status != "ok" for case in case_subset]

    rows = [
        [name, *(f"{dice:.3f} ({error_fraction:.0%})" for dice, error_fraction in np.mean(scores, axis=0))]
        for name, scores in ablation_scores.items()
    ]
    print_table(["Dice (anatomical errors)", "Network only", "Global prior", "Local prior"], rows)
    rows = [[name, *count_flagged_by_dice(pairs)] for name, pairs in dice_and_flags.items()]
    print_table(["Flagged", "Dice under 0.7", "0.7 to 0.85", "Over 0.85"], rows)
    rows = [[name, f"{sum(flags)} of {len(flags)}"] for name, flags in unusable_flags.items()]
    print_table(["Unusable input", "Flagged"], rows)


if __name__ == "__main__":
    report_robustness(create_parser(__doc__).parse_args().work_directory, load_acdc_validation())
