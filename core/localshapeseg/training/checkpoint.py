"""The file from which an interrupted training resumes."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..augmentation.training_sample import TrainingSample
from ..errors import InputError
from ..io.filenames import AnyPath
from ..io.serialization import compute_record_digest, load_record, save_record
from ..model.schema import CHECKPOINT_FORMAT, MODEL_FORMAT
from ..nn.optimizer import TrainingState
from ..predictors.network_predictor import NetworkPredictor


@dataclass(frozen=True, eq=False)
class Snapshot:
    """`teacher_weights` are those at the start of the current round, which made its pseudo-labels."""

    job_digest: str
    state: TrainingState
    teacher_weights: dict[str, np.ndarray]


class Checkpoint:
    """Only a job with equal arguments resumes from it, and gives the model of an uninterrupted run."""

    def __init__(
        self, path: AnyPath | None, initial: NetworkPredictor, samples: Sequence[TrainingSample], settings: object
    ) -> None:
        self._path = Path(path) if path else None
        digest = hashlib.sha256(repr((settings, compute_record_digest(initial, MODEL_FORMAT))).encode())
        for sample in samples if path else ():
            digest.update(sample.image.tobytes())
            digest.update(sample.class_map.tobytes())
        self._job_digest = digest.hexdigest()

    def load(self) -> Snapshot | None:
        if self._path and self._path.exists():
            with suppress(InputError):  # a damaged checkpoint only costs the time that it would have saved
                snapshot = load_record(self._path, Snapshot, CHECKPOINT_FORMAT)
                return snapshot if snapshot.job_digest == self._job_digest else None
        return None

    def save(self, state: TrainingState, teacher_weights: dict[str, np.ndarray]) -> None:
        if self._path:
            save_record(Snapshot(self._job_digest, state, teacher_weights), self._path, CHECKPOINT_FORMAT)
