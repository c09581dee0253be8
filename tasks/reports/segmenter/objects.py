"""What an instance segmenter's run publishes: its scores by object, and pictures of its mistakes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from msmodels.evaluation.intervals import f1_interval, mean_interval
from msmodels.evaluation.objects import COUNTS, FOUND, MISTAKES, THRESHOLDS, f1_scores, object_metrics
from msmodels.model_file.records import record
from msmodels.stacking.objects.segmenter import InstanceSegmenter
from msmodels.tasks.hold_out import Split
from msmodels.tasks.ingest import Ingested
from msmodels.tasks.outputs.output_folder import OutputFolder
from msmodels.tasks.outputs.run_folder import Findings, RunSummary, metrics_table
from msmodels.tasks.reports.page import Gallery, Page, Plot, Section, Table, Thumbnail, cell
from msmodels.tasks.reports.score_basis import ScoreBasis, interval_rows, interval_text, turn_findings
from msmodels.tasks.reports.segmenter.object_pictures import LEGEND, PREVIEW_SIDE
from msmodels.tasks.reports.segmenter.training import caveats, size_findings, unscored, write_training_run
from msmodels.tasks.reports.terms import metric_title
from msmodels.tasks.runtime.store import Ref
from msmodels.tasks.runtime.task import task
from msmodels.tasks.segmenter.instances import ScoredObjects, scored_images
from msmodels.tasks.stored_images import StoredImages

TITLE = "Instance segmenter"

_MEANINGS = {
    "merged": "true objects lie mostly in a predicted object that also holds another",
    "split": "true objects hold most of two or more predicted ones",
    "missed": "true objects lie mostly on predicted background",
    "false": "predicted objects lie mostly on true background",
}
_HELPFUL = {
    "merged": "objects that touch, each with a number of its own",
    "split": "large, long or uneven objects",
    "missed": "objects like the missed ones, which are often faint or small",
    "false": "debris and empty background. Check too that the masks leave no object out",
}
_WORST_IMAGES = 3
_MISTAKES_SHOWN = 6


@record("object-evaluation")
@dataclass(frozen=True)
class ObjectEvaluation:
    """A model's ``scores`` on what it has not seen, and the shift test's result at each size."""

    model: Ref
    scores: list[Ref]
    sizes: tuple[np.ndarray, ...]


@task("report", cached=False)
def report_objects(
    final: Ref,
    splits: list[Split],
    evaluations: list[ObjectEvaluation],
    inputs: list[Ingested],
    out: OutputFolder,
    settings: dict[str, Any],
) -> RunSummary:
    """Write the run folder. ``final`` is the model to keep, and ``evaluations`` has one for each split."""
    findings = _holdout_findings(evaluations, splits) if evaluations else unscored(TITLE)
    page = replace(findings.page, sections=[*findings.page.sections, _separation_section(final.value())])
    return write_training_run(replace(findings, page=page), final, inputs, out, settings)


def object_findings(
    images: StoredImages, batches: list[Ref], basis: ScoreBasis, notes: Sequence[str] = ()
) -> Findings:
    """Object F1 with its range, the counting error, each kind of mistake, and the worst images."""
    scored = scored_images(batches)
    counts = np.array([image.counts for image in scored])
    metrics, table = object_metrics(counts), pd.DataFrame(counts, columns=COUNTS)
    by_group = table.groupby(images.table["group"]).sum()
    source = "held-out blocks (a within-image score)" if basis.within_image else basis.images(len(images))
    rows: list[dict[str, Any]] = []
    blocks: list[Any] = [*notes]
    if basis.in_turn:
        turns = pd.Series(f1_scores(by_group.to_numpy())[:, 0], by_group.index)
        metrics["object_f1"], interval = float(turns.mean()), mean_interval(turns.to_numpy())
        source = f"average over {source}"
        note, rows, each_turn = turn_findings(images.table, "object_f1", turns)
        blocks.append(each_turn)
    else:
        interval = f1_interval(*by_group[[FOUND[0], "true", "predicted"]].to_numpy().T)
        note = " That compares the objects of one image or group, and other images can differ by more."
        note *= len(by_group) == 1
    total = table.sum()
    summary = (
        f"The object F1 at an IoU of 0.5 is {cell(metrics['object_f1'])} on {source}; "
        f"{interval_text(interval)}.{note} The model finds {total['predicted']:,} objects where the masks "
        f"have {total['true']:,}."
    )
    rows += [{"metric": name, "value": value} for name, value in metrics.items()]
    rows += interval_rows("object_f1", interval)
    rows += [{"metric": f"{name}_objects", "value": total[name]} for name in ("true", "predicted", *MISTAKES)]

    each = table[["true", "predicted", *MISTAKES]].assign(
        found=table[FOUND[0]],
        object_f1=f1_scores(counts)[:, 0],
        mean_object_f1=f1_scores(counts).mean(axis=1),
        shift=[" ".join(f"{shift:g}" for shift in image.shifts) for image in scored],
    )
    each.insert(0, "image", images.table["name"])
    blocks += [
        Table(
            pd.DataFrame({"measure": map(metric_title, metrics), "value": metrics.values()}),
            "A true object is found if its IoU with a predicted one is at least 0.5.",
        ),
        _threshold_plot(f1_scores(total.to_numpy())),
    ]
    sections = [
        Section("Scores", blocks),
        _mistakes_section(scored, each),
        Section(f"The worst {basis.adjective}images", [LEGEND, _worst_images(scored, each)]),
    ]
    headline = {
        "object F1": metrics["object_f1"],
        "mean F1 over IoUs": metrics["mean_object_f1"],
        "counting error": metrics["counting_error"],
    }
    page = Page(TITLE, summary, dict(headline), sections, *_weakness_and_advice(each))
    return Findings(page, metrics_table(basis.columns | row for row in rows), {"predictions": each})


def _holdout_findings(evaluations: list[ObjectEvaluation], splits: list[Split]) -> Findings:
    basis, test = ScoreBasis.of(splits), StoredImages.joined([split.test for split in splits if split.test])
    batches = [batch for evaluation in evaluations for batch in evaluation.scores]
    findings = object_findings(test, batches, basis, list(caveats(splits[0])))
    if not (sizes := evaluations[0].sizes):
        return findings
    section, rows = size_findings("object_f1", f1_scores(np.array(sizes))[..., 0].T)
    metrics = pd.concat(
        [findings.metrics, metrics_table(basis.columns | row for row in rows)], ignore_index=True
    )
    page = replace(findings.page, sections=[*findings.page.sections, section])
    return replace(findings, page=page, metrics=metrics)


def _weakness_and_advice(each: pd.DataFrame) -> tuple[str, str]:
    totals = each[list(_HELPFUL)].sum()
    if not totals.any():
        return "It merges, splits, misses and invents no object in these images.", "Add images unlike these."
    kind = str(totals.idxmax())
    listed = ", ".join(
        f"{count:,} {name}" for name, count in totals.sort_values(ascending=False).items() if count
    )
    name = each["image"][each[kind].idxmax()]
    weakness = f"Beside {each['true'].sum():,} true objects, its mistakes are {listed}."
    return weakness, f"Add images like {name}, which has the most {kind} objects. Look for {_HELPFUL[kind]}."


def _threshold_plot(scores: np.ndarray) -> Plot:
    plot = Plot("A higher threshold asks for closer outlines. The mean F1 is the mean of these points.")
    with plot.drawing(height=2.6) as figure:
        axes = figure.subplots()
        axes.plot(THRESHOLDS, scores, "o-")
        axes.set(xlabel="IoU from which an object counts as found", ylabel="object F1", ylim=(0, 1))
    return plot


def _mistakes_section(scored: Sequence[ScoredObjects], each: pd.DataFrame) -> Section:
    blocks: list[Any] = [LEGEND]
    for kind, meaning in _MEANINGS.items():
        blocks.append(f"{kind.capitalize()}: {each[kind].sum():,} {meaning}.")
        pictures = [
            Thumbnail(mistake.picture, f"{name}: {mistake.place}")
            for row, name in each.sort_values(kind, ascending=False, kind="stable")["image"].items()
            for mistake in scored[row].mistakes
            if mistake.kind == kind
        ]
        blocks += [Gallery([pictures[:_MISTAKES_SHOWN]])] if pictures else []
    return Section("Merges, splits and misses", blocks)


def _worst_images(scored: Sequence[ScoredObjects], each: pd.DataFrame) -> Gallery:
    worst = each.dropna(subset="object_f1").nsmallest(_WORST_IMAGES, "object_f1")
    pictures = [
        Thumbnail(
            scored[row].picture, f"{name}: F1 {cell(score)}, {found:,} objects for {true:,}", PREVIEW_SIDE
        )
        for row, name, score, found, true in worst[["image", "object_f1", "predicted", "true"]].itertuples()
    ]
    return Gallery([pictures], large=True)


def _separation_section(segmenter: InstanceSegmenter) -> Section:
    rules = segmenter.separation_
    text = (
        "The classifiers tell background from the rims and the cores of objects, and a watershed grows the "
        f"cores. Pixels with a probability over {rules.threshold:g} lie in objects, once the maps are "
        f"smoothed by σ = {rules.smoothing:g}. Two cores are one unless the probability between them falls "
        f"below {rules.pass_ratio:.0%} of the lower one's. An object needs {rules.least_pixels:.0f} pixels, "
        f"and a core with a probability of {rules.least_peak:g}. These rules were fitted to out-of-fold maps."
    )
    return Section("How the saved model separates objects", [text])
