"""Starting from labels that exist: masks or outlines, or the classes of a model."""

from pathlib import Path

import numpy as np

from msmodels.errors import InputError, naming
from msmodels.imaging.pixels import mapped
from msmodels.painting.folder import PaintFolder
from msmodels.reading.masks.cache import MaskCache
from msmodels.reading.masks.files import RawMask, fitted_to
from msmodels.reading.masks.inference import infer_mask_coding
from msmodels.reading.masks.label_names import BACKGROUND
from msmodels.reading.outlines.classes import drawn_mask, named
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import MaskReading
from msmodels.stacking.segmenter import MSSLSegmenter


def import_masks(folder: PaintFolder, masks: Path, reading: MaskReading) -> None:
    """Copy labels, read as ``train`` reads them, for the images that have no strokes yet."""
    reading = reading.model_copy(update={"missing_masks": "skip"})
    own = {(entry.path, entry.part): index for index, entry in enumerate(folder.entries)}
    entries = [each for each in list_masked(folder.images, masks, reading) if (each.path, each.part) in own]
    coding = infer_mask_coding(entries, reading, cache := MaskCache(len(entries)))
    numbers = np.append(folder.numbers_for(coding.classes), np.uint8(0))  # The label −1 finds the last.
    for entry in entries:
        if folder.mask_file(index := own[entry.path, entry.part]):
            continue
        picture, labels = folder[index], cache.read(entry)
        grid = picture.pixels.shape[:-1]
        with naming(entry.mask):
            if not isinstance(labels, RawMask):
                drawn, values = drawn_mask(named(labels, reading), coding, grid, picture.downsample)
                positions = np.asarray(drawn)
            elif (fitted := fitted_to(labels.positions, grid)) is not None:
                positions, values = fitted, coding.translate(labels.inventory)
            else:
                raise InputError(f"It has other proportions than {entry.title}, so it cannot belong to it.")
        table = numbers[list(map(coding.label, values))]
        folder.write_strokes(index, mapped(table.take, positions, np.uint8), picture)


def class_names(model: MSSLSegmenter) -> list[str]:
    """The name of each of a model's ``classes_``. Without any from its masks, the label 0 is background."""
    labels = model.classes_.tolist()
    if model.coding_:
        return [model.coding_.classes[label] for label in labels]
    return [f"class {label:g}" if label else BACKGROUND for label in labels]
