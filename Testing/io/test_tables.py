import csv

import numpy as np
import pytest

from localshapeseg.io import write_table


def round_trip_cell(directory, value):
    write_table([{"case": value, "other": 1}], ["case", "absent"], directory / "a.csv")
    with (directory / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        header, row = csv.reader(file)
    assert (header, row[1:]) == (["case", "absent"], [""])
    return row[0]


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-a", "@SUM(A1)", " =1", "\tx"])
def test_formulas_are_escaped(tmp_path, text):
    assert round_trip_cell(tmp_path, text) == f"'{text}"


@pytest.mark.parametrize("value", ["<b>LV</b>", 'a, "b"; c\nd', "Müller 心脏", -1.5, np.float32(0.5), np.int64(3)])
def test_text_and_numbers_round_trip(tmp_path, value):
    assert round_trip_cell(tmp_path, value) == str(value)


@pytest.mark.parametrize("value", [None, np.nan, np.inf])
def test_missing_and_nonfinite_values_are_empty(tmp_path, value):
    assert round_trip_cell(tmp_path, value) == ""


def test_non_ascii_table_has_a_byte_order_mark(tmp_path):
    round_trip_cell(tmp_path, "é")
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")
