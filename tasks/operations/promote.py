"""The stages of retraining: a holdout that never changes sides, and the choice between two models."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from msmodels.errors import InputError, some
from msmodels.evaluation.promotion import Decision, Evidence, in_whole_groups, permanently_held
from msmodels.imaging.input_spec import InputSpec
from msmodels.imaging.picture import Picture
from msmodels.tasks.hold_out import Split, checked
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.ingest import Ingested
from msmodels.tasks.operations.baselines import OWN_MEASURE, Baseline
from msmodels.tasks.operations.model_registry import ModelRegistry
from msmodels.tasks.operations.version_history import Event
from msmodels.tasks.outputs.output_folder import OutputFolder
from msmodels.tasks.outputs.run_folder import Findings, RunSummary, metrics_table, write_run
from msmodels.tasks.reports.page import Page, Section, Table
from msmodels.tasks.runtime.store import Ref
from msmodels.tasks.runtime.task import task

_EVENTS_SHOWN = 20


def hold_out_for_good(images: ImageSet, share: float, current: Baseline | None = None) -> Split:
    """Hold out by the hash of each image's given group, or else of its pixels.

    Tiles go with their image, and near copies with the first of them to arrive, which ``current`` remembers.
    """
    table = images.table
    tiled = (table["source"] != table["name"]) & ~table["within_image"]
    pixels = table.groupby("source")["digest"].transform("min").where(tiled, table["digest"])
    sides = (current.trained, current.judged["digest"]) if current else ((), ())
    held = in_whole_groups(
        permanently_held(table["given_group"].fillna(pixels), share),
        table["group"].to_numpy(),
        *(table["digest"].isin(side).to_numpy() for side in sides),
    )
    if held.all():
        raise InputError("Every image falls in the permanent holdout. Add images, or lower --holdout.")
    if "label" in table and (lost := sorted(set(table["label"]) - set(table["label"][~held]))):
        raise InputError(
            f"Every image of the class {some(lost)} falls in the permanent holdout, so no model could learn "
            "it. Add images, or lower --holdout."
        )
    return checked(Split(images.take(~held), images.take(held))) if held.any() else Split(images, None)


def fair_test(split: Split, current: Baseline | None, new: InputSpec) -> tuple[ImageSet | None, str]:
    """The held-out images on which two models can be compared, and a remark on those that the new refuses.

    The model in use may have been trained on some, before a change of groups or settings.
    """
    if (test := split.test) is None:
        return None, ""
    accepted = np.array([_accepts(new, test.picture(row)) for row in range(len(test))])
    refused = sorted(test.table["name"][~accepted])
    remark = f" Not scored, for being unlike the training images: {some(refused)}." if refused else ""
    usable = accepted & current.unseen(test) if current else accepted
    return test.take(usable) if usable.any() else None, remark


def _accepts(spec: InputSpec, picture: Picture) -> bool:
    try:
        spec.conform(picture)
    except InputError:
        return False
    return True


@dataclass(frozen=True)
class Judgement:
    """``evidence`` begins with the version in use. ``score`` is the new model's, by its own classes."""

    decision: Decision
    metric: str
    score: float
    evidence: Sequence[Evidence] = ()
    baselines: Sequence[int] = ()

    def scores(self) -> dict[str, float]:
        """By the ``method`` under which the metrics list them."""
        scores = {"new": self.score}
        if self.evidence and (today := self.evidence[0].today):
            own = {} if math.isclose(today.new, self.score) else {OWN_MEASURE: self.score}
            scores = {"new": today.new, "current": today.baseline} | own
        return {method: score for method, score in scores.items() if not math.isnan(score)}


@dataclass(frozen=True)
class Candidate:
    """A retrained model. ``data`` stamps its inputs."""

    model: Ref
    data: str
    split: Split
    holdout: ImageSet | None
    judgement: Judgement


@task("promote", cached=False)
def promote(
    candidate: Candidate, out: OutputFolder, settings: dict[str, Any], inputs: Sequence[Ingested], remark: str
) -> RunSummary:
    """Keep the candidate as the next version, with its report, and put it in use if it has won."""
    registry, judgement = ModelRegistry(out.path, out.command), candidate.judgement
    version, decision = registry.next_version(), judgement.decision
    event = Event(
        "promoted" if decision.promoted else "set aside",
        version,
        candidate.model.digest,
        decision.reason,
        candidate.data,
        baselines=judgement.baselines if decision.promoted else None,
    )
    if not decision.promoted:
        remark = f" To use it all the same, run `msmodels rollback {out.path} --to {version}`.{remark}"
    folder = registry.version_folder(version)
    findings = _findings(candidate, [*registry.history(), event], remark)
    try:
        summary = write_run(findings, OutputFolder(folder, out.command), settings, inputs)
        registry.record(event)
    except BaseException:
        if version not in (each.version for each in registry.history()):
            shutil.rmtree(folder, ignore_errors=True)
        raise
    return summary


def _findings(candidate: Candidate, history: Sequence[Event], remark: str) -> Findings:
    split, holdout, judgement, event = candidate.split, candidate.holdout, candidate.judgement, history[-1]
    events = pd.DataFrame(map(asdict, history[: -_EVENTS_SHOWN - 1 : -1]))
    within_image = holdout is not None and bool(holdout.table["within_image"].any())
    scores = judgement.scores()
    page = Page(
        f"Version {event.version}: {event.action}",
        f"Version {event.version} is {event.action}. {event.reason}"
        + " The scores are within-image." * within_image
        + remark,
        {
            **{
                f"{judgement.metric}, {name} model": scores[name]
                for name in ("new", "current")
                if name in scores
            },
            "training images": len(split.train),
            "held-out images": len(holdout or ()),
        },
        [
            *_comparisons(judgement.evidence),
            Section("History", [Table(events[["time", "version", "action", "reason"]]), *split.notes]),
        ],
    )
    metric = judgement.metric.replace(" ", "_")
    metrics = metrics_table(
        {"method": name, "metric": metric, "value": score, "within_image": within_image}
        for name, score in scores.items()
    )
    return Findings(page, metrics, {"trained": split.train.table[["name", "digest"]]}, candidate.model)


def _comparisons(evidence: Sequence[Evidence]) -> list[Section]:
    tables = [
        Table(
            comparison.classes[["new", "baseline"]]
            .rename(columns={"new": "new model", "baseline": f"version {each.version}"})
            .reset_index(names="class"),
            f"Against version {each.version}, on {holdout}.",
        )
        for each in evidence
        for holdout, comparison in (
            ("the holdout", each.today),
            ("its established holdout", each.established),
        )
        if comparison and len(comparison.classes)
    ]
    return [Section("Scores by class", tables)] if tables else []
