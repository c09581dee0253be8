"""The steps of retraining: choosing a permanent holdout, and saving the new model as a version."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from msmodels.errors import InputError, some
from msmodels.evaluation.promotion import in_whole_groups, permanently_held
from msmodels.imaging.conforming.input_spec import InputSpec
from msmodels.imaging.picture import Picture
from msmodels.parquet import read_parquet
from msmodels.tasks.hold_out import Split, split_off
from msmodels.tasks.ingest import Ingested
from msmodels.tasks.operations.baselines import Baseline
from msmodels.tasks.operations.candidate import Candidate
from msmodels.tasks.operations.model_registry import Event, ModelRegistry
from msmodels.tasks.operations.version_report import version_findings
from msmodels.tasks.outputs.output_folder import OutputFolder
from msmodels.tasks.outputs.run_folder import RunSummary, write_run
from msmodels.tasks.runtime.task import task
from msmodels.tasks.stored_images import StoredImages


def permanent_holdout(images: StoredImages, share: float, current: Baseline | None = None) -> Split:
    """Hold out by the hash of each image's given group, or else of its pixels.

    Tiles go with their image, and near copies with the first of them to arrive, which ``current`` remembers.
    """
    table = images.table
    tiled = (table["source"] != table["name"]) & ~table["within_image"]
    pixels = table.groupby("source")["digest"].transform("min").where(tiled, table["digest"])
    sides = (current.training_digests, current.holdout["digest"]) if current else ((), ())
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
    return split_off(images, held)


def comparable_images(
    split: Split, current: Baseline | None, new: InputSpec
) -> tuple[StoredImages | None, str]:
    """The held-out images on which two models can be compared, and a notice of any that the new one refuses.

    The model in use may have been trained on some, before a change of groups or settings.
    """
    if (test := split.test) is None:
        return None, ""
    accepted = np.array([_accepts(new, test.picture(row)) for row in range(len(test))])
    refused = sorted(test.table["name"][~accepted])
    notice = f" Not scored, for being unlike the training images: {some(refused)}." if refused else ""
    usable = accepted & current.unseen(test) if current else accepted
    return test.take(usable) if usable.any() else None, notice


def _accepts(spec: InputSpec, picture: Picture) -> bool:
    try:
        spec.conform(picture)
    except InputError:
        return False
    return True


def known_version(
    registry: ModelRegistry, model: str, inputs: Sequence[Ingested], settings: dict[str, Any]
) -> tuple[Event, str] | None:
    """The version's event and a message, if the model with this digest is in use or was rolled back."""
    if (current := registry.in_use()) is None:
        return None
    same = "The data give the same model as version"
    if current.model == model:
        return current, f"{same} {current.version}, which is in use."
    for event in reversed(registry.withdrawn()):
        # After an upgrade the same run gives a file with another digest, which must not undo the rollback.
        if event.model == model or _is_same_run(registry.version_folder(event.version), inputs, settings):
            return event, f"{same} {event.version}, which was rolled back, and stays out of use."
    return None


def _is_same_run(folder: Path, inputs: Sequence[Ingested], settings: dict[str, Any]) -> bool:
    try:
        then = json.loads((folder / "manifest.json").read_bytes())["settings"]
        images = read_parquet(folder / "images.parquet")
    except FileNotFoundError:
        return False
    today = pd.concat([source.public_table() for source in inputs])
    return _content(images) == _content(today) and _same_settings(then, settings)


def _content(images: pd.DataFrame) -> set[tuple[str, ...]]:
    columns = images.filter(["role", "digest", "label", "mask_digest", "given_group"])
    return set(columns.fillna("").itertuples(index=False, name=None))


def _same_settings(then: Any, now: Any) -> bool:
    """Settings that only one release has do not count, nor those that cannot change a model."""
    if isinstance(then, dict) and isinstance(now, dict):
        names = (then.keys() & now.keys()) - {"data", "images", "masks", "test", "out", "dask", "settle"}
        return all(_same_settings(then[name], now[name]) for name in names)
    return bool(then == now)


@task("promote", cached=False)
def promote(
    candidate: Candidate, out: OutputFolder, settings: dict[str, Any], inputs: Sequence[Ingested], notice: str
) -> RunSummary:
    """Keep the candidate as the next version, with its report, and put it in use if it is promoted."""
    registry = ModelRegistry(out.path, out.command)
    version, decision = registry.next_version(), candidate.verdict.decision
    event = Event(
        "promoted" if decision.promoted else "set aside",
        version,
        candidate.model.digest,
        decision.reason,
        candidate.data,
        baselines=candidate.verdict.baselines if decision.promoted else None,
    )
    if not decision.promoted:
        notice = f" To use it all the same, run `msmodels rollback {out.path} --to {version}`.{notice}"
    folder = registry.version_folder(version)
    findings = version_findings(candidate, [*registry.history(), event], notice)
    try:
        summary = write_run(findings, OutputFolder(folder, out.command), settings, inputs)
        registry.record(event)
    except BaseException:
        if version not in (each.version for each in registry.history()):
            shutil.rmtree(folder, ignore_errors=True)
        raise
    return summary
