"""Labeled structures: their label values, names, colors, coded terms and cardiac roles."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

Color = tuple[int, int, int]


@dataclass(frozen=True)
class Term:
    """A known anatomical structure. `role` is its key in measurements, and `code` its SNOMED CT code."""

    role: str
    code: str
    meaning: str
    color: Color
    synonyms: tuple[str, ...] = ()
    alternate_codes: tuple[str, ...] = ()


# fmt: off
TERMS = (
    Term("lv", "87878005", "Left ventricle", (226, 74, 66), (
        "lv cavity", "lvc", "lv blood pool", "lv endo", "left ventricle cavity", "left ventricular cavity",
        "left ventricle blood pool", "left ventricle of heart", "heart ventricle left")),
    Term("rv", "53085002", "Right ventricle", (66, 135, 226), (
        "rv cavity", "rvc", "rv blood pool", "rv endo", "right ventricle cavity", "right ventricular cavity",
        "right ventricle blood pool", "right ventricle of heart", "heart ventricle right")),
    Term("myocardium", "49848007", "Left ventricle myocardium", (92, 184, 92), (
        "myo", "lv myo", "lvm", "mlv", "lv myocardium", "left ventricular myocardium", "heart myocardium"),
        ("74281007",)),
    Term("la", "82471001", "Left atrium", (240, 173, 78), ("heart atrium left",)),
    Term("ra", "73829009", "Right atrium", (155, 107, 204), ("heart atrium right",)),
    Term("aorta", "15825003", "Aorta", (232, 112, 170), ("ao", "ascending aorta"), ("54247002",)),
    Term("pulmonary_artery", "81040000", "Pulmonary artery", (70, 190, 200), ("pa", "pulmonary trunk"), ("45341000",)),
)
# fmt: on

_PALETTE = ((230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66), (0, 114, 178), (213, 94, 0), (204, 121, 167))


def normalize_name(name: str) -> str:
    """Return `name` case-folded and without whitespace or punctuation, for comparisons."""
    return re.sub(r"[\W_]", "", name.casefold())


_TERM_BY_NAME = {normalize_name(name): term for term in TERMS for name in (term.role, term.meaning, *term.synonyms)}
_TERM_BY_CODE = {code: term for term in TERMS for code in (term.code, *term.alternate_codes)}


@dataclass(frozen=True)
class Structure:
    """A label value and the metadata from its source. `code` is a SNOMED CT code."""

    value: int
    name: str
    code: str | None = None
    custom_color: Color | None = None

    @classmethod
    def from_value(cls, value: int) -> "Structure":
        """Return a structure with the default name for label `value`."""
        return cls(value, f"label_{value}")

    @property
    def term(self) -> Term | None:
        return _TERM_BY_NAME.get(normalize_name(self.name)) or _TERM_BY_CODE.get(self.code or "")

    @property
    def role(self) -> str | None:
        """Derived from `name` or `code`, never from `value`."""
        return self.term.role if self.term else None

    @property
    def color(self) -> Color:
        return self.custom_color or (self.term.color if self.term else _PALETTE[(self.value - 1) % len(_PALETTE)])


class LabelEncoder:
    """Converts between the user's label values and class indices: 0 for the background, 1 + i for structure i.

    Args:
        values: The label value of each structure, in class order.

    Attributes:
        values: (1 + structures,) label value of each class, in the smallest unsigned dtype.
    """

    def __init__(self, values: Iterable[int]) -> None:
        class_values = [0, *values]
        self.values = np.array(class_values, np.min_scalar_type(max(class_values)))
        self._lookup_table = np.zeros(int(self.values.max()) + 2, np.uint8)  # larger values clip to the last entry
        self._lookup_table[self.values] = np.arange(len(self.values)) * (self.values > 0)

    @classmethod
    def from_structures(cls, structures: Iterable[Structure]) -> "LabelEncoder":
        return cls(structure.value for structure in structures)

    def encode(self, label_values: np.ndarray) -> np.ndarray:
        """Return the uint8 class index of each label value. Unknown values map to the background."""
        return self._lookup_table.take(label_values.astype(np.intp, order="C", copy=False), mode="clip")

    def decode(self, class_map: np.ndarray) -> np.ndarray:
        """Return the label value of each class index."""
        return self.values[class_map]
