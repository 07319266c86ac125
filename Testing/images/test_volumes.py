from dataclasses import fields

import numpy as np
import pytest

from localshapeseg.errors import UsageError
from localshapeseg.images.volumes import VITAL_RANGES, Vitals


def test_ranges_are_in_field_order():
    assert list(VITAL_RANGES) == [field.name for field in fields(Vitals)][: len(VITAL_RANGES)]


@pytest.mark.parametrize("values", [(10, 20, 0.2), (1000, 280, 500), (None, None, None)])
def test_user_input_and_headers_accept_the_same_inclusive_ranges(values):
    assert Vitals.from_user_input(*values) == Vitals.from_header(*values) == Vitals(*values)


def test_a_placeholder_weight_in_a_header_is_unknown():
    assert Vitals.from_header(60, 170, 1.0) == Vitals(60, 170, None)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ((0, None, None), "heart rate must be from 10 to 1000 beats a minute, not 0"),
        ((None, 1.8, None), "height must be from 20 to 280 cm, not 1.8"),
        ((None, None, np.nan), "weight must be from 0.2 to 500 kg, not nan"),
    ],
)
def test_out_of_range_value_is_an_error_from_a_user_and_unknown_from_a_header(values, message):
    with pytest.raises(UsageError, match=message):
        Vitals.from_user_input(*values)
    assert Vitals.from_header(*values) == Vitals()


def test_override_replaces_only_with_known_values():
    assert Vitals(60, 180, None).override(Vitals(70, None, 80)) == Vitals(70, 180, 80)
