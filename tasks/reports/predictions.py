"""What a run that predicts shows in the Prefect UI: its first rows, and its first masks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from msmodels.errors import InputError
from msmodels.reading.finding.listing import Entry
from msmodels.reading.masks.files import read_mask
from msmodels.stacking.overlays import class_colours, outlined, preview_index, visible
from msmodels.tasks.prediction.model import ImageModel
from msmodels.tasks.prediction.predict import OK, Request
from msmodels.tasks.reports.artifacts import publish_pictures, publish_table
from msmodels.tasks.reports.page import Thumbnail

_MASKS_SHOWN = 3
_MASK_SIDE = 640


def publish_predictions(
    rows: pd.DataFrame, entries: Sequence[Entry], model: ImageModel, request: Request
) -> None:
    """``rows`` are those of ``predictions.csv``, one for each entry, and the masks are still staged."""
    publish_table("predictions", shown_table(rows), "Predictions, with any failures first")
    if model.needs_masks:
        masks = islice(_overlays(rows, entries, model, request), _MASKS_SHOWN)
        publish_pictures("masks", masks, "The first masks, over their images")


def with_confidence(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the probability of each row's label, if the rows have labels."""
    if "label" not in rows:
        return rows
    return rows.assign(confidence=[row.get(f"p({row['label']})") for row in rows.to_dict("records")])


def shown_table(rows: pd.DataFrame) -> pd.DataFrame:
    """The UI has room for a few short columns, so paths are cut short and other probabilities left out."""
    rows = with_confidence(rows.sort_values("status", key=lambda status: status == OK, kind="stable"))
    paths = list(map(Path, rows["path"]))
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    images = [str(Path(*path.parts[shared:])) for path in paths]
    first = rows.filter(["status", "label", "confidence", "novel"])
    others = [name for name in rows if name not in (*first, "path") and not name.startswith("p(")]
    return rows.assign(image=images)[["image", *first, *others]].round(3)


def _overlays(
    rows: pd.DataFrame, entries: Sequence[Entry], model: ImageModel, request: Request
) -> Iterator[Thumbnail]:
    coding, normalization = model.estimator.coding_, model.estimator.model_.normalization
    for row, entry in zip(rows.to_dict("records"), entries, strict=True):
        if row["status"] != OK or entry.is_large:
            continue
        with suppress(InputError):  # The image may have left an inbox since it was predicted.
            picture = model.read_conformed(entry, request.reading, request.options)
            mask = read_mask(request.out.staged / row["mask"])
            classes = np.array(list(map(coding.label, coding.translate(mask.inventory))))
            part = preview_index(mask.positions.shape, _MASK_SIDE)
            rgb = visible(picture.pixels[part], normalization)
            # Each value gets its own outline, so numbered objects that touch are seen apart.
            drawn = (classes >= 0) & (classes != coding.background)
            regions = np.where(drawn, np.arange(len(classes)) + 1, 0)[mask.positions[part]]
            colours = class_colours(len(coding.classes), coding.background)[[0, *classes]]
            yield Thumbnail(outlined(rgb, regions, colours), row["mask"], _MASK_SIDE)
