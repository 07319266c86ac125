import numpy as np
import pytest

from localshapeseg.images.structures import LabelEncoder, Structure


def test_encoding_follows_the_order_of_the_structures_and_round_trips():
    encoder = LabelEncoder.from_structures([Structure(500, "lv"), Structure(7, "rv")])
    label_values = np.array([[0, 7], [500, 7]], np.uint16)
    class_map = encoder.encode(label_values)
    assert class_map.dtype == np.uint8 and class_map.tolist() == [[0, 2], [1, 2]]
    np.testing.assert_array_equal(encoder.decode(class_map), label_values, strict=True)


@pytest.mark.parametrize("dtype", [np.int16, np.uint64, np.float32])
def test_unknown_values_encode_as_background(dtype):
    assert LabelEncoder([2, 255]).encode(np.array([1, 2, 3, 255, 256, 9000], dtype)).tolist() == [0, 1, 0, 2, 0, 0]


@pytest.mark.parametrize(("max_value", "dtype"), [(255, np.uint8), (256, np.uint16), (65535, np.uint16)])
def test_values_have_the_smallest_unsigned_dtype(max_value, dtype):
    np.testing.assert_array_equal(LabelEncoder([max_value, 1]).values, np.array([0, max_value, 1], dtype), strict=True)
