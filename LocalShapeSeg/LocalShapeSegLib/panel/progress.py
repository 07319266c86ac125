"""The progress bar, with the remaining time and the Cancel button."""

from collections.abc import Callable
from typing import Any

from ..worker.job import Job
from .widgets import load_form


class ProgressBar:
    def __init__(self, layout: Any, on_change: Callable[[], None]) -> None:
        self.form, self.ui = load_form("Progress", layout)
        self.job: Job | None = None
        self._on_change = on_change
        self.form.visible = False
        self.ui.cancel.connect("clicked()", lambda: self.job and self.job.cancel())

    def watch_job(self, job: Job, on_done: Callable[[], None]) -> None:
        def update_widgets() -> None:
            self.form.visible = not job.done
            self.ui.bar.value = round(100 * job.fraction)
            self.ui.activity.text = job.activity + _format_remaining_time(job.remaining_seconds)
            if job.done:
                self.job = None
                on_done()
                self._on_change()

        self.job = job
        job.listeners.append(update_widgets)
        update_widgets()


def _format_remaining_time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f": about {round(seconds / 60)} min left" if seconds > 90 else f": about {5 * int(seconds / 5 + 1)} s left"
