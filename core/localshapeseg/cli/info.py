"""Print what a model was trained on, and draw its mean shape, target masks and modes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from .console import print_message, print_table

if TYPE_CHECKING:
    from ..api.model import Model

HELP = "describe a model and draw its modes"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .lss file, or a built-in name such as cardiac-mr")
    output_help = "a .png file, or a directory for MODEL_modes.png (default: the model file's, or the current one)"
    parser.add_argument("-o", "--output", type=Path, metavar="PATH", help=output_help)


def run_command(arguments: Namespace) -> int:
    from ..api.model import load

    model = load(arguments.model)
    print_table(list(model.describe().items()), "<<")
    path = arguments.output or Path(arguments.model).parent  # the current directory, for a built-in name
    if path.suffix.lower() != ".png":
        path /= f"{Path(arguments.model).stem}_modes.png"
    write_mode_montage(model, path)
    print_message(f"Wrote {path}")
    return 0


def write_mode_montage(model: "Model", path: Path) -> None:
    from ..reporting.modes import MODE_STANDARD_DEVIATIONS, create_mode_tiles
    from ..reporting.montage import write_montage

    weight = MODE_STANDARD_DEVIATIONS
    caption = f"Each mode at -{weight} (dotted) and +{weight} (solid) standard deviations, over the mean"
    write_montage(path, create_mode_tiles(model.prior, model.structures), model.structures, caption)
