import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from localshapeseg.errors import InputError, InputWarning, capture_warnings


def test_distinct_input_warnings_are_captured_in_order_even_if_filtered():
    with warnings.catch_warnings(action="ignore"), capture_warnings() as messages:
        for message in ("second", "first", "second"):
            warnings.warn(message, InputWarning, stacklevel=1)
        warnings.warn("other category", RuntimeWarning, stacklevel=1)
    assert messages == ["second", "first"]


def test_each_thread_captures_only_its_own_warnings():
    def emit_warning(message):
        with capture_warnings() as messages:
            time.sleep(0.01)
            warnings.warn(message, InputWarning, stacklevel=1)
        return messages

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(emit_warning, "abcd")) == [["a"], ["b"], ["c"], ["d"]]


def test_exception_propagates_and_restores_the_filters():
    filters = list(warnings.filters)
    with pytest.raises(InputError), capture_warnings():
        raise InputError("invalid")
    assert warnings.filters == filters
