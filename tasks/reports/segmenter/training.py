"""What training a segmenter publishes: its held-out scores, also at other sizes, and how it decides."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from msmodels.evaluation.segmentation import overlap, six_metrics
from msmodels.model_file.records import record
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.stacking.unet.scores import NetworkScores
from msmodels.tasks.hold_out import Split
from msmodels.tasks.ingest import Ingested
from msmodels.tasks.outputs.output_folder import OutputFolder
from msmodels.tasks.outputs.run_folder import Findings, RunSummary, metrics_table, write_run
from msmodels.tasks.reports.page import Page, Section, Table, cell
from msmodels.tasks.reports.score_basis import (
    ScoreBasis,
)
from msmodels.tasks.reports.segmenter.pictures import (
    size_plot,
    stages_plot,
)
from msmodels.tasks.reports.segmenter.scores import TITLE, evaluation_findings, positive_class
from msmodels.tasks.reports.terms import METHODS, metric_title
from msmodels.tasks.runtime.store import Ref
from msmodels.tasks.runtime.task import task
from msmodels.tasks.segmenter.segment import Scores
from msmodels.tasks.segmenter.shift_test import SIZES
from msmodels.tasks.stored_images import StoredImages

_ORIENTATIONS = {
    False: "It is trained to treat a turned or mirrored image alike; --orientation upright changes that.",
    True: "It knows which way is up, so a turned image may do worse; --orientation any changes that.",
}
_FRAME = (
    "Knowing where in the frame a pixel lies clearly helped out of fold, so the model uses that for images "
    "framed like the training ones, and does without it for all others."
)


@record("segmenter-evaluation")
@dataclass(frozen=True)
class SegmenterEvaluation:
    """A model, scored on what it has not seen. ``sizes`` holds the shift test's result at each of `SIZES`."""

    model: Ref
    first: Scores
    unshifted: Scores
    shifted: Scores
    sizes: tuple[np.ndarray, ...]


@task("report", cached=False)
def report(
    final: Ref,
    splits: list[Split],
    evaluations: list[SegmenterEvaluation],
    inputs: list[Ingested],
    out: OutputFolder,
    settings: dict[str, Any],
) -> RunSummary:
    """Write the run folder. ``final`` is the model to keep, and ``evaluations`` has one for each split."""
    if not evaluations:
        return write_training_run(unscored(TITLE), final, inputs, out, settings)
    findings = _holdout_findings(final.value(), evaluations, splits, inputs[0].images)
    return write_training_run(findings, final, inputs, out, settings)


def unscored(title: str) -> Findings:
    return Findings(Page(title, "Nothing was held out, so the model has no score."), metrics_table([]))


def write_training_run(
    findings: Findings, final: Ref, inputs: list[Ingested], out: OutputFolder, settings: dict[str, Any]
) -> RunSummary:
    """Write the findings on held-out images, with the ``final`` model and what it is like."""
    segmenter, count = final.value(), len(inputs[0].images)
    stages = _stages_table(segmenter)
    page = replace(
        findings.page,
        summary=f"{findings.page.summary} The saved model is fitted on all the training labels.",
        headline=findings.page.headline | {"classes": len(segmenter.classes_), "training images": count},
        sections=[*findings.page.sections, _model_section(segmenter, stages)],
    )
    tables = {**findings.tables, "stages": stages}
    return write_run(Findings(page, findings.metrics, tables, final), out, settings, inputs)


def _joined(evaluations: list[SegmenterEvaluation]) -> SegmenterEvaluation:
    """The scores of all the splits, concatenated. Only the first is scored at other sizes."""
    first, unshifted, shifted = (
        Scores(tuple(batch for scores in kind for batch in scores.batches))
        for kind in zip(
            *((evaluation.first, evaluation.unshifted, evaluation.shifted) for evaluation in evaluations),
            strict=True,
        )
    )
    return replace(evaluations[0], first=first, unshifted=unshifted, shifted=shifted)


