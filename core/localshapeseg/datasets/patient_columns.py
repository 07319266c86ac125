"""The columns of a table of patients: their headers, units and cell values."""

import re
import unicodedata
from dataclasses import dataclass, replace

from ..errors import InputError
from ..images.volumes import AGE_RANGE, VITAL_RANGES
from ..io.filenames import normalize_filename

CASE_HEADERS = (  # in order of preference, without spaces and punctuation
    *("case", "caseid", "casename", "file", "filename", "id"),
    *("patientid", "subjectid", "patient", "subject", "name"),
)
FIELD_HEADERS = {
    "height_cm": ("height", "ht", "size"),
    "weight_kg": ("weight", "wt"),
    "sex": ("sex", "gender"),
    "age_years": ("age",),
    "heart_rate_bpm": ("heart rate", "heartrate", "hr", "pulse"),
}

_RANGES = VITAL_RANGES | {"age_years": AGE_RANGE}
_UNIT_FACTORS: dict[str, dict[str, float]] = {
    "height_cm": {"cm|centimet(er|re)s?": 1, "m|met(er|re)s?": 100, "mm": 0.1, "in|inch(es)?": 2.54},
    "weight_kg": {"kgs?|kilograms?": 1, "g|grams?": 0.001, "lbs?|pounds?": 0.45359237},
    "age_years": {"a|y|yrs?|years?": 1, "m|mo|months?": 1 / 12, "w|weeks?": 7 / 365.25, "d|days?": 1 / 365.25},
    "heart_rate_bpm": {"bpm|(1 |beats )?(per )?min(ute)?( 1)?": 1},
    "sex": {"m f( o)?|f m( o)?": 1},
}
_FILLER_PATTERN = re.compile(r"\b(patient( s|s)?|body|at (scan|exam|study|mri))\b")
_NUMBER_PATTERN = re.compile(r"\+?(\d+[.,]?\d*(?:e[-+]?\d+)?|[.,]\d+)\s*([^\d.,]*)")
_MISSING_VALUES = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"}
_SEX_CODES = {
    "f": "F",
    "female": "F",
    "w": "F",
    "woman": "F",
    "m": "M",
    "male": "M",
    "man": "M",
    "o": "O",
    "other": "O",
}
_MAX_HEIGHT_M = 3


@dataclass(frozen=True)
class Column:
    """A column that holds the `Vitals` field `field`. `unit` is the rest of its header, in normalized words."""

    index: int
    header: str
    field: str
    unit: str

    @property
    def has_known_unit(self) -> bool:
        return not self.unit or _get_unit_factor(self.field, self.unit) is not None

    def apply_unit_row(self, row: list[str]) -> "Column":
        """Return the column with the unit in `row`, the row below the header, if that cell is a unit."""
        unit = normalize_words("".join(row[self.index : self.index + 1]))
        return replace(self, unit=unit) if not self.unit and _get_unit_factor(self.field, unit) else self

    def parse_cell(self, cell: str) -> float | str | None:
        """Return the value in the unit of `field`, or None if it is missing. Raise InputError if it is invalid."""
        text = unicodedata.normalize("NFKC", cell).casefold().strip()
        if text in _MISSING_VALUES:
            return None
        if self.field == "sex":
            if text not in _SEX_CODES:
                raise InputError(f"The sex must be F, M or O (other), not {cell!r}.")
            return _SEX_CODES[text]
        label, low, high, expected_unit = _RANGES[self.field]
        match = _NUMBER_PATTERN.fullmatch(text)
        unit = (normalize_words(match[2]) if match else "") or self.unit
        factor = _get_unit_factor(self.field, unit) if unit else 1
        if not match or factor is None or (match[2] and not normalize_words(match[2])):
            raise InputError(f"The {label} must be a number of {expected_unit}, not {cell!r}.")
        value = float(match[1].replace(",", "."))
        if self.field == "height_cm" and not unit and value < _MAX_HEIGHT_M:
            factor = 100
        if not low <= (value := round(value * factor, 6)) <= high:
            raise InputError(f"The {label} must be from {low} to {high} {expected_unit}, not {cell!r}.")
        return value


def parse_header(index: int, header: str) -> Column | None:
    """Return the column whose header is a name in FIELD_HEADERS and optionally a unit, as in `Body height (m)`."""
    words = " ".join(_FILLER_PATTERN.sub("", normalize_words(header)).split())
    for field, names in FIELD_HEADERS.items():
        if match := re.fullmatch(rf"(?:{'|'.join(names)})(?: (?:in )?(.+))?", words):
            return Column(index, header, field, match[1] or "")
    return None


def normalize_words(text: str) -> str:
    """Return the lower-case words of `text`, which may be in camel case, joined by single spaces."""
    return " ".join(re.findall(r"[^\W_]+", normalize_filename(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))))


def _get_unit_factor(field: str, unit: str) -> float | None:
    return next((factor for pattern, factor in _UNIT_FACTORS[field].items() if re.fullmatch(pattern, unit)), None)
