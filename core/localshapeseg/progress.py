"""Progress reporting and cancellation."""

from collections.abc import Callable
from dataclasses import dataclass

from .errors import Cancelled

type ProgressCallback = Callable[[float, str], bool | None]
"""Receives the completed fraction and a description of the current activity. Returning False cancels the job."""


@dataclass(frozen=True)
class Progress:
    """Maps a task's progress in [0, 1] to the range [`start`, `end`] of the whole job, and passes it to `callback`."""

    callback: ProgressCallback | None = None
    start: float = 0.0
    end: float = 1.0

    def __call__(self, fraction: float, activity: str) -> None:
        if self.callback and self.callback(float(self._to_job_fraction(fraction)), activity) is False:
            raise Cancelled("Cancelled.")

    def create_subrange(self, start: float, end: float) -> "Progress":
        """Return the reporter for a subtask that covers the fractions `start` to `end` of this task."""
        return Progress(self.callback, self._to_job_fraction(start), self._to_job_fraction(end))

    def _to_job_fraction(self, fraction: float) -> float:
        return self.start + fraction * (self.end - self.start)


NO_PROGRESS = Progress()
