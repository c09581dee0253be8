"""Opening a model file, whichever kind of estimator it holds."""

import os
from importlib import import_module
from typing import Any

from msmodels.errors import InputError
from msmodels.model_file.archive import model_file, read_archive
from msmodels.model_file.savable import Savable
from msmodels.pretrained.backbone import supply

# Importing an estimator registers every record that it can hold.
_ESTIMATOR_MODULES = (
    "msmodels.boosting.stump_classifier",
    "msmodels.dissimilarity.classifier",
    "msmodels.dissimilarity.combiner",
    "msmodels.stacking.objects.segmenter",
    "msmodels.stacking.segmenter",
)


def register_estimators() -> None:
    """Make every record that a model can hold known by its name."""
    for module in _ESTIMATOR_MODULES:
        import_module(module)


def load(path: str | os.PathLike[str], backbone: str | os.PathLike[str] | None = None) -> Any:
    """Open a saved model. That runs no code from the file.

    Parameters
    ----------
    path : str or path
        A model file, or a run folder.
    backbone : str or path, optional
        The folder or hub name of the model's pretrained network, if not yet used on this machine.

    Returns
    -------
    estimator
        The fitted estimator.

    Raises
    ------
    InputError
        If the file is damaged or holds no model.
    """
    register_estimators()
    model = read_archive(model_file(path))
    if not isinstance(model, Savable):
        raise InputError(f"{path} holds no model.")
    if backbone is not None:
        supply(model, backbone)
    return model
