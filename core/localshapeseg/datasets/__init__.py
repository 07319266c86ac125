"""Input discovery, data set layouts, pairing and validation of training cases."""

from .input_discovery import Input, find_inputs
from .patients import read_patients
from .validation import CaseCheck, check_cases, find_cases

__all__ = ["CaseCheck", "Input", "check_cases", "find_cases", "find_inputs", "read_patients"]
