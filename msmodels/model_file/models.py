"""Saving and loading fitted estimators."""

import os
from importlib import import_module
from typing import Any

from msmodels.errors import InputError
from msmodels.model_file.archive import read_archive, write_archive
from msmodels.pretrained.backbone import supply

# Importing an estimator registers every record that it can hold.
_ESTIMATOR_MODULES = (
    "msmodels.boosting.stump_classifier",
    "msmodels.dissimilarity.classifier",
    "msmodels.dissimilarity.combiner",
    "msmodels.stacking.segmenter",
)


class Savable:
    """Gives an estimator, which must be a `record`, its ``save`` method."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one self-contained file, which `msmodels.load` opens."""
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(self)
        write_archive(self, path)


def register_estimators() -> None:
    """Make every record that a model can hold known by its name."""
    for module in _ESTIMATOR_MODULES:
        import_module(module)


def load(path: str | os.PathLike[str], backbone: str | os.PathLike[str] | None = None) -> Any:
    """The estimator in a model file. Opening it runs no code from the file, and reads no other path.

    ``backbone`` is the folder or hub name of the model's pretrained network, if this machine has not met it.
    """
    register_estimators()
    model = read_archive(path)
    if not isinstance(model, Savable):
        raise InputError(f"{path} holds no model.")
    if backbone is not None:
        supply(model, backbone)
    return model
