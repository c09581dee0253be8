"""The tables of the performance page."""

import inspect
import pkgutil
import re
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from joblib.externals.loky import get_reusable_executor

from benchmarks.harness import TABLES, Benchmark


def all_tables() -> dict[str, Benchmark]:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if not module.name.startswith("_"):
            import_module(f"benchmarks.{module.name}")
    return TABLES


def measured_table(name: str, data: Path) -> str:
    """Run one benchmark, and give its title, method and rows as Markdown."""
    benchmark = all_tables()[name]
    title, _, method = (inspect.getdoc(benchmark) or name).partition("\n\n")
    rows = _markdown(list(benchmark(data)))
    get_reusable_executor().shutdown()  # The peers' idle workers would hold this process for minutes.
    return "\n\n".join(filter(None, [f"### {title.rstrip('.')} (`{name}`)", method, rows]))


def replace_table(page: str, name: str, text: str) -> str:
    """The page with ``text`` between the table's markers, which go at the end if the page lacks them."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    block = f"{opening}\n{text}\n{closing}"
    page, found = re.subn(f"{opening}.*?{closing}", lambda _: block, page, flags=re.DOTALL)
    return page if found else f"{page}\n{block}\n"


def _markdown(rows: Sequence[Mapping[str, Any]]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([_cell(row.get(c, "")) for c in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: Any) -> str:
    return f"{value:.3f}" if isinstance(value, float) else str(value)
