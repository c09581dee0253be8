"""What a run shows in the Prefect UI: its progress, findings, metrics, contracts and problems."""

import json
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from itertools import islice
from pathlib import Path
from typing import cast
from uuid import UUID

import httpx
import pandas as pd
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.runtime import flow_run

from msmodels.progress import following_progress
from msmodels.reading.finding.formats import printable
from msmodels.tasks.reports.page import Gallery, Page, Plot, Thumbnail, cell
from msmodels.tasks.reports.terms import METHODS, metric_title
from msmodels.tasks.runtime.run_progress import RunProgress

KEY_PICTURES = 3
MAX_ROWS = 200
SECONDS_BETWEEN_UPDATES = 2.0


@contextmanager
def progress_artifact(progress: RunProgress) -> Iterator[None]:
    """One bar for the whole run, which reaches 100% only if the block ends without an error."""
    bar = cast(UUID, create_progress_artifact(0.0, _key("progress"), "Starting"))
    ended = threading.Event()

    def state() -> tuple[int, str]:
        return min(int(100 * progress.fraction), 99), ", ".join(
            filter(None, [progress.activity, inner.count])
        )

    def show(percent: int, description: str) -> None:
        with suppress(httpx.HTTPError):  # A run's result does not depend on its bar.
            update_progress_artifact(bar, percent, description)

    def follow() -> None:
        shown = None
        while not ended.wait(SECONDS_BETWEEN_UPDATES):
            if shown != (shown := state()):
                show(shown[0], f"Running: {shown[1]}")

    with following_progress() as inner:
        following = threading.Thread(target=copy_context().run, args=(follow,), daemon=True)
        following.start()
        finished = False
        try:
            yield
            finished = True
        finally:
            ended.set()
            following.join()
            percent, activity = state()
            show(*((100, "Finished") if finished else (percent, f"Stopped at: {activity}")))


def publish_findings(page: Page, metrics: pd.DataFrame, folder: Path) -> None:
    """The top of the report with its first pictures, and the metrics averaged over their repeats."""
    if not flow_run.id:
        return
    create_markdown_artifact("\n\n".join(_paragraphs(page, folder)), _key("report"), as_text(page.title))
    overall = metrics[metrics["class"].isna()]
    keys = ["method", "metric", "split", "n_train"]
    means = overall.groupby(keys, sort=False, dropna=False)["value"].mean().round(4).reset_index()
    means = means.assign(metric=means["metric"].map(metric_title), meaning=means["method"].map(METHODS))
    columns = ["metric", "value", "method", "meaning", "split", "n_train"]
    publish_table("metrics", means[columns].dropna(axis=1, how="all"), "Metrics")


def publish_pictures(subject: str, pictures: Iterable[Thumbnail], description: str) -> None:
    if paragraphs := [f"![]({picture.uri()})\n\n{as_text(picture.caption)}" for picture in pictures]:
        create_markdown_artifact("\n\n".join(paragraphs), _key(subject), description)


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
    yield from (f"**{question}.** {as_text(answer)}" for question, answer in page.answers())
    blocks = [block for section in page.sections for block in section.blocks]
    yield from islice(_pictures(blocks), KEY_PICTURES)
    yield as_text(f"The full report is {folder / 'report.html'}")


def _pictures(blocks: Iterable[object]) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, Plot):
            yield f"![]({block.uri})\n\n{as_text(block.caption)}"
        elif isinstance(block, Gallery) and block.rows and (row := block.rows[0]):
            caption = "From the left: " * (len(row) > 1) + "; ".join(each.caption for each in row)
            yield f"![]({block.first_row_uri()})\n\n{as_text(caption)}"


def _key(subject: str) -> str:
    """The UI lists the artifacts of one key as a history, across runs."""
    return re.sub("[^a-z0-9]+", "-", f"{flow_run.flow_name} {subject}".lower())
