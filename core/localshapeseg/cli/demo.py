"""Segment a generated cine with the built-in model, then fine-tune it on two hearts. This takes about a minute."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .console import print_message, show_progress
from .evaluate import print_scores
from .info import write_mode_montage
from .segment import print_outcome

HELP = "try it on generated hearts; needs no data"

TRAINING_STEP_COUNT = 200
PHASE_COUNT = 10
_TRAINING_CASE_COUNT, _TEST_CASE_COUNT = 2, 2
_MONTAGE_SLICE_COUNT = 8


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, default="localshapeseg-demo", metavar="DIR", help="default: %(default)s")


def run_command(arguments: Namespace) -> int:
    from ..api.evaluation import evaluate
    from ..api.measurement import get_label_names
    from ..api.training import train
    from ..batch import segment_all
    from ..phantoms import generate_mr_stack, write_phantoms

    directory = arguments.output
    model_path, results = directory / "phantoms.lss", directory / "results"
    names = get_label_names(generate_mr_stack(0).labels.structures)
    images, references = write_phantoms(directory / "new", _TEST_CASE_COUNT, first_seed=9100)
    write_phantoms(directory / "new", 1, first_seed=9200, phases=PHASE_COUNT)
    print_message(f"Segmenting a generated cine and {_TEST_CASE_COUNT} volumes with the built-in model.")
    outcomes = segment_all("cardiac-mr", images, results, on_case=print_outcome)
    print_scores(evaluate(results, references, names=names))
    cases = [outcome.case for outcome in outcomes if outcome.model]
    _write_contour_montage(cases, images, results, names, directory / "contours.png")

    print_message(f"Fine-tuning on {_TRAINING_CASE_COUNT} other hearts.")
    training_directories = write_phantoms(directory / "train", _TRAINING_CASE_COUNT, first_seed=9000)
    with show_progress() as progress:
        model = train(*training_directories, names=names, steps=TRAINING_STEP_COUNT, progress=progress)
    model.save(model_path)
    print_message(model.base.summary if model.base else f"Wrote {model_path}.")
    write_mode_montage(model, directory / "modes.png")
    print_message(f"Open {directory / 'contours.png'} and {results / 'index.html'}")
    return int(len(cases) < len(outcomes))


def _write_contour_montage(cases: list[str], images: Path, results: Path, names: dict[str, int], path: Path) -> None:
    from ..io import read_labels, read_scan
    from ..reporting.montage import write_montage
    from ..reporting.slices import create_slice_tiles

    rows = {}
    for case in cases:
        labels = read_labels(results / f"{case}.nii.gz", names=names)
        rows[case] = create_slice_tiles(read_scan(images / f"{case}.nii.gz"), labels, [0])[0][-_MONTAGE_SLICE_COUNT:]
    write_montage(path, rows, labels.structures, "Contours found on hearts that the model had not seen")
