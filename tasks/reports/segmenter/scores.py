"""A segmenter's scores on images with masks, where it goes wrong, and where labels would help."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from msmodels.errors import some
from msmodels.evaluation.intervals import mean_interval, overlap_interval
from msmodels.evaluation.segmentation import overlap, six_metrics
from msmodels.reading.masks.coding import MaskCoding
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.tasks.outputs.run_folder import Findings, metrics_table
from msmodels.tasks.prediction.segmenter import coding_of
from msmodels.tasks.reports.page import Gallery, Page, Section, Table, Thumbnail, cell
from msmodels.tasks.reports.score_basis import (
    ScoreBasis,
    interval_rows,
    interval_text,
    turn_findings,
)
from msmodels.tasks.reports.segmenter.pictures import (
    comparison,
    doubtful_spot,
    legend,
)
from msmodels.tasks.segmenter.segment import ScoredImage, Scores
from msmodels.tasks.stored_images import StoredImages

TITLE = "Pixel segmenter"

_NEARLY_ALL = 0.95
_METRICS_EXPLAINED = (
    "Each class, pooled over labelled pixels. IoU is the pixels that both the mask and the model give to the "
    "class, as a share of those that either does. Sensitivity is the share of the class that is found, and "
    "precision the share of what is found that belongs to it. Specificity and npv are the same for the rest."
)
_WORST_IMAGES = 5
_DOUBTFUL_IMAGES = 3
_SPOTS = "The model is least sure where these images are pink, above all in the squares."


def positive_class(segmenter: MSSLSegmenter) -> int | None:
    """The class whose IoU counts, as the masks number it. Without one, the mean does."""
    positive = segmenter.model_.positive
    return None if positive is None else int(segmenter.classes_[positive])


def evaluation_findings(
    segmenter: MSSLSegmenter,
    images: StoredImages,
    scores: Scores,
    basis: ScoreBasis,
    whole: StoredImages | None = None,
) -> Findings:
    """The paper's six metrics, each class's, the worst images, and where the model is least sure.

    ``whole`` has the images with all their labels, if ``images`` have only the held-out blocks.
    """
    coding, positive, scored = coding_of(segmenter), positive_class(segmenter), scores.images()
    names = _class_names(coding, scored)
    confusion = np.sum([image.confusion for image in scored], axis=0)
    metrics = six_metrics(confusion, positive)
    by_group = _by_group(images, scored)
    subject = "(the mean over the classes)" if positive is None else f"of the class {names[positive]}"
    source = "held-out blocks (a within-image score)" if basis.within_image else basis.images(len(images))
    rows: list[dict[str, Any]] = []
    blocks: list[Any] = []
    if basis.in_turn:
        turns = pd.Series(overlap(np.array(list(by_group.values())), positive), list(by_group))
        metrics["overlap"], interval = float(turns.mean()), mean_interval(turns.to_numpy())
        source = f"average over {source}"
        note, rows, table = turn_findings(images.table, "overlap", turns)
        blocks.append(table)
    elif len(by_group) > 1:
        interval, note = overlap_interval(np.array(list(by_group.values())), positive), ""
    else:
        interval = overlap_interval(np.concatenate([image.blocks for image in scored]), positive)
        note = " That compares parts of one image or group, and other images can differ by more."
    summary = (
        f"The IoU {subject} is {cell(metrics['overlap'])} on {source}; {interval_text(interval)}."
        f"{note}{_coverage(images, whole or images)}"
    )

    classes = pd.DataFrame([six_metrics(confusion, k) for k in range(len(names))], index=names)
    classes = classes.drop(columns="accuracy")
    rows += [{"metric": name, "value": value} for name, value in metrics.items()]
    rows += interval_rows("overlap", interval)
    rows += [
        {"class": name, "metric": metric, "value": value} for (name, metric), value in classes.stack().items()
    ]

    each = _predictions_table(images, scored, positive)
    shown = classes[["overlap", "sensitivity", "precision", "specificity", "npv"]]
    by_class = shown.assign(pixels=confusion.sum(axis=1)).rename_axis("class").reset_index()
    blocks += [
        *_notes(segmenter, names, confusion, each, basis),
        Table(by_class, _METRICS_EXPLAINED),
    ]
    spots = [
        doubtful_spot(images, row, scored[row], segmenter.model_.normalization)
        for row in each["uncertainty"].nlargest(_DOUBTFUL_IMAGES).index
    ]
    sections = [
        Section("Scores", blocks),
        Section(f"The worst {basis.adjective}images", _worst_images(segmenter, images, scored, each)),
        Section("Where more labels would help", [_SPOTS, Gallery([spots], large=True)]),
    ]
    headline = {"IoU": metrics["overlap"], "accuracy": metrics["accuracy"]}
    page = Page(
        TITLE, summary, dict(headline), sections, *_weakness_and_advice(names, confusion, each, spots)
    )
    tables = {"predictions": each, "confusion": _confusion_table(images, scored, names)}
    return Findings(page, metrics_table(basis.columns | row for row in rows), tables)


def _by_group(images: StoredImages, scored: Sequence[ScoredImage]) -> dict[str, np.ndarray]:
    """The confusion matrix of each group that has labels."""
    labelled = images.table[images.table["labelled_pixels"] > 0]
    return {
        str(group): np.sum([scored[row].confusion for row in own.index], axis=0)
        for group, own in labelled.groupby("group")
    }


def _coverage(scored: StoredImages, whole: StoredImages) -> str:
    """What a score leaves out, if the masks are strokes or leave much unlabelled."""
    if whole.table["labelled_pixels"].sum() >= _NEARLY_ALL * whole.sizes.sum():
        return ""
    count = scored.table["labelled_pixels"].sum()
    return (
        f" The score covers only {count:,} labelled pixels, {100 * count / scored.sizes.sum():.2g}% of the "
        "image area. Painted strokes tend to miss edges and hard places, so whole images may score far lower."
    )


def _class_names(coding: MaskCoding, scored: Sequence[ScoredImage]) -> list[str]:
    return [*coding.classes, *map(str, range(len(coding.classes), len(scored[0].confusion)))]


def _predictions_table(
    images: StoredImages, scored: Sequence[ScoredImage], positive: int | None
) -> pd.DataFrame:
    confusions = np.array([image.confusion for image in scored])
    labelled = confusions.sum(axis=(1, 2))
    return pd.DataFrame(
        {
            "image": images.table["name"],
            "overlap": overlap(confusions, positive),
            "labelled_pixels": labelled,
            "wrong_pixels": labelled - np.trace(confusions, axis1=1, axis2=2),
            "uncertainty": [image.uncertainty.mean() / 255 for image in scored],
            "shift": [" ".join(f"{shift:g}" for shift in image.shifts) for image in scored],
        }
    )


def _confusion_table(images: StoredImages, scored: Sequence[ScoredImage], names: list[str]) -> pd.DataFrame:
    cells = pd.MultiIndex.from_product(
        [images.table["name"], names, names], names=["image", "label", "predicted"]
    )
    pixels = pd.Series(np.ravel([image.confusion for image in scored]), cells, name="pixels")
    return pixels[pixels > 0].reset_index()


def _notes(
    segmenter: MSSLSegmenter, names: list[str], confusion: np.ndarray, each: pd.DataFrame, basis: ScoreBasis
) -> Iterator[str]:
    known, present = set(segmenter.classes_.tolist()), set(np.flatnonzero(confusion.sum(axis=1)).tolist())
    if new := [names[k] for k in sorted(present - known)]:
        yield f"The model does not know these classes, so their pixels count as mistakes: {some(new)}."
    if absent := [names[k] for k in sorted(known - present)]:
        yield f"These classes have no {basis.adjective}pixel: {some(absent)}."
    if shifted := (each["shift"] != "0").sum():
        yield f"{shifted:,} of {len(each):,} images were shifted; predictions.parquet says by how much."


def _worst_images(
    segmenter: MSSLSegmenter, images: StoredImages, scored: Sequence[ScoredImage], each: pd.DataFrame
) -> list[Any]:
    coding, normalization = coding_of(segmenter), segmenter.model_.normalization
    worst = each[each["labelled_pixels"] > 0].sort_values(
        ["overlap", "wrong_pixels"], ascending=[True, False]
    )
    rows = [
        comparison(
            images,
            row,
            scored[row],
            normalization,
            coding,
            f"IoU {cell(value)}" + f", shift {shift}" * (shift != "0"),
        )
        for row, value, shift in worst[["overlap", "shift"]].head(_WORST_IMAGES).itertuples()
    ]
    return [legend(coding), Gallery(rows)]


def _weakness_and_advice(
    names: list[str], confusion: np.ndarray, each: pd.DataFrame, spots: Sequence[Thumbnail]
) -> tuple[str, str]:
    advice = f"It is least sure of {spots[0].caption}, so label more places like that."
    mistakes = (confusion - np.diag(confusion.diagonal())) / confusion.sum(axis=1, keepdims=True).clip(1)
    if not confusion.any():
        return "No pixel of these images is labelled, so that is not known.", advice
    if not mistakes.any():
        return "It has every labelled pixel right.", advice
    label, predicted = (names[number] for number in np.unravel_index(mistakes.argmax(), mistakes.shape))
    weakness = f"It takes {mistakes.max():.1%} of the class {label} for the class {predicted}."
    if each["overlap"].count() > 1:
        name, score = each.loc[each["overlap"].idxmin(), ["image", "overlap"]]
        weakness += f" The worst image is {name}, with an IoU of {cell(score)}."
    return weakness, f"Add pixels of the class {label} that look like the class {predicted}. {advice}"
