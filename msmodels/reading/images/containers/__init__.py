"""Formats that hold arrays with named axes. Each module adapts one library, imported on first use."""

from importlib import import_module

from msmodels.errors import InputError
from msmodels.reading.images.regions import Opener

_MODULES = {
    "ZARR": "ome_zarr",
    "HDF5": "hdf5",
    "NIFTI": "nifti",
    "CZI": "zeiss",
    "ND2": "nikon",
    "LIF": "leica",
}
_EXTRAS = {"CZI": "czi", "ND2": "microscopes", "LIF": "microscopes"}

CONTAINERS = frozenset(_MODULES)


def opener(kind: str) -> Opener:
    """The function that opens a file of one of the `CONTAINERS`."""
    try:
        return import_module(f"{__name__}.{_MODULES[kind]}").open_series
    except ModuleNotFoundError as error:
        if kind not in _EXTRAS:
            raise
        raise InputError(
            f"Reading {kind} files needs {error.name}. In the checkout, run: pip install '.[{_EXTRAS[kind]}]'"
        ) from None
