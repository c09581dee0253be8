"""The run folder: a model, its metrics, its report and a manifest of the run."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from msmodels.atomic import writing
from msmodels.data_contracts.metrics import METRICS
from msmodels.evaluation.drift import TRAITS, appearance
from msmodels.model_file.archive import FORMAT_VERSION, MODEL_FILE
from msmodels.model_file.records import record
from msmodels.tasks.outputs.output_folder import APPEARANCE_FILE, OutputFolder
from msmodels.tasks.reports.artifacts import publish_findings
from msmodels.tasks.reports.page import Page, Section, Table, cell
from msmodels.tasks.runtime.fingerprint import library_versions
from msmodels.tasks.runtime.outcomes import checked_once
from msmodels.tasks.runtime.store import Ref
from msmodels.tasks.runtime.task_log import TaskLog, current_task_log
from msmodels.threads import thread_imap

if TYPE_CHECKING:
    from msmodels.tasks.ingest import Ingested

DRIFT_SAMPLE = 500
"""The drift check compares at most so many new images with at most so many training images."""


@dataclass(frozen=True)
class Findings:
    """What a report task has to publish. Each of ``tables`` becomes ``NAME.parquet``."""

    page: Page
    metrics: pd.DataFrame
    tables: Mapping[str, pd.DataFrame | Ref] = field(default_factory=dict)
    model: Ref | None = None


@record("run-summary")
@dataclass(frozen=True)
class RunSummary:
    """What a flow returns."""

    folder: str
    summary: str
    headline: dict[str, float | int | str]

    def __str__(self) -> str:
        figures = [f"  {name}: {cell(value)}" for name, value in self.headline.items()]
        return "\n".join([self.summary, *figures, f"Report: {Path(self.folder, 'report.html')}"])


def metrics_table(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Rows with ``method``, ``metric`` and ``value``, and any other column of `METRICS`, in long form."""
    defaults = {"split": "test", "class": None, "n_train": None, "repeat": 0, "within_image": False}
    table = pd.DataFrame([defaults | dict(row) for row in rows], columns=METRICS.schema.names)
    texts = dict.fromkeys(("method", "metric", "split", "class"), "str")
    return table.astype(texts | {"value": float, "n_train": "Int64", "repeat": int, "within_image": bool})


def write_run(
    findings: Findings, out: OutputFolder, settings: dict[str, Any], inputs: Sequence[Ingested]
) -> RunSummary:
    """Write every file of a run, or, if any cannot be written, leave the folder as it was."""
    task_log = current_task_log()
    # A data set may be too small to hold anything out, and then there is nothing to measure.
    metrics = checked_once(METRICS, findings.metrics) if len(findings.metrics) else findings.metrics
    tables = {**findings.tables, "metrics": metrics}
    if inputs:
        tables["images"] = pd.concat([source.public_table() for source in inputs], ignore_index=True)
    sections = [
        *findings.page.sections,
        *(source.section() for source in inputs),
        _run_section(task_log, settings),
    ]
    html = replace(findings.page, sections=sections).html()
    manifest = {
        "format": FORMAT_VERSION,
        "command": out.command,
        "settings": settings,
        "inputs": {source.role: source.digests() for source in inputs},
        "versions": library_versions(),
        "stages": _task_rows(task_log),
    }

    files: dict[str, Ref | pd.DataFrame | str] = {MODEL_FILE: findings.model} if findings.model else {}
    files |= {f"{name}.parquet": table for name, table in tables.items()}
    if inputs and findings.model:
        files[APPEARANCE_FILE] = _appearance_table(inputs[0])
    files |= {"manifest.json": json.dumps(manifest, indent=2, ensure_ascii=False), "report.html": html}
    with out.staging() as staged:
        for name, content in files.items():
            with writing(out.path / name):
                _write(content, staged / name)
        out.replace_run(list(files), never_missing=MODEL_FILE)
    publish_findings(findings.page, metrics, out.path)
    return RunSummary(str(out.path), findings.page.summary, dict(findings.page.headline))


def _write(content: Ref | pd.DataFrame | str, path: Path) -> None:
    if isinstance(content, Ref):
        shutil.copyfile(content.path, path)
    elif isinstance(content, str):
        path.write_text(content, encoding="utf-8", errors="backslashreplace")
    else:
        path.write_bytes(content.to_parquet(index=False))  # Arrow takes only paths that are UTF-8.


def _appearance_table(training: Ingested) -> pd.DataFrame:
    """The `TRAITS` of the first training images. They are in order of digest, so that is a random sample."""
    images = training.images
    traits = np.array(list(thread_imap(appearance, images.images[:DRIFT_SAMPLE])))
    return (
        images.table[["name", "group"]].head(DRIFT_SAMPLE).assign(**dict(zip(TRAITS, traits.T, strict=True)))
    )


def _task_rows(task_log: TaskLog) -> list[dict[str, Any]]:
    return [
        {"name": entry.name, "seconds": round(entry.seconds, 3), "cached": entry.cached}
        for entry in task_log.tasks.values()
    ]


def contracts_table(task_log: TaskLog) -> pd.DataFrame:
    """One row for each contract that each task met."""
    verdicts = pd.DataFrame(
        [
            (entry.name, verdict.contract, verdict.rows, "; ".join(verdict.expectations))
            for entry in task_log.tasks.values()
            for verdict in entry.verdicts
        ],
        columns=["task", "contract", "rows", "what held"],
    )
    return verdicts.groupby(["task", "contract", "what held"], sort=False, as_index=False).sum()


def _run_section(task_log: TaskLog, settings: dict[str, Any]) -> Section:
    flat = pd.json_normalize(settings).astype(object).iloc[0].map(partial(json.dumps, ensure_ascii=False))
    return Section(
        "How this run went",
        [
            Table(pd.DataFrame(_task_rows(task_log)), "Tasks."),
            Table(contracts_table(task_log), "Contracts between tasks. A run stops at the first that fails."),
            Table(flat.rename_axis("setting").reset_index(name="value"), "Settings."),
        ],
        folded=True,
    )
