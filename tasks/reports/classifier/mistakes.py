"""Where a classifier goes wrong, in words and pictures, and which labels would help."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from msmodels.errors import some
from msmodels.evaluation.classification import class_scores
from msmodels.imaging.image_set import ImageSet
from msmodels.tasks.classifier.explain import worst_mistakes
from msmodels.tasks.reports.page import Gallery, Section, Thumbnail

_GALLERY_COLUMNS = 6
_NAMED = 3
_SURE = 0.9


def weakness(counts: pd.DataFrame) -> str:
    """The commonest mistakes in a `confusion` table."""
    if (confused := _confused(counts)).empty:
        return "It made no mistake on these images."
    *others, last = (
        f"{count:,} of {counts.loc[label].sum():,} images of {label} for {predicted}"
        for (label, predicted), count in confused.head(_NAMED).items()
    )
    rest = confused.iloc[_NAMED:].sum()
    listed = f"{', '.join(others)}, and {last}" if others else last
    return f"It took {listed}." + f" Other mistakes: {rest:,}." * bool(rest)


def advice(counts: pd.DataFrame, predictions: pd.DataFrame) -> str:
    """Which classes need images, and which labels to check."""
    wrong = predictions["label"] != predictions["predicted"]
    if not wrong.any():
        least_sure = predictions.groupby("label")["confidence"].mean().idxmin()
        return (
            f"Add images of {least_sure}, the class that it is least sure of, and any that a prediction "
            "flags as novel."
        )
    recalls = class_scores(counts)["recall"]
    weakest = recalls[recalls < 1].nsmallest(_NAMED).index
    rival = _confused(counts)[weakest[0]].idxmax()
    text = f"Add images of {weakest[0]}, above all those that look like {rival}."
    if len(weakest) > 1:
        text += f" Then add some of {' and '.join(weakest[1:])}."
    sure = predictions[wrong & (predictions["confidence"] >= _SURE)].sort_values(
        "confidence", ascending=False
    )
    if len(sure):
        names = some(sure["image"].tolist(), _NAMED)
        text += f" It is over {_SURE:.0%} sure of another class for {names}, so check those labels."
    return text


def mistakes_section(predictions: pd.DataFrame, rows: list[list[Thumbnail]], layout: str) -> Section:
    total = (predictions["label"] != predictions["predicted"]).sum()
    text = f"The most confident first, of {total:,} in all. {layout}"
    return Section("Mistakes", [text, Gallery(rows)] if total else ["There are none."], folded=len(rows) > 8)


def mistake_rows(images: ImageSet, predictions: pd.DataFrame) -> list[list[Thumbnail]]:
    pictures = [_mistake(images, predictions, row) for row in worst_mistakes(predictions).index]
    return [pictures[start : start + _GALLERY_COLUMNS] for start in range(0, len(pictures), _GALLERY_COLUMNS)]


def mistakes_with_neighbours(
    test: ImageSet,
    predictions: pd.DataFrame,
    train: ImageSet,
    neighbours: Sequence[tuple[int, list[int], int]],
) -> list[list[Thumbnail]]:
    """A row for each mistake in the ``neighbours`` of an `Explanation`."""
    labels = train.table["label"]
    return [
        [
            _mistake(test, predictions, row),
            *(_thumbnail(train, near, f"near: {labels.iat[near]}") for near in nearest),
            *([_thumbnail(train, own, f"nearest {labels.iat[own]}")] if own >= 0 else []),
        ]
        for row, nearest, own in neighbours
    ]


def _confused(counts: pd.DataFrame) -> pd.Series:
    """The number of mistakes by true and predicted class, the commonest first."""
    mistakes = counts.mask(np.eye(len(counts), dtype=bool), 0).stack()
    return mistakes[mistakes > 0].sort_values(ascending=False, kind="stable")


def _thumbnail(images: ImageSet, row: int, caption: str) -> Thumbnail:
    pixels = images.images[row]
    shown = images.normalization(pixels) if images.normalization else pixels
    return Thumbnail(shown, f"{caption} ({images.table['name'].iat[row]})")


def _mistake(images: ImageSet, predictions: pd.DataFrame, row: int) -> Thumbnail:
    label, predicted, confidence = predictions.loc[row, ["label", "predicted", "confidence"]]
    return _thumbnail(images, row, f"{label} taken for {predicted}, at {confidence:.0%}")
