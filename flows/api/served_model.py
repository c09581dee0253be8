"""The model that answers requests, which changes when its file is replaced."""

import logging
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.conforming.input_spec import InputSpec
from msmodels.imaging.picture import Picture
from msmodels.output_marker import file_digest
from msmodels.tasks.operations.model_registry import MODEL_NAME_LENGTH, ModelRegistry
from msmodels.tasks.prediction.kinds import as_asked, load_image_model
from msmodels.tasks.prediction.model import ImageModel, PredictOptions

_LARGEST_TRIAL_SIDE = 256
_TRIAL_VOLUME = (8, 32, 32)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ServedModel:
    """``name`` is the start of its file's digest, and ``version`` its number if ``retrain`` made it."""

    model: ImageModel
    name: str
    version: int | None

    @classmethod
    def load(cls, path: Path, options: PredictOptions) -> "ServedModel":
        """It predicts a made-up image, which loads its kernels and any pretrained network."""
        while True:
            digest, model = file_digest(path), load_image_model(path)
            if file_digest(path) == digest:  # Otherwise the file was replaced in between.
                break
        asked = as_asked(model, options)
        model.predict([_noise(model.input_spec(options))], replace(options, classifier=None))
        registry = ModelRegistry.holding(path)
        return cls(asked, digest[:MODEL_NAME_LENGTH], registry.version_of(digest) if registry else None)

    def identity(self) -> dict[str, str | int | None]:
        """The fields that name it in an answer, as in the history of ``score``."""
        return {"model": self.name, "version": self.version}

    def __str__(self) -> str:
        return f"model {self.name}" + (f" (version {self.version})" if self.version else "")


class ModelWatcher:
    """Follows a model file. ``problem`` says why its present content is not in use, if it is not."""

    def __init__(self, path: Path, options: PredictOptions) -> None:
        self.path, self.options, self._lock = path, options, threading.Lock()
        self.problem: str | None = None
        self._stamp = _stamp(path)
        self._served = ServedModel.load(path, options)

    def current(self) -> ServedModel:
        """The model that the file holds now or, if that cannot be used, the last one that could."""
        with self._lock:
            if (stamp := _stamp(self.path)) != self._stamp:
                self._stamp = stamp
                self._reload()
            return self._served

    def _reload(self) -> None:
        try:
            self._served, self.problem = ServedModel.load(self.path, self.options), None
        except Exception as error:  # Whatever is wrong with the new file, requests must still be answered.
            reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}."
            self.problem = f"{self.path} has changed, but {self._served} stays in use. {reason}"
            _log.warning(self.problem)
        else:
            _log.info("Now serving %s.", self._served)


def _stamp(path: Path) -> tuple[int, ...] | None:
    """It changes with any write or replacement, also by a file of the same size and date."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _noise(spec: InputSpec) -> Picture:
    side = round(min([_LARGEST_TRIAL_SIDE, *(spec.sides or ())]))
    grid = _TRIAL_VOLUME if spec.ndim == 3 else (side, side)
    return Picture(np.random.default_rng(0).integers(256, size=(*grid, len(spec.channels.names)), dtype="u1"))
