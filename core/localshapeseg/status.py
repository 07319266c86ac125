"""The quality status of a result."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    """In order of increasing severity."""

    OK = "ok"
    REVIEW = "review"
    FAILED = "failed"


@dataclass(frozen=True)
class QualityIssue:
    """The finding of one quality check.

    Attributes:
        check_id: Stable snake_case identifier of the check.
        reason: A complete sentence for the user.
        slices: Affected slice numbers, counted from 1 along the input's slice axis.
    """

    check_id: str
    status: Status
    reason: str
    slices: tuple[int, ...] = ()


@dataclass(frozen=True)
class Assessment:
    """All quality issues of one result. `status` is that of the most severe issue, or OK if there is none."""

    issues: tuple[QualityIssue, ...] = ()

    @property
    def status(self) -> Status:
        return max((issue.status for issue in self.issues), key=list(Status).index, default=Status.OK)

    @property
    def slices(self) -> tuple[int, ...]:
        return tuple(sorted({number for issue in self.issues for number in issue.slices}))

    @property
    def reason(self) -> str:
        sentences = list(dict.fromkeys(issue.reason for issue in self.issues))
        if self.slices:
            sentences.append(f"Look at slice{'s' * (len(self.slices) > 1)} {', '.join(map(str, self.slices))}.")
        return " ".join(sentences)

    def __add__(self, other: "Assessment") -> "Assessment":
        return Assessment(self.issues + other.issues)
