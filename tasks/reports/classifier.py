"""What a classifier's run publishes: its scores, its weights, and where it goes wrong."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from msmodels.dissimilarity.classifier import DissimilarityClassifier
from msmodels.dissimilarity.training.pipeline import Training
from msmodels.errors import some
from msmodels.evaluation.classification import calibration_error, class_scores, confusion, miss_curve
from msmodels.evaluation.intervals import accuracy_interval
from msmodels.imaging.image_set import ImageSet
from msmodels.tasks.classifier.explain import Explanation, worst_mistakes
from msmodels.tasks.classifier.stored import StoredStack
from msmodels.tasks.hold_out import Split
from msmodels.tasks.ingest import Ingested
from msmodels.tasks.outputs.output_folder import OutputFolder
from msmodels.tasks.outputs.run_folder import Findings, RunSummary, metrics_table, write_run
from msmodels.tasks.reports.classifier_plots import (
    confusion_plot,
    curve_plot,
    map_plot,
    miss_plot,
    weights_plot,
)
from msmodels.tasks.reports.page import Gallery, Page, Section, Table, Thumbnail
from msmodels.tasks.reports.score_basis import ScoreBasis, interval_rows, interval_text, turn_findings
from msmodels.tasks.runtime.store import Ref
from msmodels.tasks.runtime.task import task
from msmodels.tasks.stored_images import StoredImages

TITLE = "Image classifier"
METHODS = {
    "learned": "learned weights",
    "a": "the sum",
    "b": "weights 1/σ",
    "c": "weights 1/σ²",
    "d": "weights α",
    "e": "weights α⁴",
    "f": "the maximum",
    "best-scale": "the one matrix that is best in training",
    "mean-scale": "one matrix, on average",
}

_GALLERY_COLUMNS = 5


@dataclass(frozen=True)
class Fit(Training):
    """A training whose model is a file in the store."""

    model: Ref


@dataclass(frozen=True)
class ClassifierEvaluation:
    """A fit, scored on images that it has not seen."""

    fit: Fit
    predictions: Ref
    explanation: Explanation


@task("report", cached=False)
def report(
    final: Fit,
    splits: list[Split],
    evaluations: list[ClassifierEvaluation],
    inputs: list[Ingested],
    out: OutputFolder,
    settings: dict[str, Any],
) -> RunSummary:
    """Write the run folder. ``final`` is the model to keep, and ``evaluations`` has one for each split."""
    classifier, count = final.model.value(), len(final.described.images)
    if not evaluations:
        findings = Findings(
            Page(TITLE, "No image could be held out, so the model has no score."), metrics_table([])
        )
    else:
        findings = _holdout_findings(evaluations, splits)
    weights = final.weights.table.load()
    page = replace(
        findings.page,
        summary=f"{findings.page.summary} The saved model is fitted on all {count:,} training images.",
        headline=findings.page.headline | {"classes": len(classifier.classes_), "training images": count},
        sections=[*findings.page.sections, _model_section(classifier, weights)],
    )
    tables = {**findings.tables, "matrices": cast(StoredStack, final.matrices.stack).file, "weights": weights}
    return write_run(Findings(page, findings.metrics, tables, final.model), out, settings, inputs)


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
        _mistakes_section(images, predictions),
    ]
    page = Page(TITLE, summary, dict(scores), sections)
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
    if len(rates) < len(errors):
        return rates, sentence, []
    probabilities, column = predictions.filter(regex=r"^p\("), f"p({positive})"
    most_likely = probabilities.idxmax(axis=1) == column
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


def _holdout_findings(evaluations: list[ClassifierEvaluation], splits: list[Split]) -> Findings:
    basis, found = ScoreBasis.of(splits), [evaluation.explanation for evaluation in evaluations]
    parts = [
        split.test.normalized_like(evaluation.fit.described.images)
        for split, evaluation in zip(splits, evaluations, strict=True)
        if split.test
    ]
    test = StoredImages.joined(parts)
    predictions = pd.concat([evaluation.predictions.table() for evaluation in evaluations], ignore_index=True)
    findings = evaluation_findings(evaluations[0].fit.model.value(), test, predictions, basis)
    n_train = round(np.mean([each.n_train for each in found]))
    methods = pd.DataFrame([each.methods for each in found]).apply(
        np.average, weights=[each.n_test for each in found]
    )
    curve = [point for each in found for point in each.curve]
    rows = [{"method": method, "value": value, "n_train": n_train} for method, value in methods.items()]
    rows += [
        {"method": "learning-curve", "value": value, "n_train": n, "repeat": repeat}
        for n, repeat, value in curve
    ]
    others = metrics_table(basis.columns | {"metric": "accuracy"} | row for row in rows)

    notes = list(splits[0].notes)
    if basis.within_image:
        notes.append(
            "Held-out tiles come from the same images as training tiles, so new images may score lower."
        )
    elif test.table["given_group"].isna().all():
        notes.append(
            "No groups were given, so the score assumes independent images. If several come from one "
            "patient, slide or sitting, name it with --groups, or the score may be too high."
        )
    mistaken = predictions["image"][predictions["label"] != predictions["predicted"]]
    scores, *details, _ = findings.page.sections
    sections = [
        replace(scores, blocks=[*notes, *scores.blocks]),
        *details,
        _neighbours_section(evaluations, parts, predictions),
        Section("Would more images help?", [curve_plot(curve)]),
        Section("The dissimilarity space", [map_plot(evaluations[0].explanation.places.table(), mistaken)]),
        _methods_section(evaluations, methods, n_train),
    ]
    metrics = pd.concat([findings.metrics, others], ignore_index=True)
    return Findings(replace(findings.page, sections=sections), metrics, findings.tables)


def _methods_section(evaluations: list[ClassifierEvaluation], methods: pd.Series, n_train: int) -> Section:
    validated = pd.DataFrame(
        [evaluation.fit.weights.weighing.rule_accuracies for evaluation in evaluations]
    ).mean()
    n_test = sum(evaluation.explanation.n_test for evaluation in evaluations)
    table = pd.DataFrame(
        [(method, meaning, validated.get(method), methods[method]) for method, meaning in METHODS.items()],
        columns=["method", "combines by", "in training", "held out"],
    )
    caption = (
        f"Accuracy from {n_train:,} training images on {n_test:,} held-out ones, without "
        "shifting or altered copies. Only the accuracy in training is used to choose. It is often the "
        "lower, because whole groups, or clusters of similar images, are held out in turn."
    )
    return Section("The rules compared", [Table(table, caption)])


def _model_section(classifier: DissimilarityClassifier, weights: pd.DataFrame) -> Section:
    weighing, prototypes = classifier.weighing_, classifier.prototypes_
    rule = weighing.combination(classifier.rule).rule
    text = (
        f"It combines by {METHODS[rule]} ({rule}), and compares an image with "
        f"{prototypes.n_originals:,} prototypes"
        f"{' and their cropped and resized copies' * (len(prototypes.rows) > prototypes.n_originals)}."
    )
    if not weighing.alpha.any():
        text += " No matrix alone beats chance in cross-validation, so rules d and e weigh all equally."
    if classifier.positive is not None:
        text += (
            f" To miss at most {100 * classifier.miss_rate:g}% of {classifier.positive}, it names that class "
            f"whenever its probability reaches {classifier.decision_.threshold:.3g}."
        )
    return Section("How the saved model decides", [text, weights_plot(weights[weights["rule"] == rule])])


def _thumbnail(images: ImageSet, row: int, caption: str) -> Thumbnail:
    pixels = images.images[row]
    shown = images.normalization(pixels) if images.normalization else pixels
    return Thumbnail(shown, f"{caption} ({images.table['name'].iat[row]})")


def _mistake(images: ImageSet, predictions: pd.DataFrame, row: int) -> Thumbnail:
    label, predicted, confidence = predictions.loc[row, ["label", "predicted", "confidence"]]
    return _thumbnail(images, row, f"{label} taken for {predicted}, at {confidence:.0%}")


def _gallery_section(
    predictions: pd.DataFrame, rows: list[list[Thumbnail]], shown: int, layout: str
) -> Section:
    total = (predictions["label"] != predictions["predicted"]).sum()
    text = f"{shown} of {total:,} mistakes, the most confident first. {layout}"
    return Section("Mistakes", [text, Gallery(rows)] if total else ["There are none."], folded=len(rows) > 8)


def _mistakes_section(images: ImageSet, predictions: pd.DataFrame) -> Section:
    pictures = [_mistake(images, predictions, row) for row in worst_mistakes(predictions).index]
    rows = [pictures[start : start + _GALLERY_COLUMNS] for start in range(0, len(pictures), _GALLERY_COLUMNS)]
    return _gallery_section(predictions, rows, len(pictures), "predictions.parquet lists them all.")


def _neighbours_section(
    evaluations: list[ClassifierEvaluation], tests: Sequence[ImageSet], predictions: pd.DataFrame
) -> Section:
    rows = [
        row
        for evaluation, test in zip(evaluations, tests, strict=True)
        for row in _neighbours(evaluation, test)
    ]
    layout = "Beside each are its nearest training images, and last the nearest of its true class."
    return _gallery_section(predictions, rows, len(rows), layout)


def _neighbours(evaluation: ClassifierEvaluation, test: ImageSet) -> list[list[Thumbnail]]:
    train, predictions = evaluation.fit.described.images, evaluation.predictions.table()
    labels = train.table["label"]
    return [
        [
            _mistake(test, predictions, row),
            *(_thumbnail(train, near, f"near: {labels.iat[near]}") for near in nearest),
            *([_thumbnail(train, own, f"nearest {labels.iat[own]}")] if own >= 0 else []),
        ]
        for row, nearest, own in evaluation.explanation.neighbours
    ]
