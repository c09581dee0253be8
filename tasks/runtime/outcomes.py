"""What finished calls returned, by cache key. A record counts only while all of its files are intact."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from prefect.results import ResultRecord, ResultRecordMetadata
from prefect.serializers import JSONSerializer
from prefect.settings import get_current_settings

from msmodels.atomic import replacing
from msmodels.data_contracts.contract import Contract, Verdict, add_verdicts, collecting_verdicts
from msmodels.home import home, private_folder
from msmodels.model_file.records import flatten, record
from msmodels.tasks.runtime.fingerprint import fingerprint, library_versions, own_source_digest
from msmodels.tasks.runtime.store import Ref, mark_used, put_value, unless_present

if TYPE_CHECKING:
    import pandas as pd

Value = TypeVar("Value")


@record("task.outcome")
@dataclass(frozen=True)
class Outcome:
    """What a call returned. Its verdicts are cached with it, so a rerun reports them without rechecking."""

    key: str
    value: Any
    verdicts: list[Verdict]


def results_folder() -> Path:
    return home() / "results"


def reusable_outcome(key: str) -> Ref | None:
    """The stored `Outcome` of the call with this key, unless it has to be computed again."""
    if get_current_settings().tasks.refresh_cache:
        return None
    path = results_folder() / key
    try:
        mark_used(path)
        stored = Ref(ResultRecord.deserialize(path.read_bytes()).result)
        if not stored.is_intact():
            return None
        outcome = stored.value()
    except Exception:  # However the record is damaged, the answer is to compute it again.
        return None
    is_intact = outcome.key == key and all(ref.is_intact() for ref in set(_refs(flatten(outcome.value, []))))
    return stored if is_intact else None


def remembered(
    identity: object, compute: Callable[[], Value], is_lasting: Callable[[Value], bool] = lambda _: True
) -> Value:
    """Cache one part of a task that is not cached as a whole.

    ``compute`` must depend on nothing but ``identity`` and the code of msmodels. Its result is kept only if
    ``is_lasting`` says so.
    """
    key = fingerprint([own_source_digest(), library_versions(), identity])
    if stored := reusable_outcome(key):
        outcome = stored.value()
    else:
        with collecting_verdicts() as verdicts:
            outcome = Outcome(key, compute(), verdicts)
        if is_lasting(outcome.value):
            _keep(outcome)
    add_verdicts(outcome.verdicts)
    return outcome.value


def checked_once(contract: Contract, table: pd.DataFrame) -> pd.DataFrame:
    """`Contract.check` for a task that is not cached, so that a rerun need not import Great Expectations."""

    def check() -> None:
        contract.check(table)

    columns = table.filter(contract.schema.names)
    remembered([contract.name, list(map(str, columns.dtypes)), columns.to_csv(index=False)], check)
    return table


def _keep(outcome: Outcome) -> None:
    """The record has the form in which Prefect writes a task's."""
    metadata = ResultRecordMetadata(serializer=JSONSerializer())
    path = private_folder(results_folder()) / outcome.key
    with unless_present(path.exists), replacing(path) as partial:
        partial.write_bytes(ResultRecord(metadata=metadata, result=put_value(outcome).name).serialize())


def _refs(node: Any) -> Iterator[Ref]:
    match node:
        case {"record": "store.ref", "fields": {"name": name}}:
            yield Ref(name)
        case dict():
            yield from _refs(list(node.values()))
        case list():
            for item in node:
                yield from _refs(item)
