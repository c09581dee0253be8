"""``msmodels check``: the input contracts alone, with no training, no cache and no server."""

from collections.abc import Sequence

import pandas as pd

from msmodels.data_contracts.images import LABELLED_IMAGES, MASKED_IMAGES
from msmodels.errors import InputError, naming
from msmodels.flows.model_settings import CheckSettings
from msmodels.imaging.classes import check_classes
from msmodels.imaging.image_set import manifest
from msmodels.reading.datasets import read_dataset
from msmodels.reading.finding.listing import Entry, ListingError
from msmodels.tasks.reports.dataset import file_paths, notes, overview

_PAIRS_SHOWN = 5


def check(settings: CheckSettings) -> str:
    """What was understood of a data set, or else an error that lists every problem in it."""
    problems: tuple[str, ...] = ()
    entries: Sequence[Entry]
    try:
        entries = settings.entries()
    except ListingError as error:
        entries, problems = error.entries, error.problems
    try:
        # Nothing is stored, so each array is dropped as soon as it has been decoded.
        dataset = read_dataset(entries, settings.narrowed_reading(), keep=lambda arrays: [""] * len(arrays))
    except InputError as error:
        raise InputError(*problems, *(error.problems if entries else ())) from None
    table = manifest(dataset.samples)
    if problems:
        raise InputError(*problems)
    if dataset.coding is None:
        with naming(settings.data):
            check_classes(table["label"])
    (MASKED_IMAGES if settings.masks else LABELLED_IMAGES).check(table)

    tables = overview(dataset, table)
    if settings.masks:
        pairs = pd.DataFrame({"image": table["name"], "mask": file_paths(dataset, table)["mask_path"]})
        tables["The first pairs."] = pairs.sort_values("image").head(_PAIRS_SHOWN)
    shown = [
        f"{caption}\n{frame.to_string(index=False, float_format='%.4f')}" for caption, frame in tables.items()
    ]
    verdict = f"No problems in {len(table):,} images, in {table['group'].nunique():,} groups."
    return "\n\n".join([*shown, "\n".join([*notes(dataset), verdict])])
