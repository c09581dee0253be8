"""Objects' crops: writing them for the user to sort into classes, and classifying them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tifffile
from PIL import Image

from msmodels.atomic import replacing
from msmodels.batches import batched
from msmodels.dissimilarity.classifier import DissimilarityClassifier
from msmodels.errors import InputError
from msmodels.imaging.lengths import MICROMETRES
from msmodels.imaging.picture import Picture
from msmodels.loading import load
from msmodels.model_file.archive import model_file
from msmodels.output_marker import size_and_time
from msmodels.reading.images import canonical

_BYTES_AT_ONCE = 2**25
_CROPS_AT_ONCE = 1024


def object_classifier(path: Path) -> DissimilarityClassifier:
    """The classifier that ``--classify`` names. It is opened once for all the batches."""
    file = model_file(path)
    if not file.is_file():
        raise InputError(f"{file} does not exist.")
    return _opened(file, size_and_time(file))


@lru_cache(maxsize=1)
def _opened(file: Path, stamp: str) -> DissimilarityClassifier:
    classifier = load(file)
    if not isinstance(classifier, DissimilarityClassifier):
        raise InputError(f"--classify needs a classifier of images, but {file} holds another kind of model.")
    return classifier


def classify_crops(classifier: DissimilarityClassifier, crops: Iterable[Picture]) -> pd.DataFrame:
    """A row for each crop, as ``predict`` gives for its file. ``refused`` says why one has no label."""
    # Objects differ in size, and one that is unlike the training crops is flagged as novel.
    spec, parts, reasons = replace(classifier.input_, sides=None), [], []
    for batch in batched(crops, lambda crop: max(crop.pixels.nbytes / _BYTES_AT_ONCE, 1 / _CROPS_AT_ONCE)):
        usable = []
        for crop in batch:
            try:
                usable.append(spec.conform(canonical(crop)).pixels)
                reasons.append("")
            except InputError as error:
                reasons.append(" ".join(error.problems))
        if usable:
            found = classifier.assess_conformed(usable)
            parts.append(found.to_frame().assign(label=found.labels.astype(str)))
    if reasons and not parts:
        raise InputError(f"The classifier cannot take its objects. {reasons[0]}")
    refused = pd.Series(reasons, dtype=str)
    columns = ["label", *(f"p({name})" for name in classifier.classes_), "novel", "novelty"]
    table = pd.concat(parts)[columns] if parts else pd.DataFrame(np.zeros((0, len(columns))), columns=columns)
    table = table.astype({"label": str, "novel": "boolean"}).set_axis(refused.index[refused == ""])
    return table.reindex(refused.index).assign(refused=refused)


def write_crop(crop: Picture, path: Path) -> None:
    """Write to ``path`` with ``.png`` added, or with ``.tif`` if a PNG would lose values, names or sizes."""
    crop = canonical(crop)
    pixels, names = crop.pixels, crop.channel_names
    ordinary = pixels.dtype == np.uint8 and pixels.shape[-1] in (1, 3) and names is None
    if ordinary and not crop.unit:
        with replacing(path.with_name(f"{path.name}.png")) as unfinished:
            Image.fromarray(pixels.squeeze(-1) if pixels.shape[-1] == 1 else pixels).save(unfinished)
        return
    colour = ordinary and pixels.shape[-1] == 3
    # Without a fixed UUID, each run would write other bytes.
    metadata: dict[str, Any] = {"axes": "YXS" if colour else "CYX", "UUID": "0" * 32}
    if names and any(names):
        metadata["Channel"] = {"Name": list(names)}
    if crop.unit and crop.spacing:
        height, width = (step * MICROMETRES[crop.unit] for step in crop.spacing)
        metadata |= {"PhysicalSizeY": height, "PhysicalSizeX": width}
    with replacing(path.with_name(f"{path.name}.tif")) as unfinished:
        tifffile.imwrite(
            unfinished,
            pixels if colour else np.moveaxis(pixels, -1, 0),
            photometric="rgb" if colour else "minisblack",
            ome=True,
            metadata=metadata,
        )
