"""What retraining does before and after the fit, for either kind of model."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from msmodels.errors import InputError
from msmodels.evaluation.promotion import Decision, decide
from msmodels.flows.retrain_settings import Delivery, RetrainSettings
from msmodels.tasks.hold_out import Split, keep_apart
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.ingest import Ingested, ingest_listed
from msmodels.tasks.predict_stage import stored_model
from msmodels.tasks.promote import Candidate, fair_test, hold_out_for_good, promote
from msmodels.tasks.run_folder import MODEL_FILE
from msmodels.tasks.shelf import SHELF_FILES, Event, Shelf
from msmodels.tasks.store import Ref


@dataclass(frozen=True)
class Data:
    delivery: Delivery
    inputs: list[Ingested]
    split: Split


def take_delivery(settings: RetrainSettings) -> Data:
    """Read the files that have finished arriving, and set the holdout aside."""
    delivery = settings.delivery()
    if not delivery.is_usable:
        raise InputError(f"The data changed as the run began.{delivery.remark}")
    training = ingest_listed(delivery.entries["training"], settings.reading)
    if "test" not in delivery.entries:
        return Data(delivery, [training], hold_out_for_good(training.images, settings.holdout))
    test = ingest_listed(delivery.entries["test"], settings.reading, "test", training.coding)
    return Data(delivery, [training, test], keep_apart(training.images, test.images))


def challenge(
    model: Ref, metric: str, score: Callable[[Ref, ImageSet], float], data: Data, settings: RetrainSettings
) -> str:
    """Score a new model and the one in use on the holdout, keep the new one, and use the winner.

    The folder is locked only from here on, so a rollback does not have to wait for a fit.
    """
    shelf, stamp = Shelf(settings.out), data.delivery.stamp
    with settings.output.lock():
        settings.output.claim(SHELF_FILES)
        if known := shelf.known(model.digest):
            version, reason = known
            shelf.record(Event("unchanged", version, model.digest, reason, stamp))
            return reason + data.delivery.remark

        models = {"new": model}
        if current := shelf.in_use():
            models["current"] = stored_model(shelf.version_folder(current.version) / MODEL_FILE)
        holdout = fair_test(data.split, shelf)
        scores = {name: score(rival, holdout) if holdout else math.nan for name, rival in models.items()}
        if current:
            groups, rule = holdout.table["group"].nunique() if holdout else 0, settings.promotion
            decision = decide(
                scores["new"],
                scores["current"],
                groups,
                tolerance=rule.tolerance,
                min_groups=rule.min_holdout,
            )
        else:
            decision = Decision(True, "It is the first.")
        candidate = Candidate(model, stamp, data.split, holdout, metric, scores, decision)
        return str(promote(candidate, settings.output, settings.as_json(), data.inputs, data.delivery.remark))
