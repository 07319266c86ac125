import warnings

import pytest

from localshapeseg.errors import InputWarning


@pytest.fixture(autouse=True)
def no_unexpected_warning_or_noise(capfd):
    """A sound file is read without a word, and no library prints behind our back."""
    with warnings.catch_warnings(action="error", category=InputWarning):
        yield
    assert capfd.readouterr().err == ""
