"""The stages of retraining: a holdout that never changes sides, and the choice between two models."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import pandas as pd

from msmodels.errors import InputError
from msmodels.evaluation.promotion import Decision, permanently_held
from msmodels.reading.listing import some
from msmodels.tasks.hold_out import Split, keep_apart
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.ingest import Ingested
from msmodels.tasks.output_folder import OutputFolder
from msmodels.tasks.page import Page, Section, Table
from msmodels.tasks.run_folder import Findings, RunSummary, metrics_table, write_run
from msmodels.tasks.shelf import Event, Shelf
from msmodels.tasks.stage import stage
from msmodels.tasks.store import Ref

_EVENTS_SHOWN = 20


def hold_out_for_good(images: ImageSet, share: float) -> Split:
    """Hold out by the hash of each image's group, or else of its pixels. Tiles go with their image."""
    table = images.table
    tiled = (table["source"] != table["name"]) & ~table["within_image"]
    pixels = table.groupby("source")["digest"].transform("min").where(tiled, table["digest"])
    held = permanently_held(table["given_group"].fillna(pixels), share)
    if held.all():
        raise InputError("Every image falls in the permanent holdout. Add images, or lower --holdout.")
    if "label" in table and (lost := sorted(set(table["label"]) - set(table["label"][~held]))):
        raise InputError(
            f"Every image of the class {some(lost)} falls in the permanent holdout, so no model could learn "
            "it. Add images, or lower --holdout."
        )
    train = images.take(~held)
    if table["group"][held].isin(train.table["group"]).all():
        return Split(train, None)
    return keep_apart(train, images.take(held))


def fair_test(split: Split, shelf: Shelf) -> ImageSet | None:
    """The holdout, less what the model in use was trained on before a change of groups or settings."""
    current = shelf.in_use()
    if split.test is None or current is None:
        return split.test
    trained = pd.read_parquet(shelf.version_folder(current.version) / "trained.parquet")["digest"]
    table = split.test.table
    seen = table["group"].isin(table["group"][table["digest"].isin(trained)]).to_numpy()
    return None if seen.all() else split.test.take(~seen)


@dataclass(frozen=True)
class Candidate:
    """A retrained model. ``scores`` holds ``metric`` for the "new" one and for any "current" one."""

    model: Ref
    data: str
    split: Split
    holdout: ImageSet | None
    metric: str
    scores: dict[str, float]
    decision: Decision


@stage("promote", cached=False)
def promote(
    candidate: Candidate, out: OutputFolder, settings: dict[str, Any], inputs: Sequence[Ingested], remark: str
) -> RunSummary:
    """Keep the candidate as the next version, with its report, and put it in use if it has won."""
    shelf = Shelf(out.path)
    version, decision = shelf.next_version(), candidate.decision
    split, holdout = candidate.split, candidate.holdout
    action: Literal["promoted", "set aside"] = "promoted" if decision.promoted else "set aside"
    event = Event(action, version, candidate.model.digest, decision.reason, candidate.data)
    events = pd.DataFrame(map(asdict, [*shelf.history(), event][: -_EVENTS_SHOWN - 1 : -1]))
    within_image = holdout is not None and bool(holdout.table["within_image"].any())
    scores = {name: score for name, score in candidate.scores.items() if not math.isnan(score)}
    page = Page(
        f"Version {version}: {action}",
        f"Version {version} is {action}. {decision.reason}"
        + " The scores are within-image." * within_image
        + remark,
        {
            **{f"{candidate.metric}, {name} model": score for name, score in scores.items()},
            "training images": len(split.train),
            "held-out images": len(holdout or ()),
        },
        [Section("History", [Table(events[["time", "version", "action", "reason"]]), *split.notes])],
    )
    metrics = metrics_table(
        {
            "method": name,
            "metric": candidate.metric.replace(" ", "_"),
            "value": score,
            "within_image": within_image,
        }
        for name, score in scores.items()
    )
    findings = Findings(page, metrics, {"trained": split.train.table[["name", "digest"]]}, candidate.model)
    summary = write_run(findings, OutputFolder(shelf.version_folder(version), out.command), settings, inputs)
    shelf.record(event)
    return summary
