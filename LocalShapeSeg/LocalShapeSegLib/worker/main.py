"""The worker process: `PythonSlicer main.py DIRECTORY` runs the task in DIRECTORY and writes its outcome there.

Each line on standard output is a JSON object: first the process ID, then progress.
"""

import json
import logging
import os
import pickle
import sys
import tempfile
from io import StringIO
from pathlib import Path

TASK_FILE, OUTCOME_FILE = "task.pickle", "outcome.pickle"


def main(directory: Path) -> None:
    if sys.platform != "win32":
        os.setpgid(0, 0)  # so that cancelling also ends the processes of a batch
    _send_message(pid=os.getpid())
    tempfile.tempdir = str(directory)  # removed by Slicer, also after a cancellation or a crash

    from localshapeseg.errors import capture_warnings
    from LocalShapeSegLib.worker.errors import to_user_error

    def report_progress(fraction: float, activity: str) -> bool:
        _send_message(fraction=float(fraction), activity=activity)
        return directory.exists()

    logging.basicConfig(stream=(log := StringIO()), format="%(message)s", level=logging.ERROR)
    value = error = None
    with capture_warnings() as warnings:
        try:
            with (directory / TASK_FILE).open("rb") as file:
                task = pickle.load(file)
            (directory / TASK_FILE).unlink()
            value = task(progress=report_progress)
        except Exception as exception:
            error = to_user_error(exception)
    with (directory / OUTCOME_FILE).open("wb") as outcome:
        pickle.dump((value, error, warnings, log.getvalue()), outcome, pickle.HIGHEST_PROTOCOL)


def _send_message(**message: object) -> None:
    """Print `message` as a JSON line. If Slicer has exited, this raises `BrokenPipeError`, which ends the task."""
    print(json.dumps(message), flush=True)


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[2])
    import LocalShapeSegLib  # noqa: F401

    main(Path(sys.argv[1]))
