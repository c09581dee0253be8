"""Multi-scale image classifiers and pixel segmenters, trained from a few labelled images on a CPU."""

import lazy_loader

# The exports are listed in `__init__.pyi`. They are imported on first use, because scikit-learn and numba
# take seconds to import and `--help` needs neither.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
