"""Execution of one task in a worker process, because Python threads stall while Slicer is idle."""

import json
import logging
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import qt
import slicer

from localshapeseg.errors import Cancelled, LocalShapeSegError

from . import main
from .errors import to_user_error

_RATE_WINDOW_SECONDS = 60  # only recent progress counts, because a resumed training starts with a jump
_STDERR_FILE = "stderr.txt"
_STDERR_LINE_COUNT = 12
_CRASH_PREFIXES = ("Fatal Python error", "Windows fatal exception")

running_jobs: set["Job"] = set()


class Job[T]:
    """Starts when it is constructed, and is cancelled when the scene is closed.

    Args:
        task: A picklable callable, which the worker calls with a `progress` keyword.
        finish: Called in Slicer with the task's return value. Its return value is the job's.

    Attributes:
        listeners: Called on each progress update and on completion.
        warnings: Messages of the task's `InputWarning`s.
    """

    def __init__(self, task: Callable[..., Any], finish: Callable[[Any], T] = lambda value: value) -> None:
        self.fraction, self.activity = 0.0, "Starting"
        self.listeners: list[Callable[[], None]] = []
        self.warnings: list[str] = []
        self.error: LocalShapeSegError | None = None
        self.pid: int | None = None
        self._finish, self._stdout_buffer = finish, b""
        self._history: deque[tuple[float, float]] = deque()
        self._directory = Path(tempfile.mkdtemp(prefix="LocalShapeSeg-", dir=slicer.app.temporaryPath))
        try:
            with (self._directory / main.TASK_FILE).open("wb") as file:
                pickle.dump(task, file, pickle.HIGHEST_PROTOCOL)
        except BaseException:
            shutil.rmtree(self._directory)
            raise
        running_jobs.add(self)
        self._observer = slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, lambda *_: self.cancel())
        self._process = qt.QProcess()
        self._process.setStandardErrorFile(str(self._directory / _STDERR_FILE))
        self._process.connect("readyReadStandardOutput()", self._read_stdout)
        self._process.connect("finished(int,QProcess::ExitStatus)", self._collect_outcome)
        self._process.connect("errorOccurred(QProcess::ProcessError)", self._on_process_error)
        arguments = ["-X", "utf8", "-X", "faulthandler", "-u", main.__file__, str(self._directory)]
        self._process.start(shutil.which("PythonSlicer") or "PythonSlicer", arguments)

    @property
    def done(self) -> bool:
        return self not in running_jobs

    @property
    def remaining_seconds(self) -> float | None:
        if len(self._history) < 2:
            return None
        (start, start_fraction), (end, fraction) = self._history[0], self._history[-1]
        seconds, gain = end - start, fraction - start_fraction
        return (1 - fraction) * seconds / gain if gain > 0 and seconds > 2 else None

    def wait(self) -> T:
        """Run the event loop until the job is done, then return its value or raise its error."""
        if not self.done:
            loop = qt.QEventLoop()
            self.listeners.append(lambda: loop.quit() if self.done else None)
            loop.exec_()
        if self.error:
            raise self.error
        return self._value

    def cancel(self) -> None:
        if self.done:
            return
        self._read_stdout()
        running_jobs.remove(self)
        self.error = Cancelled("Cancelled.")  # set before the process emits its last signals
        if self.pid:  # PythonSlicer only launches the interpreter, which would outlive it
            _kill_process_tree(self.pid)
        self._process.kill()
        self._process.waitForFinished(2000)
        self._finalize(self.error)

    def _read_stdout(self) -> None:
        *lines, self._stdout_buffer = (self._stdout_buffer + self._process.readAllStandardOutput().data()).split(b"\n")
        for line in lines:
            with suppress(ValueError, TypeError):  # not JSON: output of a library
                self._handle_message(**json.loads(line))
        self._notify_listeners()

    def _handle_message(self, pid: int | None = None, fraction: float = 0, activity: str = "") -> None:
        if pid:
            self.pid = pid
            return
        self.fraction, self.activity = fraction, activity
        self._history.append((time.monotonic(), fraction))
        while len(self._history) > 2 and self._history[-1][0] - self._history[1][0] > _RATE_WINDOW_SECONDS:
            self._history.popleft()

    def _on_process_error(self, process_error: int) -> None:
        if process_error == qt.QProcess.FailedToStart and not self.done:
            self._finalize(LocalShapeSegError("PythonSlicer, which comes with Slicer, could not be started."))

    def _collect_outcome(self, exit_code: int, status: int) -> None:
        if self.done:
            return
        if exit_code or status != qt.QProcess.NormalExit:
            self._finalize(LocalShapeSegError(self._describe_crash(exit_code)))
            return
        try:
            with (self._directory / main.OUTCOME_FILE).open("rb") as file:
                value, error, self.warnings, log = pickle.load(file)
            if log:
                logging.error(log)
            if not error:
                self._value = self._finish(value)
        except Exception as exception:
            error = to_user_error(exception)
        self._finalize(error)

    def _describe_crash(self, exit_code: int) -> str:
        message = f"The worker stopped unexpectedly with exit code {exit_code}. Memory or disk space may have run out."
        with suppress(OSError):
            lines = (self._directory / _STDERR_FILE).read_text(encoding="utf-8", errors="replace").strip().splitlines()
            # A traceback ends with its cause, and a dump by faulthandler begins with it.
            start = next((i for i, line in enumerate(lines) if line.startswith(_CRASH_PREFIXES)), -_STDERR_LINE_COUNT)
            if lines:
                return "\n".join([f"{message} Its standard error:", *lines[start:][:_STDERR_LINE_COUNT]])
        return message

    def _finalize(self, error: LocalShapeSegError | None) -> None:
        self.error = error
        running_jobs.discard(self)
        slicer.mrmlScene.RemoveObserver(self._observer)
        shutil.rmtree(self._directory, ignore_errors=True)
        self._process.deleteLater()
        self._notify_listeners()

    def _notify_listeners(self) -> None:
        for listener in self.listeners:
            listener()


def _kill_process_tree(pid: int) -> None:
    if sys.platform == "win32":
        command = ["taskkill", "/F", "/T", "/PID", str(pid)]
        subprocess.run(command, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
