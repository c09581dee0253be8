"""Reading a data set in one call, as the commands read it."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from msmodels.errors import InputError
from msmodels.reading.datasets import Dataset, read_dataset
from msmodels.reading.labels import list_labelled
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import ImageReading, LabelReading, MaskReading

Reading = TypeVar("Reading", bound=ImageReading)


def read_labelled(data: str | Path, **settings: Any) -> Dataset:
    """Read images and their classes into memory, as ``msmodels train classifier`` reads them.

    Parameters
    ----------
    data : str or path
        A folder with a folder for each class, or a table of paths and labels.
    **settings : dict
        Any of that command's settings for reading, such as ``groups="folder"`` or ``pixel_size="0.5um"``.

    Returns
    -------
    Dataset
        Its ``pictures``, ``labels`` and ``groups`` suit a classifier's ``fit``.
    """
    reading = _validated(LabelReading, settings)
    return read_dataset(list_labelled(Path(data).expanduser(), reading), reading)


def read_masked(images: str | Path, masks: str | Path, **settings: Any) -> Dataset:
    """Read images and their masks or outlines into memory, as ``msmodels train segmenter`` reads them.

    Parameters
    ----------
    images : str or path
        A folder of images, or one file.
    masks : str or path
        Their masks, paired by name.
    **settings : dict
        Any of that command's settings for reading, such as ``ignore=0`` or ``instances=True``.

    Returns
    -------
    Dataset
        Its ``pictures``, ``masks`` and ``groups`` suit a segmenter's ``fit``.
    """
    reading = _validated(MaskReading, settings)
    return read_dataset(list_masked(Path(images).expanduser(), Path(masks).expanduser(), reading), reading)


def _validated(kind: type[Reading], settings: dict[str, Any]) -> Reading:
    if unknown := [name for name in settings if name not in kind.model_fields]:
        raise InputError(f"There is no setting {unknown[0]}. They are {', '.join(kind.model_fields)}.")
    try:
        return kind(**settings)
    except ValidationError as error:
        reasons = ((*one["loc"][:1], one["msg"].removeprefix("Value error, ")) for one in error.errors())
        raise InputError(*(": ".join(map(str, parts)) + "." for parts in reasons)) from None
