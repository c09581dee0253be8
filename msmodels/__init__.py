"""Multi-scale image classifiers and pixel segmenters, trained from a few labelled images on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from msmodels.boosting.stump_classifier import StumpBoostClassifier
    from msmodels.descriptors.descriptor import Descriptor
    from msmodels.dissimilarity.classifier import DissimilarityClassifier
    from msmodels.dissimilarity.combiner import ScaleCombiner
    from msmodels.errors import InputError
    from msmodels.imaging.picture import Picture
    from msmodels.loading import load
    from msmodels.model_file.records import record
    from msmodels.stacking.features import PixelFeatures
    from msmodels.stacking.segmenter import MSSLSegmenter

__all__ = [
    "Descriptor",
    "DissimilarityClassifier",
    "InputError",
    "MSSLSegmenter",
    "Picture",
    "PixelFeatures",
    "ScaleCombiner",
    "StumpBoostClassifier",
    "load",
    "record",
]

# Exports are lazy because scikit-learn and numba take seconds to import, and `--help` needs neither.
_HOMES = {
    "Descriptor": "descriptors.descriptor",
    "DissimilarityClassifier": "dissimilarity.classifier",
    "InputError": "errors",
    "MSSLSegmenter": "stacking.segmenter",
    "Picture": "imaging.picture",
    "PixelFeatures": "stacking.features",
    "ScaleCombiner": "dissimilarity.combiner",
    "StumpBoostClassifier": "boosting.stump_classifier",
    "load": "loading",
    "record": "model_file.records",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
