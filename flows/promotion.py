"""What retraining does before and after the fit, for any kind of model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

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
from msmodels.tasks.operations.candidate import Candidate, Verdict
from msmodels.tasks.operations.holdout_scores import Results
from msmodels.tasks.operations.model_registry import Event, ModelRegistry, baselines_of
from msmodels.tasks.operations.promote import (
    comparable_images,
    known_version,
    permanent_holdout,
    promote,
)
from msmodels.tasks.prediction.task import stored_model
from msmodels.tasks.runtime.store import Ref
from msmodels.tasks.runtime.task_log import expect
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


def expect_tasks(fitting: list[str], scoring: list[str], settings: RetrainSettings) -> None:
    """One fit is followed by scoring the new model and each of its baselines."""
    history = settings.registry.history()
    models = 1 + bool(history) + len(baselines_of(history))
    expect([*["ingest"] * len(settings.sources()), *fitting, *scoring * models, "promote"])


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
        verdict = _decide(new, score, registry, settings.promotion)
        candidate = Candidate(model, stamp, data.split, metric, new, verdict)
        notice = refused + data.settled.notice
        return str(promote(candidate, settings.output, settings.as_json(), data.inputs, notice))


def _decide(new: Results | None, score: Score, registry: ModelRegistry, rule: Promotion) -> Verdict:
    if (in_use := registry.in_use()) is None:
        return Verdict(PromotionDecision(True, "It is the first."))
    if (current := current_baseline(registry)) is None:
        obstacle = f"{registry.version_folder(in_use.version)} no longer says what that was trained on."
        baselines, compared = [], [_Compared(Evidence(in_use.version, obstacle=obstacle))]
    else:
        baselines = [current, *earlier_baselines(registry)]
        compared = [_compare(each, new, score, rule, in_use=each is current) for each in baselines]
    evidence = [each.evidence for each in compared]
    decision = decide(evidence[0], evidence[1:], tolerance=rule.tolerance, min_groups=rule.min_holdout)
    kept = next_baselines(evidence, {each.version: each.recorded_score for each in baselines})
    return Verdict(decision, evidence, kept, current, compared[0].results)


class _Compared(NamedTuple):
    """``results`` are the baseline's, if they can be set beside the new model's."""

    evidence: Evidence
    results: Results | None = None


def _compare(
    baseline: Baseline, new: Results | None, score: Score, rule: Promotion, *, in_use: bool
) -> _Compared:
    if new is None:
        return _Compared(Evidence(baseline.version))
    try:
        old = score(stored_model(baseline.model), new.images)
    except InputError as error:  # It does not open, or it refuses today's images.
        return _Compared(Evidence(baseline.version, obstacle=error.problems[0]))
    evidence = compare_with_baseline(new, old, baseline, rule.min_holdout, in_use=in_use)
    return _Compared(evidence, None if evidence.lost else old)
