"""Separating what a user has added to summary.csv from what a batch generated, after a spreadsheet has saved it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count, zip_longest

from ..errors import InputError
from ..io.filenames import normalize_filename

NOTES_COLUMN = "notes"

_NUMBER_PATTERN = re.compile(r"[-+]?\d*(?:[.,](\d*))?")


@dataclass
class Notes:
    """The user's cells.

    Attributes:
        columns: The user's column names, in order.
        by_case: The nonempty cells of each case's row, by column name.
        other_rows: The same for rows without a case name.
    """

    columns: list[str] = field(default_factory=list)
    by_case: dict[str, dict[str, str]] = field(default_factory=dict)
    other_rows: list[dict[str, str]] = field(default_factory=list)


def parse_rows(table: Sequence[Sequence[str]]) -> dict[str, dict[str, str]]:
    """Return the cells of `table`, whose first row is its header, by case name and column name."""
    rows = (dict(zip(table[0], row, strict=False)) for row in table[1:])
    return {row["case"]: row for row in rows if "case" in row}


def extract_notes(
    table: Sequence[Sequence[str]], generated: Sequence[Sequence[str]], reserved_columns: Iterable[str]
) -> Notes:
    """Return the cells of `table` that the user has added or changed.

    A cell in one of the user's columns stays there. Any other one moves to NOTES_COLUMN, after its column's name.

    Args:
        table: The rows of summary.csv, in any order.
        generated: The header and rows that the last run generated, without notes.
        reserved_columns: The columns that the current run generates.

    Raises:
        InputError: No row is a header with the column `case`.
    """
    header_index = next((i for i, row in enumerate(table) if "case" in map(str.casefold, row)), None)
    if header_index is None:
        raise InputError("The table has no column named case.")
    own_columns = {"case", *generated[0], *reserved_columns}
    header = _make_unique([name.casefold() if name.casefold() == "case" else name for name in table[header_index]])
    notes = Notes([name for name in header if name and name not in own_columns])
    generated_rows = parse_rows(generated)
    matcher = _CaseMatcher(generated_rows)
    notes.other_rows += [{NOTES_COLUMN: "; ".join(filter(None, row))} for row in table[:header_index] if any(row)]
    for row in table[header_index + 1 :]:
        pairs = [(name, text) for name, text in zip_longest(header, row, fillvalue="") if text]
        case = matcher.find_case(dict(pairs).get("case", ""))
        cells = notes.by_case.get(case, {})
        for name, text in pairs:
            if name not in own_columns:
                _append_text(cells, name or NOTES_COLUMN, text)
            elif name != "case" and (addition := _get_addition(text, generated_rows.get(case, {}).get(name, ""))):
                _append_text(cells, NOTES_COLUMN, f"{name}: {addition}")
        if cells and case:
            notes.by_case[case] = cells
        elif cells:
            notes.other_rows.append(cells)
    rows = [*notes.by_case.values(), *notes.other_rows]
    if NOTES_COLUMN not in notes.columns and any(NOTES_COLUMN in cells for cells in rows):
        notes.columns.append(NOTES_COLUMN)
    return notes


def _make_unique(names: Sequence[str]) -> list[str]:
    unique_names: list[str] = []
    for name in names:
        candidates = chain([name], (f"{name}_{number}" for number in count(2)))
        unique_names.append(name and next(candidate for candidate in candidates if candidate not in unique_names))
    return unique_names


def _append_text(cells: dict[str, str], column: str, text: str) -> None:
    if text not in (existing := cells.get(column, "")).split("; "):
        cells[column] = f"{existing}; {text}" if existing else text


def _get_addition(text: str, generated: str) -> str:
    """Return what the user has typed into a cell that held `generated`, or "" if it was at most reformatted."""
    if not generated:
        return text
    if _to_ascii(text) == _to_ascii(generated) or _is_same_number(text, generated):
        return ""
    return text.replace(generated, "").strip() if len(generated.split()) > 1 else text


def _is_same_number(text: str, generated: str) -> bool:
    """Allow a decimal comma, fewer decimals, and a decimal point that was taken for a thousands separator."""
    try:
        value = float(generated)
        if text.replace(".", "").replace(",", "") == generated.replace(".", ""):
            return True
        match = _NUMBER_PATTERN.fullmatch(text)
        return match is not None and abs(float(text.replace(",", ".")) - value) <= 0.501 * 10 ** -len(match[1] or "")
    except ValueError:
        return False


def _to_ascii(text: str) -> str:
    """Remove what a code page can lose: characters outside ASCII, and the question marks that replace them."""
    return re.sub(r"[^\x00-\x7f]|\?", "", text)


class _CaseMatcher:
    """Finds the case whose name a spreadsheet has changed: 007 to 7, or characters outside its code page to `?`."""

    def __init__(self, cases: Mapping[str, object]) -> None:
        self._cases = cases
        self._cases_by_key: dict[str, list[str]] = defaultdict(list)
        for case in cases:
            self._cases_by_key[self._get_key(case)].append(case)

    def find_case(self, text: str) -> str:
        """Return the only case that `text` can stand for, or else `text`."""
        candidates = [] if text in self._cases or not text else self._cases_by_key.get(self._get_key(text), [])
        return candidates[0] if len(candidates) == 1 else text

    @staticmethod
    def _get_key(name: str) -> str:
        return re.sub(r"^0+(?=\d+$)", "", re.sub(r"[^\x00-\x7f]", "?", normalize_filename(name)))
