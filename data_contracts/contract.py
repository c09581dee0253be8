"""A contract: an Arrow schema and a Great Expectations suite for one table."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from msmodels.errors import InputError
from msmodels.model_file.records import record

if TYPE_CHECKING:
    import pandas as pd

NAMED_ROWS = 10

# Great Expectations keeps its current context in a global, and threads that share one get wrong results.
_ONE_AT_A_TIME = threading.Lock()


class ContractError(InputError):
    """A table broke its contract."""


@record("contract.verdict")
@dataclass(frozen=True)
class Verdict:
    """A contract that held: on how many rows, and what was expected of them."""

    contract: str
    rows: int
    expectations: tuple[str, ...]


_verdicts: ContextVar[list[Verdict]] = ContextVar("verdicts")


@contextmanager
def collecting_verdicts() -> Iterator[list[Verdict]]:
    token = _verdicts.set([])
    try:
        yield _verdicts.get()
    finally:
        _verdicts.reset(token)


def add_verdicts(verdicts: Sequence[Verdict]) -> None:
    """Add to those that are being collected, if any are."""
    _verdicts.get([]).extend(verdicts)


@dataclass(frozen=True)
class Contract:
    """What must hold for a table.

    Beyond its own expectations, a table has rows and the schema's columns and types, no nulls or NaN unless
    a field is nullable, and no infinity: Great Expectations lets each of these through a range check.

    Parameters
    ----------
    key
        The columns that name a row in a message. By default, the first.
    expectations
        Gets the module ``great_expectations.expectations``, which takes seconds to import, and returns
        the table's own expectations. Each has a ``description`` that completes "expected that ...".
    """

    name: str
    schema: pa.Schema
    key: tuple[str, ...] = ()
    expectations: Callable[[Any], Sequence[Any]] = lambda _: ()

    def check(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return ``table`` if it meets the contract, and else raise an error that lists every breach."""
        self._check_schema(table)
        with _ONE_AT_A_TIME:
            results = self._validate(table[self.schema.names].reset_index(drop=True))
        own = [(result.expectation_config.description, self._breach(result, table)) for result in results]
        found = [*self._basic_checks(table), *own]
        if broken := [f"{self.name}: expected that {expected}, {how}." for expected, how in found if how]:
            raise ContractError(*broken)
        add_verdicts([Verdict(self.name, len(table), tuple(sorted(expected for expected, _ in found)))])
        return table

    def _check_schema(self, table: pd.DataFrame) -> None:
        for column in self.schema:
            if column.name not in table:
                raise ContractError(f"{self.name}: the column {column.name} is missing.")
            try:
                pa.array(table[column.name], type=column.type, from_pandas=True)
            except (pa.ArrowException, TypeError) as error:
                raise ContractError(
                    f"{self.name}: {column.name} is not of type {column.type} ({error})."
                ) from None

    def _basic_checks(self, table: pd.DataFrame) -> Iterator[tuple[str, str | None]]:
        """What every table must meet, each with how it fails. These would take most of a suite's time."""
        yield "the table has rows", None if len(table) else "but found 0"
        for column in self.schema:
            values = table[column.name]
            if not column.nullable:
                yield f"{column.name} is never missing", self._where(table, values.isna())
            if pa.types.is_floating(column.type):
                infinite = np.isinf(values.to_numpy(float, na_value=np.nan))
                yield f"{column.name} is finite", self._where(table, infinite)

    def _validate(self, table: pd.DataFrame) -> list[Any]:
        import great_expectations as gx
        from great_expectations.data_context.types.base import (
            DataContextConfig,
            InMemoryStoreBackendDefaults,
            ProgressBarsConfig,
        )

        config = DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(),
            progress_bars=ProgressBarsConfig(globally=False),
        )
        if not (expectations := list(self.expectations(gx.expectations))):
            return []
        context = gx.get_context(config, mode="ephemeral")
        asset = context.data_sources.add_pandas("task").add_dataframe_asset("table")
        batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": table})
        suite = gx.ExpectationSuite(self.name, expectations=expectations)
        form = {"result_format": "SUMMARY", "partial_unexpected_count": NAMED_ROWS}
        return list(batch.validate(suite, result_format=form).results)

    def _breach(self, result: Any, table: pd.DataFrame) -> str | None:
        found = result.result
        if result.success:
            return None
        if positions := found.get("partial_unexpected_index_list"):
            return self._naming(table, positions, found["unexpected_count"])
        if "observed_value" in found:
            return f"but found {found['observed_value']}"
        return f"which could not be checked: {result.exception_info}"

    def _where(self, table: pd.DataFrame, failing: Any) -> str | None:
        positions = np.flatnonzero(failing).tolist()
        return self._naming(table, positions[:NAMED_ROWS], len(positions)) if positions else None

    def _naming(self, table: pd.DataFrame, positions: list[int], count: int) -> str:
        """The rows at these positions are the first of ``count`` that fail."""
        rows = table.iloc[positions][list(self.key) or self.schema.names[:1]].itertuples(index=False)
        names, more = ", ".join(" ".join(map(str, row)) for row in rows), count - len(positions)
        return f"which fails for {names}{f' and {more} more' if more else ''}"


def schema(nullable: Collection[str] = (), **columns: str) -> pa.Schema:
    """Columns with Arrow's names for their types. Only those in ``nullable`` may hold nulls or NaN."""
    return pa.schema([pa.field(name, kind, name in nullable) for name, kind in columns.items()])


def between(expect: Any, column: str, low: float | None, high: float | None, description: str) -> Any:
    """The expectation that a column lies in a closed range, where None is no bound."""
    return expect.ExpectColumnValuesToBeBetween(
        column=column, min_value=low, max_value=high, description=description
    )
