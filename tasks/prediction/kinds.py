"""The kinds of model that the commands can apply to images."""

from pathlib import Path
from typing import Any

from msmodels.errors import InputError
from msmodels.loading import load
from msmodels.tasks.prediction.classifier import ClassifierModel
from msmodels.tasks.prediction.model import ImageModel
from msmodels.tasks.prediction.segmenter import SegmenterModel

KINDS: tuple[type[ImageModel], ...] = (ClassifierModel, SegmenterModel)


def image_model(estimator: Any, source: object = "The model file") -> ImageModel:
    """Wrap an estimator in the first of the `KINDS` that accepts it."""
    for kind in KINDS:
        if isinstance(estimator, kind.estimator_type):
            return kind(estimator)
    raise InputError(f"{source} holds a {type(estimator).__name__}, which takes no images.")


def load_image_model(path: Path) -> ImageModel:
    return image_model(load(path), path)


def check_extras(model: ImageModel, extras: tuple[str, ...]) -> None:
    for extra in extras:
        if extra not in model.extras:
            others = " or ".join(other.kind for other in KINDS if extra in other.extras)
            raise InputError(f"--{extra} is for {others}, and this model is {model.kind}.")
