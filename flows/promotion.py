"""What retraining does before and after the fit, for any kind of model."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from msmodels.errors import InputError
from msmodels.evaluation.promotion import Evidence, PromotionDecision, decide, next_baselines
from msmodels.flows.retrain_settings import Promotion, RetrainSettings, SettledFiles
from msmodels.tasks.hold_out import Split, keep_apart
from msmodels.tasks.ingest import Ingested, ingest_listed
from msmodels.tasks.operations.baselines import (
    Baseline,
    compare_with_baseline,
    current_baseline,
    earlier_baselines,
)
from msmodels.tasks.operations.holdout_scores import Results
from msmodels.tasks.operations.model_registry import Event, ModelRegistry
from msmodels.tasks.operations.promote import (
    Candidate,
    comparable_images,
    known_version,
    permanent_holdout,
    promote,
)
from msmodels.tasks.prediction.task import stored_model
from msmodels.tasks.runtime.store import Ref
from msmodels.tasks.stored_images import StoredImages

Score = Callable[[Ref, StoredImages], Results]


@dataclass(frozen=True)
class RetrainingData:
    settled: SettledFiles
    inputs: list[Ingested]
    split: Split


def read_settled_files(settings: RetrainSettings) -> RetrainingData:
    """Read the files that have finished arriving, and set the holdout aside."""
    settled = settings.settled()
    if not settled.is_usable:
        raise InputError(f"The data changed as the run began.{settled.notice}")
    training = ingest_listed(settled.entries["training"], settings.reading)
    if "test" not in settled.entries:
        split = permanent_holdout(training.images, settings.holdout, current_baseline(settings.registry))
        return RetrainingData(settled, [training], split)
    test = ingest_listed(
        settled.entries["test"], settings.reading, "test", training.coding, training.images.input_spec()
    )
    return RetrainingData(settled, [training, test], keep_apart(training.images, test.images))


def compare_with_current(
    model: Ref, metric: str, score: Score, data: RetrainingData, settings: RetrainSettings
) -> str:
    """Score a new model and its baselines on the holdout, save it, and put it in use unless it is worse.

    The folder is locked only from here on, so a rollback does not have to wait for a fit.
    """
    registry, stamp = settings.registry, data.settled.stamp
    with settings.output.lock():
        registry.repair()
        if known := known_version(registry, model.digest, data.inputs, settings.as_json()):
            same, reason = known
            registry.record(Event("unchanged", same.version, same.model, reason, stamp))
            return reason + data.settled.notice

        holdout, refused = comparable_images(data.split, current_baseline(registry), model.value().input_)
        new = score(model, holdout) if holdout else None
        own_score = new.own_score(np.ones(len(new.images), bool)) if new else math.nan
        outcome = _decide(new, score, registry, settings.promotion)
        candidate = Candidate(model, stamp, data.split, holdout, metric, own_score, *outcome)
        notice = refused + data.settled.notice
        return str(promote(candidate, settings.output, settings.as_json(), data.inputs, notice))


def _decide(
    new: Results | None, score: Score, registry: ModelRegistry, rule: Promotion
) -> tuple[PromotionDecision, list[Evidence], tuple[int, ...]]:
    """The decision, its evidence, and the baselines that the new model would have."""
    if (in_use := registry.in_use()) is None:
        return PromotionDecision(True, "It is the first."), [], ()
    if (current := current_baseline(registry)) is None:
        obstacle = f"{registry.version_folder(in_use.version)} no longer says what that was trained on."
        baselines, evidence = [], [Evidence(in_use.version, obstacle=obstacle)]
    else:
        baselines = [current, *earlier_baselines(registry)]
        evidence = [_evidence(each, new, score, rule, in_use=each is current) for each in baselines]
    decision = decide(evidence[0], evidence[1:], tolerance=rule.tolerance, min_groups=rule.min_holdout)
    return (
        decision,
        evidence,
        next_baselines(evidence, {each.version: each.recorded_score for each in baselines}),
    )


def _evidence(
    baseline: Baseline, new: Results | None, score: Score, rule: Promotion, *, in_use: bool
) -> Evidence:
    if new is None:
        return Evidence(baseline.version)
    try:
        old = score(stored_model(baseline.model), new.images)
    except InputError as error:  # It does not open, or it refuses today's images.
        return Evidence(baseline.version, obstacle=error.problems[0])
    return compare_with_baseline(new, old, baseline, rule.min_holdout, in_use=in_use)
