"""Whether retraining has only made a model again, which then needs no new version."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from msmodels.parquet import read_parquet
from msmodels.tasks.ingest import Ingested
from msmodels.tasks.operations.model_registry import ModelRegistry
from msmodels.tasks.operations.version_history import Event


def known_version(
    registry: ModelRegistry, model: str, inputs: Sequence[Ingested], settings: dict[str, Any]
) -> tuple[Event, str] | None:
    """If the model with this digest is in use, or a rollback has withdrawn it: its event, and what to say."""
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
    return _content(images) == _content(today) and _agree(then, settings)


def _content(images: pd.DataFrame) -> set[tuple[str, ...]]:
    columns = images.filter(["role", "digest", "label", "mask_digest", "given_group"])
    return set(columns.fillna("").itertuples(index=False, name=None))


def _agree(then: Any, now: Any) -> bool:
    """Settings that only one release has do not count, nor those that cannot change a model."""
    if isinstance(then, dict) and isinstance(now, dict):
        names = (then.keys() & now.keys()) - {"data", "images", "masks", "test", "out", "dask", "settle"}
        return all(_agree(then[name], now[name]) for name in names)
    return bool(then == now)
