"""A classifier's scores on labelled images."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from msmodels.dissimilarity.classifier import DissimilarityClassifier
from msmodels.errors import some
from msmodels.evaluation.classification import calibration_error, class_scores, confusion, miss_curve
from msmodels.evaluation.intervals import accuracy_interval
from msmodels.imaging.image_set import ImageSet
from msmodels.tasks.outputs.run_folder import Findings, metrics_table
from msmodels.tasks.reports.classifier.mistakes import (
    advice,
    mistake_rows,
    mistakes_section,
    weakness,
)
from msmodels.tasks.reports.classifier.plots import (
    confusion_plot,
    miss_plot,
)
from msmodels.tasks.reports.page import Page, Section, Table
from msmodels.tasks.reports.score_basis import ScoreBasis, interval_rows, interval_text, turn_findings

TITLE = "Image classifier"


def evaluation_findings(
    classifier: DissimilarityClassifier,
    images: ImageSet,
    predictions: pd.DataFrame,
    basis: ScoreBasis,
) -> Findings:
    """The scores in a `predictions_table`, with its mistakes as the page's last section."""
    right = predictions["label"] == predictions["predicted"]
    counts = confusion(predictions["label"].to_numpy(str), predictions["predicted"].to_numpy(str))
    classes = class_scores(counts)
    scores = {
        "accuracy": float(right.mean()),
        "balanced accuracy": float(classes["recall"].mean()),
        "calibration error": calibration_error(predictions["confidence"].to_numpy(), right.to_numpy()),
    }
    rates, trade_off, decision = _decision_findings(classifier, predictions)
    scores |= rates
    rows = [{"metric": re.sub("[ -]", "_", name), "value": value} for name, value in scores.items()]
    rows += [
        {"metric": metric, "class": name, "value": value}
        for metric in ("recall", "precision")
        for name, value in classes[metric].items()
    ]

    by_group = right.groupby(images.table["group"])
    interval = accuracy_interval(scores["accuracy"], by_group.size().to_numpy())
    rows += interval_rows("accuracy", interval)
    kind = basis.images(len(right))
    if basis.within_image:
        kind = f"{len(right):,} held-out tiles (a within-image score)"
    elif len(by_group) < len(right):
        kind += f" in {len(by_group):,} group{'s' * (len(by_group) > 1)}"
    summary = f"Right on {right.sum():,} of {kind}; {interval_text(interval)}.{trade_off}"
    blocks: list[Any] = [*_notes(classifier, predictions, basis), confusion_plot(counts)]
    if basis.in_turn:
        sentence, turn_rows, turns = turn_findings(images.table, "accuracy", by_group.mean())
        summary, rows, blocks = summary + sentence, rows + turn_rows, [turns, *blocks]
    by_class = classes.sort_values("recall", kind="stable").rename_axis("class").reset_index()
    sections = [
        Section("Scores", blocks),
        *decision,
        Section("Each class", [Table(by_class, "Worst first.")], folded=len(by_class) > 12),
        mistakes_section(
            predictions, mistake_rows(images, predictions), "predictions.parquet lists them all."
        ),
    ]
    page = Page(TITLE, summary, dict(scores), sections, weakness(counts), advice(counts, predictions))
    return Findings(page, metrics_table(basis.columns | row for row in rows), {"predictions": predictions})


def _decision_findings(
    classifier: DissimilarityClassifier, predictions: pd.DataFrame
) -> tuple[dict[str, float], str, list[Section]]:
    """If there is a positive class: its misses and false alarms, as figures, as a sentence and as a curve."""
    if classifier.positive is None:
        return {}, "", []
    positive = str(classifier.positive)
    is_positive, named = predictions["label"] == positive, predictions["predicted"] == positive
    missed, alarms = ~named[is_positive], named[~is_positive]
    errors = {"miss rate": missed, "false-alarm rate": alarms}
    rates = {name: float(wrong.mean()) for name, wrong in errors.items() if len(wrong)}
    sentence = (
        f" It missed {missed.sum():,} of {len(missed):,} images of {positive}, and raised a false alarm on "
        f"{alarms.sum():,} of {len(alarms):,} others."
    )
    probabilities, column = predictions.filter(regex=r"^p\("), f"p({positive})"
    likeliest = probabilities.idxmax(axis=1)
    plain = float((likeliest == "p(" + predictions["label"] + ")").mean())
    sentence += f" Without the threshold that keeps misses rare, the accuracy would be {plain:.3f}."
    rates["accuracy without threshold"] = plain
    if not (len(missed) and len(alarms)):
        return rates, sentence, []
    most_likely = likeliest == column
    curve = miss_curve(is_positive.to_numpy(), probabilities[column].to_numpy(), most_likely.to_numpy())
    plot = miss_plot(curve, positive, (rates["false-alarm rate"], rates["miss rate"]))
    return rates, sentence, [Section("Misses and false alarms", [plot])]


def _notes(
    classifier: DissimilarityClassifier, predictions: pd.DataFrame, basis: ScoreBasis
) -> Iterator[str]:
    known, present = set(classifier.classes_.astype(str).tolist()), set(predictions["label"])
    if new := sorted(present - known):
        yield f"The model does not know these classes, so their images count as mistakes: {some(new)}."
    if absent := sorted(known - present):
        yield f"These classes have no {basis.adjective}image, and so no score: {some(absent)}."
    yield (
        f"Flagged as unlike anything in training: {predictions['novel'].sum():,}. "
        f"Recognised at another magnification: {(predictions['shift'] != 0).sum():,}."
    )
