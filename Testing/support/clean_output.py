"""An autouse fixture for the tests that read files. A directory enables it by importing it in its conftest.py."""

import warnings

import pytest

from localshapeseg.errors import InputWarning


@pytest.fixture(autouse=True)
def assert_clean_output(capfd):
    """Fail on an unexpected InputWarning, and on any output that a library writes to stderr."""
    with warnings.catch_warnings(action="error", category=InputWarning):
        yield
    assert capfd.readouterr().err == ""
