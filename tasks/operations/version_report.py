"""The report on a retrained model: the decision, what changed, and the model's scores and mistakes."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from msmodels.errors import some
from msmodels.evaluation.promotion import Evidence
from msmodels.tasks.operations.candidate import Candidate
from msmodels.tasks.operations.model_registry import Event
from msmodels.tasks.outputs.run_folder import Findings, metrics_table
from msmodels.tasks.reports.page import Page, Section, Table
from msmodels.tasks.reports.score_basis import ScoreBasis
from msmodels.tasks.reports.terms import metric_title

_EVENTS_SHOWN = 20
_IMAGES_SHOWN = 10
_UNSCORED = Findings(
    Page(
        "",
        "No image is in the holdout, so the model has no score.",
        advice="Add images of every kind, since a share of them is held out to compare versions on.",
    ),
    metrics_table([]),
)


def version_findings(candidate: Candidate, history: Sequence[Event], notice: str) -> Findings:
    """The last event of the ``history`` is the candidate's."""
    split, results, event = candidate.split, candidate.results, history[-1]
    within_image = results is not None and bool(results.images.table["within_image"].any())
    own = results.findings(ScoreBasis("test", len(split.train), within_image)) if results else _UNSCORED
    scores, title = candidate.scores(), metric_title(candidate.metric)
    headline: dict[str, Any] = {
        f"{title}, {name} model": scores[name] for name in ("new", "current") if name in scores
    }
    first, *others = own.page.sections or [Section("Scores", [])]
    page = Page(
        f"Version {event.version}: {event.action}",
        f"Version {event.version} is {event.action}. {event.reason}"
        + " The scores are within-image." * within_image
        + notice,
        headline
        | {"training images": len(split.train), "held-out images": len(results.images) if results else 0},
        [
            *_changes_sections(candidate),
            replace(first, blocks=[own.page.summary, *split.notes, *first.blocks]),
            *others,
            Section("History", [_history_table(history)]),
        ],
        own.page.weakness,
        _doubt_in_labels(candidate) or own.page.advice,
    )
    compared = metrics_table(
        {"method": name, "metric": candidate.metric, "value": score, "within_image": within_image}
        for name, score in scores.items()
    )
    tables = {**own.tables, "trained": split.train.table[["name", "digest"]]}
    return Findings(page, pd.concat([compared, own.metrics], ignore_index=True), tables, candidate.model)


def _added_images(candidate: Candidate) -> pd.DataFrame:
    """The training images that the version in use did not train on."""
    table, current = candidate.split.train.table, candidate.verdict.current
    return table[~table["digest"].isin(current.training_digests)] if current else table[:0]


def _doubt_in_labels(candidate: Candidate) -> str:
    """If added images have made the model worse, its mistakes are no guide to what else it needs."""
    verdict, added = candidate.verdict, _added_images(candidate)
    if verdict.decision.promoted or added.empty or not any(each.loss > 0 for each in verdict.evidence):
        return ""
    return f"The model has got worse, so first check the labels of the added images: {_listed(added)}."


def _listed(images: pd.DataFrame) -> str:
    """A few names, after the number in each class if the images have classes."""
    names = sorted(images["name"])
    if "label" not in images:
        return some(names)
    counts = [f"{count:,} of {label}" for label, count in images["label"].value_counts().items()]
    return f"{some(counts)}, such as {names[0]}"


def _changes_sections(candidate: Candidate) -> list[Section]:
    verdict, added = candidate.verdict, _added_images(candidate)
    if verdict.current is None:
        return []
    version = f"version {verdict.current.version}"
    text = f"Training images that {version} did not have: {_listed(added) if len(added) else 'none'}."
    blocks: list[Any] = [text, *_class_tables(verdict.evidence, candidate.metric)]
    if candidate.results and verdict.current_results:
        worse = candidate.results.worse_than(verdict.current_results)
        caption = f"The new model does worse than {version} on {len(worse) or 'none'} of the held-out images."
        shown = worse.head(_IMAGES_SHOWN).rename(columns={"new": "new model", "old": version})
        blocks.append(Table(shown, caption) if len(worse) else caption)
    return [Section(f"Compared with {version}", blocks)]


def _class_tables(evidence: Sequence[Evidence], metric: str) -> Iterator[Table]:
    measure = "Recall" if metric == "balanced_accuracy" else metric_title(metric)
    for each in evidence:
        version = f"version {each.version}"
        holdouts = {"today's holdout": each.today}
        if not (each.today and each.established and each.today.classes.equals(each.established.classes)):
            holdouts[f"the holdout of {version}, as it was labelled then"] = each.established
        for holdout, comparison in holdouts.items():
            if comparison and len(comparison.classes):
                scores = comparison.classes[["new", "baseline"]].eval("change = new - baseline")
                table = scores.sort_values("change").rename(columns={"new": "new model", "baseline": version})
                yield Table(table.reset_index(names="class"), f"{measure} by class, on {holdout}.")


def _history_table(history: Sequence[Event]) -> Table:
    events = pd.DataFrame(map(asdict, history[: -_EVENTS_SHOWN - 1 : -1]))
    times = pd.to_datetime(events["time"], utc=True).dt.strftime("%Y-%m-%d %H:%M")
    return Table(events[["version", "action", "reason"]].assign(UTC=times), "The latest first.")