def _holdout_findings(
    final: MSSLSegmenter, evaluations: list[SegmenterEvaluation], splits: list[Split], whole: StoredImages
) -> Findings:
    evaluation, basis = _joined(evaluations), ScoreBasis.of(splits)
    # The rarer class can differ between turns, and all must be scored on the same one.
    segmenter = final if basis.in_turn else evaluation.model.value()
    positive = positive_class(segmenter)
    test = StoredImages.joined([split.test for split in splits if split.test])
    findings = evaluation_findings(
        segmenter, test, evaluation.shifted, basis, whole if basis.within_image else None
    )
    first = "adaboost" if segmenter.method == "paper" else "first-stage"
    methods = {first: evaluation.first, "mssl": evaluation.unshifted, "mssl-shift": evaluation.shifted}
    compared = {name: six_metrics(each.confusions().sum(axis=0), positive) for name, each in methods.items()}
    rows = [
        {"method": method, "metric": metric, "value": value}
        for method, metrics in compared.items()
        for metric, value in metrics.items()
    ]
    table = pd.DataFrame(
        [{"method": METHODS[name], "overlap": found["overlap"]} | found for name, found in compared.items()]
    )
    scores, *others = findings.page.sections
    blocks: list[Any] = [
        *caveats(splits[0]),
        *scores.blocks,
        Table(table, "Each method, pooled over labelled pixels."),
    ]
    sections = [replace(scores, blocks=blocks), *others]
    if evaluation.sizes:
        section, by_size = size_findings("overlap", overlap(np.array(evaluation.sizes), positive).T)
        sections.append(section)
        rows += by_size
    more = metrics_table(basis.columns | row for row in rows)
    metrics = pd.concat([findings.metrics, more], ignore_index=True)
    headline, unshifted = findings.page.headline, compared["mssl"]["overlap"]
    if not basis.in_turn and cell(unshifted) != cell(headline["IoU"]):
        headline = {"IoU": headline["IoU"], "IoU without shifting": unshifted} | headline
    return Findings(replace(findings.page, headline=headline, sections=sections), metrics, findings.tables)


def size_findings(metric: str, curves: np.ndarray) -> tuple[Section, list[dict[str, Any]]]:
    """A section and rows of metrics for the shift test's scores: (ways to shift, `SIZES`)."""
    ways = {
        "no shift": "mssl",
        "automatic shift": "mssl-auto",
        "the shift that undoes the resizing": "mssl-shift",
    }
    rows = [
        {"method": method, "metric": metric, "value": value, "split": f"size {size:.2g}"}
        for method, curve in zip(ways.values(), curves, strict=True)
        for size, value in zip(SIZES, curve, strict=True)
    ]
    plot = size_plot(SIZES, dict(zip(ways, curves, strict=True)), metric_title(metric))
    return Section("Objects of another size", [plot]), rows


def caveats(split: Split) -> Iterator[str]:
    yield from split.notes
    if split.within_image:
        yield "No whole image could be held out, so buffered blocks were. New images may score lower."
    elif split.train.table["given_group"].isna().all():
        yield (
            "No groups were given, so the score assumes independent images. If several come from one "
            "specimen, stack or film, name it with --groups, or the score may be too high."
        )


def _stages_table(segmenter: MSSLSegmenter) -> pd.DataFrame:
    model = segmenter.model_
    rows = [
        (cascade.view, depth, value, depth <= len(cascade.stages))
        for cascade, overlaps in zip(model.cascades, model.overlaps, strict=True)
        for depth, value in enumerate(overlaps, 1)
    ]
    return pd.DataFrame(rows, columns=["cascade", "stage", "overlap", "kept"])


def _model_section(segmenter: MSSLSegmenter, stages: pd.DataFrame) -> Section:
    cascade = segmenter.model_.cascades[-1]
    scales = ", ".join(f"{sigma:g}" for sigma in cascade.context.scales)
    text = f"Classifiers stacked: {len(cascade.stages)}. Each after the first reads context at σ = {scales}."
    if segmenter.method != "paper":
        text += f" {_ORIENTATIONS[cascade.upright]}"
    if cascade.uses_frame:
        text += f" {_FRAME}"
    if isinstance(network := segmenter.model_.features[-1], NetworkScores):
        text += f" {_network_text(network, cascade.blend.vote)}"
    if segmenter.model_.exposure:
        text += " The training images differed in exposure, so each image is first brought to one brightness."
    return Section("How the saved model decides", [text, *([stages_plot(stages)] if len(stages) else [])])


def _network_text(network: NetworkScores, vote: float) -> str:
    kind = f"over the encoder {network.encoder.name}" if network.encoder else "that was trained from scratch"
    text = f"A network {kind} has {vote:.0%} of the vote, and the trees have the rest."
    if not network.stacked:
        return f"{text} The out-of-fold IoU below is that of the trees alone."
    return (
        f"{text} They also read its scores. It has seen every training image, so the out-of-fold IoU "
        "below is too high, and serves only to compare stages."
    )
