"""What training a classifier publishes: its held-out scores, those of other rules, and its weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from msmodels.dissimilarity.classifier import DissimilarityClassifier
from msmodels.dissimilarity.training.pipeline import Training
from msmodels.imaging.image_set import ImageSet
from msmodels.tasks.classifier.explain import Explanation
from msmodels.tasks.classifier.stored import StoredStack
from msmodels.tasks.hold_out import Split
from msmodels.tasks.ingest import Ingested
from msmodels.tasks.outputs.output_folder import OutputFolder
from msmodels.tasks.outputs.run_folder import Findings, RunSummary, metrics_table, write_run
from msmodels.tasks.reports.classifier.mistakes import mistakes_section, mistakes_with_neighbours
from msmodels.tasks.reports.classifier.plots import (
    curve_plot,
    map_plot,
    weights_plot,
)
from msmodels.tasks.reports.classifier.scores import TITLE, evaluation_findings
from msmodels.tasks.reports.page import Page, Section, Table, Thumbnail
from msmodels.tasks.reports.score_basis import ScoreBasis
from msmodels.tasks.reports.terms import METHODS, RULES, RULES_EXPLAINED
from msmodels.tasks.runtime.store import Ref
from msmodels.tasks.runtime.task import task
from msmodels.tasks.stored_images import StoredImages

_NEIGHBOURS_LAYOUT = "After each come its nearest training images, and last the nearest of its true class."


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
    has_threshold = evaluations[0].fit.model.value().positive is not None
    with_threshold = float(findings.page.headline["accuracy"]) if has_threshold else None
    scores, *details, _ = findings.page.sections
    sections = [
        replace(scores, blocks=[*notes, *scores.blocks]),
        *details,
        mistakes_section(predictions, _neighbours(evaluations, parts), _NEIGHBOURS_LAYOUT),
        Section("Would more images help?", [curve_plot(curve, with_threshold)]),
        Section("The dissimilarity space", [map_plot(evaluations[0].explanation.places.table(), mistaken)]),
        _methods_section(evaluations, methods, n_train),
    ]
    metrics = pd.concat([findings.metrics, others], ignore_index=True)
    return Findings(replace(findings.page, sections=sections), metrics, findings.tables)


def _neighbours(evaluations: list[ClassifierEvaluation], tests: Sequence[ImageSet]) -> list[list[Thumbnail]]:
    return [
        row
        for each, test in zip(evaluations, tests, strict=True)
        for row in mistakes_with_neighbours(
            test, each.predictions.table(), each.fit.described.images, each.explanation.neighbours
        )
    ]


def _methods_section(evaluations: list[ClassifierEvaluation], methods: pd.Series, n_train: int) -> Section:
    validated = pd.DataFrame(
        [evaluation.fit.weights.weighing.rule_accuracies for evaluation in evaluations]
    ).mean()
    n_test = sum(evaluation.explanation.n_test for evaluation in evaluations)
    table = pd.DataFrame(
        [
            (name if name in RULES else "", METHODS[name], validated.get(name), methods[name])
            for name in ("learned", *RULES, "best-scale", "mean-scale")
        ],
        columns=["rule", "uses", "in training", "held out"],
    )
    caption = (
        f"Accuracy from {n_train:,} training images on {n_test:,} held-out ones, without "
        "shifting, altered copies or a threshold for misses. Only the accuracy in training is used to "
        "choose. It is often the lower, because whole groups, or clusters of similar images, are held out "
        "in turn."
    )
    return Section("The rules compared", [RULES_EXPLAINED, Table(table, caption)], folded=True)


def _model_section(classifier: DissimilarityClassifier, weights: pd.DataFrame) -> Section:
    weighing, prototypes = classifier.weighing_, classifier.prototypes_
    rule = weighing.combination(classifier.rule).rule
    text = (
        f"It combines the scales by {METHODS[rule]}{f', which is rule {rule}' * (rule in RULES)}. "
        f"It compares an image with {prototypes.n_originals:,} prototypes"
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
