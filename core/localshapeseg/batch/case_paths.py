"""case_paths.csv: the only file of an output directory that contains input paths, so that a user can withhold it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..datasets import Input
from ..errors import InputError
from ..io import write_table
from ..io.sources import to_path
from ..io.tables import read_table
from .output_directory import OutputDirectory

CASE_PATHS_FILENAME = "case_paths.csv"


def read_case_paths(directory: OutputDirectory) -> dict[str, Input]:
    """Return the input of each recorded case whose path is listed, by case name. The file may be absent."""
    by_digest: dict[str, Input] = {}
    with suppress(InputError, OSError, ValueError):
        for row in read_table(directory.path / CASE_PATHS_FILENAME)[1:]:
            name, text, series, *_ = *row, "", "", ""
            if text and (path := Path(text) if Path(text).exists() else to_path(text)):  # or a path inside a .zip
                source = Input(name, path, series or None)
                by_digest |= dict.fromkeys(directory.compute_source_digests(source), source)
    return {
        record.case: replace(by_digest[digest], name=record.case)
        for record in directory.records
        for digest in record.source_digests
        if digest in by_digest
    }


def write_case_paths(directory: OutputDirectory, inputs: Iterable[Input]) -> None:
    rows = ({"case": s.name, "path": str(s.path), "study": s.series} for s in sorted(inputs, key=lambda s: s.name))
    write_table(rows, ("case", "path", "study"), directory.reserve_path(CASE_PATHS_FILENAME))
