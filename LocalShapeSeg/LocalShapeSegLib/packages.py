"""Installation of the dependencies in pyproject.toml that Slicer does not bundle."""

import importlib
import re
import textwrap
import tomllib
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from subprocess import CalledProcessError
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import qt
import slicer
from packaging.requirements import Requirement

from localshapeseg.errors import LocalShapeSegError

from . import ROOT

_BUILT_INTO_SLICER = ("simpleitk", "vtk")  # pip's builds of these would break the application
_install_lock = Lock()  # pip_install processes events, so a click can call install() while it is running


def find_missing() -> list[Requirement]:
    return [requirement for requirement in _read_requirements() if not _get_satisfying_version(requirement)]


def load_logic_class() -> type:
    """Import and return `LocalShapeSegLogic`, after prompting to install the packages that the import needs."""
    if names := _join_names(find_missing()):
        if not slicer.util.confirmOkCancelDisplay(f"LocalShapeSeg needs {names}. Download and install them now?"):
            raise LocalShapeSegError(f"LocalShapeSeg cannot run without {names}. Open the module to install them.")
        install()
    from .logic import LocalShapeSegLogic

    return LocalShapeSegLogic


def install() -> None:
    """Install the missing packages without prompting. Satisfied requirements are pinned to their current versions."""
    if not (missing := find_missing()):
        return
    names = _join_names(missing)
    pins = [f"{r.name}=={version}" for r in _read_requirements() if (version := _get_satisfying_version(r))]
    if _install_lock.locked():
        raise LocalShapeSegError(f"The installation of {names} is still running.")
    with _install_lock, TemporaryDirectory() as directory:
        log_path = Path(directory, "pip.log")  # Slicer's CalledProcessError does not hold pip's output
        try:
            slicer.util.pip_install([*map(str, missing), *pins, "--log", str(log_path)])
        except CalledProcessError as error:
            reason = _read_pip_errors(log_path) or f"pip exited with code {error.returncode}."
            raise LocalShapeSegError(f"{names} could not be installed.\n{reason}") from error
    importlib.invalidate_caches()


class InstallPrompt:
    """Replaces the panel until the packages are installed, then calls `on_installed`."""

    def __init__(self, layout: Any, on_installed: Callable[[], None]) -> None:
        self._on_installed = on_installed
        self.label = qt.QLabel(f"LocalShapeSeg needs Python packages that Slicer lacks: {_join_names(find_missing())}.")
        self.label.textFormat, self.label.wordWrap = qt.Qt.PlainText, True
        self.button = qt.QPushButton("Download and install")
        self.button.connect("clicked()", self._install_packages)
        layout.addWidget(self.label, 0, qt.Qt.AlignTop)
        layout.addWidget(self.button, 1, qt.Qt.AlignTop)

    def _install_packages(self) -> None:
        self.button.enabled = False
        try:
            with slicer.util.WaitCursor():
                install()
        except LocalShapeSegError as error:
            self.label.text = str(error)
            return
        finally:
            self.button.enabled = True
        self.label.visible = self.button.visible = False
        self._on_installed()


def _read_pip_errors(log_path: Path) -> str:
    """Return the last failed request and the errors in pip's log. Without a network, only the former has the cause."""
    log = log_path.read_text(encoding="utf-8", errors="replace") if log_path.exists() else ""
    request_errors, errors = (re.findall(f"{prefix}.*", log) for prefix in ("Could not fetch URL ", "ERROR: "))
    return "\n".join(textwrap.shorten(line, 400) for line in (*request_errors[-1:], *errors[-4:]))


def _read_requirements() -> list[Requirement]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    applicable = (r for r in map(Requirement, project["dependencies"]) if not r.marker or r.marker.evaluate())
    return [r for r in applicable if r.name.lower() not in _BUILT_INTO_SLICER]


def _get_satisfying_version(requirement: Requirement) -> str | None:
    try:
        version = metadata.version(requirement.name)
    except metadata.PackageNotFoundError:
        return None
    return version if requirement.specifier.contains(version, prereleases=True) else None


def _join_names(requirements: list[Requirement]) -> str:
    return ", ".join(requirement.name for requirement in requirements)
