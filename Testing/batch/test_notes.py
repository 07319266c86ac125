"""What a user adds to summary.csv survives a rerun, however the spreadsheet saves the file."""

import csv

import pytest

from localshapeseg.batch import Outcome
from localshapeseg.batch.output_directory import OutputDirectory
from localshapeseg.batch.summary_file import SummaryFile
from localshapeseg.cardiac import Quantity
from localshapeseg.errors import InputWarning
from localshapeseg.status import Status
from support.output_directories import read_files, read_summary

CASES = ("007", "=a", "Müller", "心脏")


@pytest.fixture
def write_summary(tmp_path):
    directory = OutputDirectory(tmp_path)
    directory.state_directory.mkdir()

    def write_cases(cases=CASES, volume_ml=130.256):
        quantities = (Quantity("lv_edv", "", volume_ml, "mL"), Quantity("lv_esv", "", 50.0, "mL"))
        SummaryFile(directory).write([Outcome(c, Status.REVIEW, "Tilted by 5°, or so.", quantities) for c in cases])
        return read_summary(tmp_path)

    return write_cases


def read_rows(directory):
    with (directory / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def save_rows(directory, rows, encoding="utf-8", delimiter=","):
    with (directory / "summary.csv").open("w", encoding=encoding, errors="replace", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


@pytest.mark.parametrize(
    ("encoding", "delimiter"), [("utf-8", ","), ("utf-8-sig", ";"), ("cp1252", ";"), ("cp1252", ","), ("utf-16", "\t")]
)
def test_added_columns_follow_their_cases(write_summary, tmp_path, encoding, delimiter):
    write_summary()
    header, *rows = read_rows(tmp_path)
    comments = ["geprüft; 2 µm", "-3", 'two\nlines, "quoted"', "à voir"]
    for row, comment in zip(rows, comments, strict=True):
        row[0], row[3], row[4] = row[0].lstrip("0"), "130,26", "50"
        row.insert(1, comment)
    save_rows(tmp_path, [[header[0], "Prüfer", *header[1:]], *rows[::-1]], encoding, delimiter)
    for volume_ml in (140, 150):
        rows = write_summary(volume_ml=volume_ml).values()
        assert [row["Prüfer"] for row in rows] == comments
        assert all("notes" not in row and row["lv_edv_ml"] == str(volume_ml) for row in rows)


def test_cells_outside_added_columns_move_to_the_notes_column(write_summary, tmp_path):
    write_summary()
    header, *rows = read_rows(tmp_path)
    rows[0].append("no header")
    rows[1][2] += " Seen by AB."
    rows[2][1], rows[2][3], rows[2][5] = "accepted", "120", "n/a"
    save_rows(tmp_path, [["Study 4"], header, *rows, [], ["", "", "", "99.5"]])
    write_summary()
    write_summary()
    assert [row[-1] for row in read_rows(tmp_path)] == [
        *("notes", "no header", "reason: Seen by AB.", "status: accepted; lv_edv_ml: 120; lv_sv_ml: n/a", ""),
        *("Study 4", "lv_edv_ml: 99.5"),
    ]


def test_notes_outlast_their_case(write_summary, tmp_path):
    write_summary()
    header, first, *rows = read_rows(tmp_path)
    save_rows(tmp_path, [[*header, "comment"], [*first, "repeat the scan"], *rows])
    for _ in range(2):
        row = write_summary(CASES[1:])["007"]
        assert (row["comment"], row["status"], row["lv_edv_ml"]) == ("repeat the scan", "", "")
    row = write_summary()["007"]
    assert (row["comment"], row["status"], "notes" in row) == ("repeat the scan", "review", False)


def test_summary_without_a_case_column_is_renamed(write_summary, tmp_path):
    write_summary()
    (tmp_path / "summary.csv").write_bytes(b"patient,comment")
    with pytest.warns(InputWarning, match="is kept as"):
        assert len(write_summary()) == len(CASES)
    assert list(read_files(tmp_path, "summary-*").values()) == [b"patient,comment"]
