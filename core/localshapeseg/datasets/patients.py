"""Reading a table of patients, and matching its rows with the cases of a batch."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..images.volumes import Vitals
from ..io.error_context import attribute_input_errors, format_list, warn_input
from ..io.filenames import AnyPath, get_case_name, normalize_filename
from ..io.tables import read_table
from .input_discovery import Input
from .pairing import get_pairing_key, get_patient_key
from .patient_columns import CASE_HEADERS, FIELD_HEADERS, Column, normalize_words, parse_header

_INTEGER_PATTERN = re.compile(r"0*(\d+)(?:[.,]0+)?")
_SCIENTIFIC_PATTERN = re.compile(r"\d(?:[.,]\d+)?e\+\d+")


def read_patients(path: AnyPath, inputs: Sequence[Input]) -> dict[str, Vitals]:
    """Read height, weight, sex, age and heart rate from a CSV file. docs/files.md gives the accepted forms.

    Args:
        path: A table with a `case` column. Rows of other cases than `inputs` are listed in an InputWarning.
        inputs: The cases, under their final names. Those without a row are listed in an InputWarning.

    Returns:
        The values of each case that has a row, by its name.

    Raises:
        InputError: Names every invalid or ambiguous row, counted as in a spreadsheet.
    """
    rows = read_table(path)
    with attribute_input_errors(Path(path)):
        header_index, case_index, columns = _find_header(rows)
        header = rows[header_index]
        data_rows = {n: row + [""] * len(header) for n, row in enumerate(rows[header_index + 1 :], header_index + 2)}
        matcher = _CaseMatcher(inputs, [row[case_index] for row in data_rows.values()])
        vitals_by_name: dict[str, Vitals] = {}
        row_numbers: dict[str, int] = {}
        messages, unmatched_numbers = [], []
        for number, row in data_rows.items():
            try:
                if not (names := matcher.find_names(row[case_index])):
                    unmatched_numbers += [number] if row[case_index] or re.search(r"\d\d", "".join(row)) else []
                    continue
                if any(row[len(header) :]):
                    raise InputError("It has more cells than the header. Quote a value that holds a decimal comma.")
                values: dict[str, Any] = {column.field: column.parse_cell(row[column.index]) for column in columns}
                for name in names:
                    if vitals_by_name.setdefault(name, Vitals(**values)) != Vitals(**values):
                        other_number = row_numbers[name]
                        raise InputError(f"Row {other_number} gives other values for the case {name}. Keep one row.")
                    row_numbers.setdefault(name, number)
            except InputError as error:
                messages.append(f"Row {number}: {error}")
        if messages:
            raise InputError(format_list(messages, " "))
        missing_names = format_list(source.name for source in inputs if source.name not in vitals_by_name)
        if missing_names and not vitals_by_name:
            raise InputError(
                f"No row of the column {header[case_index]!r} names a case. The cases are {missing_names}."
            )
        if missing_names:
            warn_input(f"There is no row for {missing_names}.")
        if unmatched_numbers:  # by number, because the cells may hold patients' names
            warn_input(f"These rows match no case, and are ignored: {format_list(unmatched_numbers)}.")
    return vitals_by_name


def _find_header(rows: list[list[str]]) -> tuple[int, int, list[Column]]:
    """Return the index of the header row, which may follow a title, the index of the case column, and the others."""
    for row_index, row in enumerate(rows):
        keys = [normalize_words(cell).replace(" ", "") for cell in row]
        case_key = next((key for key in CASE_HEADERS if key in keys), None)
        candidates = [column for index, cell in enumerate(row) if (column := parse_header(index, cell))]
        if not (case_key and candidates):
            continue
        if keys.count(case_key) > 1:
            raise InputError(f"Row {row_index + 1}: Two columns are named {row[keys.index(case_key)]!r}. Keep one.")
        columns = list(_select_columns(candidates, row_index + 1))
        used_indices = {keys.index(case_key), *(column.index for column in candidates)}
        ignored_headers = [repr(cell) for index, cell in enumerate(row) if cell and index not in used_indices]
        absent_names = [names[0] for field, names in FIELD_HEADERS.items() if all(c.field != field for c in columns)]
        if ignored_headers and absent_names:
            warn_input(f"No column is named {format_list(absent_names)}. Ignored: {format_list(ignored_headers)}.")
        next_row = rows[row_index + 1] if row_index + 1 < len(rows) else []
        return row_index, keys.index(case_key), [column.apply_unit_row(next_row) for column in columns]
    raise InputError("No row is a header with the column case, and one of height, weight, sex, age and heart rate.")


def _select_columns(candidates: list[Column], row_number: int) -> Iterator[Column]:
    """Yield one column per field. A column such as `weight change` is ignored beside `weight`, and refused alone."""
    for field in dict.fromkeys(column.field for column in candidates):
        columns = [column for column in candidates if column.field == field]
        usable_columns = [column for column in columns if column.has_known_unit]
        name, headers = FIELD_HEADERS[field][0], format_list(repr(c.header) for c in usable_columns or columns)
        if not usable_columns:
            raise InputError(f"Row {row_number}: {headers} is not the {name} in a known unit. Rename the column.")
        if len(usable_columns) > 1:
            raise InputError(f"Row {row_number}: Several columns hold the {name}: {headers}. Keep one.")
        yield usable_columns[0]


class _CaseMatcher:
    """Finds the input that a cell names. A case whose exact name is in the table matches no other cell."""

    def __init__(self, inputs: Sequence[Input], cells: Sequence[str]) -> None:
        self._exact_names = {normalize_filename(source.name): source.name for source in inputs}
        self._names_by_alias: dict[str, set[str]] = defaultdict(set)
        listed_keys = set(map(normalize_filename, cells))
        for source in inputs:
            if normalize_filename(source.name) not in listed_keys:
                for alias in _generate_aliases(source):
                    self._names_by_alias[_normalize_alias(alias)].add(source.name)
        self._patient_inputs: dict[str, list[Input]] = defaultdict(list)
        for source in inputs:
            if normalize_filename(source.name) not in listed_keys:
                self._patient_inputs[_normalize_alias(get_patient_key(get_case_name(source.path)))].append(source)

    def find_names(self, cell: str) -> list[str]:
        """Return the case that `cell` names, or else all cases of the patient that it names: X for X_ED and X_ES."""
        if name := self._find_name(cell):
            return [name]
        key = _normalize_alias("_".join(get_pairing_key(cell)))
        sources = self._patient_inputs.get(key, []) if key else []
        case_names = {get_case_name(source.path) for source in sources}
        if len(case_names) < len(sources) or len(set(map(get_patient_key, case_names))) > 1:
            names = format_list(source.name for source in sources)
            raise InputError(f"The patient could be that of any of {names}. Write a row for each case.")
        return [source.name for source in sources]

    def _find_name(self, cell: str) -> str | None:
        key, alias = normalize_filename(cell), _normalize_alias(cell)
        names = {self._exact_names[key]} if key in self._exact_names else set()
        if not names or (key.isdecimal() and key == alias):  # a spreadsheet may have shortened 007 to 7
            names |= self._names_by_alias.get(alias, set())
        if len(names) > 1:
            raise InputError(f"The case could be any of {format_list(sorted(names))}. Write its full name, as text.")
        if not names and _SCIENTIFIC_PATTERN.fullmatch(key):
            raise InputError(f"The case {cell} was rounded as a number. Format the column as text, and enter it again.")
        return next(iter(names), None)


def _generate_aliases(source: Input) -> Iterator[str]:
    """Yield the name and each trailing part of the path; for a name with a suffix, also those of its directory."""
    yield source.name
    parts, name = source.path.absolute().parts, get_case_name(source.path)
    for path_parts in (parts, (*parts[:-1], name), *([parts[:-1]] * (name != source.name))):
        yield from filter(_normalize_alias, ("/".join(path_parts[start:]) for start in range(len(path_parts))))


def _normalize_alias(text: str) -> str:
    key = "/".join(part for part in re.split(r"[/\\]", normalize_filename(text)) if part not in ("", "."))
    return match[1] if (match := _INTEGER_PATTERN.fullmatch(key)) else key
