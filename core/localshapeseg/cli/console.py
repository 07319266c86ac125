"""Messages and progress on standard error, and tables on standard output."""

import io
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..errors import InputWarning
from ..progress import ProgressCallback

_LOG_LINE_COUNT = 10


def print_message(message: str) -> None:
    """Write `message` to standard error, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(message, file=sys.stderr)


@contextmanager
def configure_console() -> Iterator[None]:
    """Print each distinct warning once, on one line, and escape characters that standard output cannot encode."""
    printed_messages = set()

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in printed_messages:
            printed_messages.add(str(message))
            print_message(f"warning: {message}")

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = show_warning
        yield


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that draws a progress bar on a terminal, and otherwise logs a line per 10% of progress."""
    from tqdm import tqdm

    layout = "{percentage:3.0f}% |{bar:30}| {elapsed} elapsed, {remaining} left  {desc}"
    last_logged_step = -1
    with tqdm(total=1.0, bar_format=layout, disable=None, leave=False, smoothing=0, miniters=0, file=sys.stderr) as bar:

        def update_progress(fraction: float, activity: str) -> None:
            nonlocal last_logged_step
            if not bar.disable:
                bar.set_description_str(activity, refresh=False)
                bar.update(min(fraction, 1) - bar.n)
            elif last_logged_step < (step := int(fraction * _LOG_LINE_COUNT)):
                last_logged_step = step
                print_message(f"{fraction:4.0%}  {activity}")

        yield update_progress


def print_table(rows: Sequence[Sequence[str]], alignment: str) -> None:
    """Print `rows` in aligned columns. `alignment` has one character per column, < for left or > for right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{cell:{align}{width}}" for cell, align, width in zip(row, alignment, widths, strict=True))
        print("  ".join(cells).rstrip())
