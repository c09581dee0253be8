"""The kinds of model that the commands can apply to images."""

from pathlib import Path
from typing import Any

from msmodels.dissimilarity.maps.mapping import tile_shape
from msmodels.errors import InputError
from msmodels.loading import load
from msmodels.tasks.prediction.classifier import ClassifierModel
from msmodels.tasks.prediction.instances import InstanceModel
from msmodels.tasks.prediction.maps import MapModel
from msmodels.tasks.prediction.model import ImageModel, PredictOptions
from msmodels.tasks.prediction.object_crops import object_classifier
from msmodels.tasks.prediction.segmenter import SegmenterModel

KINDS: tuple[type[ImageModel], ...] = (ClassifierModel, InstanceModel, SegmenterModel)


def image_model(estimator: Any, source: object = "The model file") -> ImageModel:
    """Wrap an estimator in the first of the `KINDS` that accepts it."""
    for kind in KINDS:
        if isinstance(estimator, kind.estimator_type):
            return kind(estimator)
    raise InputError(f"{source} holds a {type(estimator).__name__}, which takes no images.")


def load_image_model(path: Path) -> ImageModel:
    return image_model(load(path), path)


def as_asked(model: ImageModel, options: PredictOptions) -> ImageModel:
    """The model that gives what the options ask for, or an `InputError` if this one cannot."""
    _check_extras(model, options.extras)
    if options.classifier:
        object_classifier(options.classifier)
    model = model.with_miss_rate(options.miss_rate, options.positive)
    if "map" not in options.extras:
        if ("outlines" in options.extras or options.region) and "map" in model.extras:
            flag = "--region" if options.region else "--outlines"
            raise InputError(f"{flag} needs --map, since this model is {model.kind}.")
        return model
    tile_shape(model.estimator, options.tiling.tile)
    return MapModel(model.estimator)


def _check_extras(model: ImageModel, extras: tuple[str, ...]) -> None:
    for extra in extras:
        if extra not in model.extras:
            others = " or ".join(dict.fromkeys(other.kind for other in KINDS if extra in other.extras))
            raise InputError(f"--{extra} is for {others}, and this model is {model.kind}.")
