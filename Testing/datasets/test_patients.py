from dataclasses import replace
from pathlib import Path

import pytest

from localshapeseg.cardiac import measure_labels
from localshapeseg.datasets import Input, read_patients
from localshapeseg.errors import InputError, InputWarning
from localshapeseg.images.volumes import Vitals
from localshapeseg.reporting.report import write_report
from support.dicom_studies import generate_small_heart

TABLE = "case,height,weight,sex,age,heart rate\n007,180,80.5,M,54,61\nMüller,165,58,F,,72\n"
EXPECTED = {"007": Vitals(61, 180, 80.5, "M", 54), "Müller": Vitals(72, 165, 58, "F")}


@pytest.fixture
def read_text(tmp_path):
    def read_vitals(text, names=tuple(EXPECTED), encoding="utf-8"):
        (path := tmp_path / "patients.csv").write_bytes(text.encode(encoding))
        return read_patients(path, [n if isinstance(n, Input) else Input(n, Path(f"{n}.nii.gz")) for n in names])

    return read_vitals


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_encodings_and_delimiters(read_text, encoding, delimiter):
    text = TABLE if delimiter == "," else TABLE.replace(",", delimiter).replace(".", ",")
    assert read_text(text.replace("\n", "\r\n"), encoding=encoding) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\nCohort, 2024\n\nCase ID;Height (m);Body weight [kg];Gender;Age in years;HR (1/min);Notes\n"
        "7;1,8;80,5;male;54;61;a, b\n;;;;;;\n müller ;1,65;58;w;n/a;72\n",
        "heartRate,SEX,age,weight_kg,weight change,height,name,case\n"
        "61 bpm,m,054Y,80.5 kg,-1,1.80,A,007.nii.gz\n72,f,-,58,2,165cm,B,Müller\n",
        "case,height,weight,sex,age,pulse\n,mm,g,,,\n7.0,1800,80500,M,54,61\nMüller,1650,58000,F,,72\n",
        TABLE + "007,180,80.5,M,54,61\n",
    ],
)
def test_spreadsheet_forms(read_text, text):
    assert read_text(text) == EXPECTED


def test_imperial_units_are_converted(read_text):
    vitals = read_text("case,height (in),weight (lbs)\n007,70,200", ["007"])["007"]
    assert (vitals.height_cm, vitals.weight_kg) == pytest.approx((177.8, 90.718474))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("80.5", "80,5"), "Row 2: It has more cells"),
        (TABLE.replace("180", "5'11").replace(",F,", ",2,"), "Row 2: The height must be a number.* Row 3: The sex"),
        (TABLE.replace("165", "1650"), "Row 3: The height must be from 20 to 280 cm, not '1650'"),
        (TABLE + "\n007,170,70,F,20,50", "Row 5: Row 2 gives other values"),
        (TABLE.replace("007", "1.23457E+11"), "Row 2: .* rounded as a number"),
        (TABLE.replace("height", "height (ft)"), r"Row 1: 'height \(ft\)' is not the height"),
        (TABLE.replace("age", "Height cm"), "Row 1: Several columns hold the height"),
        (TABLE.replace("case", "x"), "No row is a header"),
        (TABLE.split("\n")[0], "No row of the column 'case' names a case"),
        ("PK\3\4 workbook", "not a text table"),
    ],
)
def test_invalid_table_names_file_row_and_cause(read_text, text, message):
    with pytest.raises(InputError, match=rf"patients\.csv: .*{message}"):
        read_text(text)


@pytest.mark.parametrize("names", [("7", "007"), ("07", "007")])
def test_lost_leading_zeros_may_be_ambiguous(read_text, names):
    with pytest.raises(InputError, match="Row 2: The case could be any of 007, "):
        read_text("case,age\n7,50\n", names)
    assert read_text(f"case,age\n{names[0]},50\n007,60\n", names)["007"].age_years == 60


def test_cases_with_one_file_name_are_matched_by_path(read_text):
    inputs = [Input(f"cine_{n}a", Path(f"in/p{n}/cine.nii")) for n in (1, 2)]
    vitals = read_text("case,age\np1,50\np2\\cine.nii,60\n", inputs)
    assert {name: values.age_years for name, values in vitals.items()} == {"cine_1a": 50, "cine_2a": 60}
    with pytest.raises(InputError, match="could be any of"):
        read_text("case,age\ncine,50\n", inputs)


def test_patient_row_applies_to_both_phases(read_text):
    assert set(read_text("case,age\n7,50\n", ["007_ED", "007_ES"])) == {"007_ED", "007_ES"}
    with pytest.raises(InputError, match="any of 007_ED, 07_ED"):
        read_text("case,age\n7,50\n", ["007_ED", "07_ED"])


def test_omissions_are_warned_about(read_text):
    with pytest.warns(InputWarning, match="no row for p3"):
        assert read_text(TABLE, [*EXPECTED, "p3"]) == EXPECTED
    with pytest.warns(InputWarning, match="match no case, and are ignored: 4, 5"):
        assert read_text(TABLE + "7,170,70,F,20,50\nother,?,0,1,x,y\n") == EXPECTED
    with pytest.warns(InputWarning, match="No column is named weight. Ignored: 'Gewicht'"):
        read_text(TABLE.replace("weight", "Gewicht"))


def test_report_shows_sex_and_age(tmp_path):
    heart = generate_small_heart()
    scan = replace(heart.scan, vitals=EXPECTED["007"])
    write_report(tmp_path / "a.html", scan, heart.labels, measure_labels(heart.labels))
    assert "Sex: male. Age: 54 years." in (tmp_path / "a.html").read_text("utf-8")
