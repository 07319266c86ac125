"""Rows of tiles as one image file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..images.structures import Structure
from ..io import atomic_path
from .tiles import Tile

_TILE_INCHES = 1.8
_LEGEND_INCHES = 0.7


def write_montage(path: Path, rows: Mapping[str, list[Tile]], structures: Sequence[Structure], caption: str) -> None:
    """Write a grid of tiles above a legend.

    Args:
        path: Output file; its extension selects the image format.
        rows: The tiles of each row, keyed by the row's label.
        structures: The entries of the legend.
        caption: The title of the legend.
    """
    column_count = max(3, *map(len, rows.values()))
    width, height = _TILE_INCHES * column_count + 0.5, (_TILE_INCHES + 0.2) * len(rows) + _LEGEND_INCHES
    figure = Figure((width, height))
    layout = figure.add_gridspec(
        len(rows), column_count, left=0.45 / width, right=0.99, bottom=_LEGEND_INCHES / height, top=1 - 0.3 / height,
        wspace=0.04, hspace=0.2,
    )  # fmt: skip
    for row, (name, tiles) in enumerate(rows.items()):
        for column, tile in enumerate(tiles):
            axes = figure.add_subplot(layout[row, column], xticks=[], yticks=[], frameon=False)
            axes.imshow(tile.pixels, "gray", vmin=0, vmax=255, aspect=tile.pixel_aspect, interpolation="bilinear")
            axes.set_autoscale_on(False)
            axes.set_title(tile.title, fontsize=9, pad=3, parse_math=False)
            axes.set_ylabel(name if column == 0 else "", fontsize=9, parse_math=False)
            for contour in tile.contours:
                for line in contour.lines:
                    axes.plot(*line.T, ":" if contour.is_dotted else "-", color=np.divide(contour.color, 255), lw=1.3)
    handles = [Line2D([], [], color=tuple(np.divide(structure.color, 255))) for structure in structures]
    labels = [structure.name for structure in structures]
    legend = figure.legend(handles, labels, loc="lower center", ncols=8, frameon=False, title=caption, fontsize=9)
    for text in legend.get_texts():
        text.set_parse_math(False)
    with atomic_path(path) as temporary_path:
        figure.savefig(temporary_path, dpi=110, bbox_inches="tight")
