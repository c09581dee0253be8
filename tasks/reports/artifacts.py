"""What a run shows in the Prefect UI: its progress, findings, metrics, contracts and problems."""

import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast
from uuid import UUID

import pandas as pd
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.runtime import flow_run

from msmodels.reading.formats import printable
from msmodels.tasks.reports.page import Page, Plot, cell

KEY_PLOTS = 3
MAX_ROWS = 200
SECONDS_BETWEEN_UPDATES = 2.0


@contextmanager
def progress_artifact() -> Iterator[Callable[[str, int, int], None]]:
    """One bar for the run, which follows the running task. Yields the function that moves it."""
    bar = cast(UUID, create_progress_artifact(0.0, _key("progress"), "Starting"))
    updated = time.monotonic()

    def show(task: str, done: int, total: int) -> None:
        nonlocal updated
        if time.monotonic() - updated >= SECONDS_BETWEEN_UPDATES:
            update_progress_artifact(bar, 100 * done / max(total, 1), f"{task}: {done} of {total} done")
            updated = time.monotonic()

    yield show
    update_progress_artifact(bar, 100.0, "Finished")


def publish_findings(page: Page, metrics: pd.DataFrame, folder: Path) -> None:
    """The top of the report with its first plots, and the metrics averaged over their repeats."""
    if not flow_run.id:
        return
    create_markdown_artifact("\n\n".join(_paragraphs(page, folder)), _key("report"), as_text(page.title))
    overall = metrics[metrics["class"].isna()]
    means = overall.groupby(["method", "metric", "split", "n_train"], sort=False, dropna=False)[
        "value"
    ].mean()
    publish_table("metrics", means.round(4).reset_index().dropna(axis=1, how="all"), "Metrics")


def publish_table(subject: str, table: pd.DataFrame, description: str) -> None:
    if len(table):
        rows = json.loads(table.head(MAX_ROWS).to_json(orient="records", date_format="iso"))
        more = f" (the first {MAX_ROWS} of {len(table):,} rows)" if len(table) > MAX_ROWS else ""
        create_table_artifact(rows, _key(subject), description + more)


def publish_sentences(subject: str, sentences: list[str], description: str) -> None:
    create_markdown_artifact("\n\n".join(map(as_text, sentences[:MAX_ROWS])), _key(subject), description)


def as_text(text: str) -> str:
    """Markdown that shows ``text`` as it is. Any ASCII punctuation may be escaped, so all of it is."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", " ".join(printable(text).split()))


def _paragraphs(page: Page, folder: Path) -> Iterator[str]:
    yield as_text(page.summary)
    yield "\n".join(f"- {as_text(name)}: **{as_text(cell(value))}**" for name, value in page.headline.items())
    plots = [block for section in page.sections for block in section.blocks if isinstance(block, Plot)]
    for plot in plots[:KEY_PLOTS]:
        yield f"![]({plot.uri})"
        yield as_text(plot.caption)
    yield as_text(f"The full report is {folder / 'report.html'}")


def _key(subject: str) -> str:
    """The UI lists the artifacts of one key as a history, across runs."""
    return re.sub("[^a-z0-9]+", "-", f"{flow_run.flow_name} {subject}".lower())
