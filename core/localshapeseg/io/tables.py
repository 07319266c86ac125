"""Reading CSV files as spreadsheets save them, and writing ones that spreadsheets open correctly."""

import csv
import io
import locale
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path

from ..errors import InputError
from ..limits import MAX_TABLE_BYTES
from .atomic import atomic_path
from .error_context import attribute_input_errors
from .filenames import AnyPath

_FORMULA_PREFIXES = ("=", "+", "-", "@")
_DELIMITERS = "\t;,|"  # a tie goes to the first: where another delimiter fits too, commas are decimal commas
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(path: AnyPath) -> list[list[str]]:
    """Read a CSV file in UTF-8, UTF-16 or a Windows code page, delimited by commas, semicolons or tabs.

    Returns:
        The rows as a spreadsheet shows them, blank ones included. Cells are stripped of whitespace, and of the
        apostrophe with which `write_table` escapes a formula.

    Raises:
        InputError: The file is unreadable, too large or not text.
    """
    from charset_normalizer import from_bytes

    with attribute_input_errors(Path(path)), Path(path).open("rb") as file:
        if len(content := file.read(MAX_TABLE_BYTES + 1)) > MAX_TABLE_BYTES:
            raise InputError(f"The table is larger than the limit of {MAX_TABLE_BYTES / 1e6:.0f} MB.")
        encodings = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", locale.getencoding(), "cp1252"]
        match = from_bytes(content, cp_isolation=encodings, threshold=1, preemptive_behaviour=False).best()
        if match is None or content.startswith(_WORKBOOK_SIGNATURES):
            raise InputError('The file is not a text table. Save it as "CSV UTF-8".')
        text, delimiters = str(match), _DELIMITERS
        if directive := re.match(r"sep=(.)(?:\r\n?|\n)", text):
            text, delimiters = text[directive.end() :], directive[1]
        try:
            tables = [list(csv.reader(io.StringIO(text, None), delimiter=d, skipinitialspace=True)) for d in delimiters]
        except (csv.Error, ValueError) as error:
            raise InputError(f'The file is not a valid table ({error}). Save it as "CSV UTF-8".') from error
    rows = max(tables, key=lambda table: sum(len(row) > 1 for row in table))
    return [[_parse_cell(cell) for cell in row] for row in rows]


def write_table(rows: Iterable[Mapping[str, object]], columns: Sequence[str], path: AnyPath) -> None:
    """Write a CSV file atomically.

    A table with non-ASCII text starts with a UTF-8 byte order mark, without which Excel misreads it.

    Args:
        rows: Values by column name. Missing values and NaN are written empty; text like a formula is escaped.
        columns: Names of the columns to write, in order.
        path: Output file.
    """
    table = [list(map(_format_cell, columns)), *([_format_cell(row.get(name)) for name in columns] for row in rows)]
    encoding = "ascii" if all(cell.isascii() for row in table for cell in row) else "utf-8-sig"
    with atomic_path(path) as temporary, temporary.open("w", encoding=encoding, errors="replace", newline="") as file:
        csv.writer(file).writerows(table)


def _parse_cell(cell: str) -> str:
    text = cell.strip()
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_PREFIXES) else text


def _format_cell(value: object) -> str:
    if isinstance(value, Real):
        return str(value) if math.isfinite(value) else ""
    text = "" if value is None else str(value)
    if re.fullmatch(r"[-+]?\d+([.,]\d+)?", text):
        return text
    return f"'{text}" if text.lstrip().startswith(_FORMULA_PREFIXES) or text.startswith(("\t", "\r")) else text
