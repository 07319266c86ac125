"""A test host for the module: real MRML from slicer-core, and real Qt widgets behind a PythonQt-like proxy."""

from .application import REPOSITORY, Host

__all__ = ["REPOSITORY", "Host"]
