"""What a segmenter's run publishes: its scores, where it goes wrong, and where labels would help."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from msmodels.errors import some
from msmodels.evaluation.intervals import mean_interval, overlap_interval
from msmodels.evaluation.segmentation import overlap, six_metrics
from msmodels.model_file.records import record
from msmodels.reading.masks.coding import MaskCoding
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.stacking.unet.scores import NetworkScores
from msmodels.tasks.hold_out import Split
from msmodels.tasks.ingest import Ingested
from msmodels.tasks.outputs.output_folder import OutputFolder
from msmodels.tasks.outputs.run_folder import Findings, RunSummary, metrics_table, write_run
from msmodels.tasks.prediction.segmenter import coding_of
from msmodels.tasks.reports.page import Gallery, Page, Section, Table, cell
from msmodels.tasks.reports.score_basis import (
    ScoreBasis,
    interval_rows,
    interval_text,
    metric_title,
    turn_findings,
)
from msmodels.tasks.reports.segmenter_pictures import (
    comparison,
    doubtful_spot,
    legend,
    size_plot,
    stages_plot,
)
from msmodels.tasks.runtime.store import Ref
from msmodels.tasks.runtime.task import task
from msmodels.tasks.segmenter.segment import ScoredImage, Scores
from msmodels.tasks.segmenter.shift_test import SIZES
from msmodels.tasks.stored_images import StoredImages

TITLE = "Pixel segmenter"
METHODS = {
    "adaboost": "the first classifier alone",
    "first-stage": "the first classifier alone",
    "mssl": "all stages, without a shift",
    "mssl-shift": "all stages, with the model's shift",
}

_ORIENTATIONS = {
    False: "It is trained to treat a turned or mirrored image alike; --orientation upright changes that.",
    True: "It knows which way is up, so a turned image may do worse; --orientation any changes that.",
}
_FRAME = (
    "Knowing where in the frame a pixel lies clearly helped out of fold, so the model uses that for images "
    "framed like the training ones, and does without it for all others."
)

_NEARLY_ALL = 0.95
_WORST_IMAGES = 5
_DOUBTFUL_IMAGES = 4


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
    by_class = classes.assign(pixels=confusion.sum(axis=1)).rename_axis("class").reset_index()
    blocks += [
        *_notes(segmenter, names, confusion, each, basis),
        Table(by_class, "Each class, pooled over labelled pixels."),
    ]
    sections = [
        Section("Scores", blocks),
        Section(f"The worst {basis.adjective}images", _worst_images(segmenter, images, scored, each)),
        _labelling_section(segmenter, images, scored, each, names, confusion),
    ]
    page = Page(TITLE, summary, {"IoU": metrics["overlap"], "accuracy": metrics["accuracy"]}, sections)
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
        comparison(images, row, scored[row], normalization, coding, f"IoU {cell(value)}, shift {shift}")
        for row, value, shift in worst[["overlap", "shift"]].head(_WORST_IMAGES).itertuples()
    ]
    return [legend(coding), Gallery(rows)]


def _labelling_section(
    segmenter: MSSLSegmenter,
    images: StoredImages,
    scored: Sequence[ScoredImage],
    each: pd.DataFrame,
    names: list[str],
    confusion: np.ndarray,
) -> Section:
    rows = each["uncertainty"].nlargest(_DOUBTFUL_IMAGES).index
    spots = [doubtful_spot(images, row, scored[row], segmenter.model_.normalization) for row in rows]
    text = "The model is least sure of these images, above all in the squares. Label more places like them."
    mistakes = (confusion - np.diag(confusion.diagonal())) / np.maximum(
        confusion.sum(axis=1, keepdims=True), 1
    )
    if mistakes.any():
        label, predicted = np.unravel_index(mistakes.argmax(), mistakes.shape)
        text += f" It wrongly takes {mistakes.max():.1%} of {names[label]} for {names[predicted]}."
    return Section("Where more labels would help", [text, Gallery([spots])])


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
        [{"method": name, "uses": METHODS[name]} | found for name, found in compared.items()]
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
