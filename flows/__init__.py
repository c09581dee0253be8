"""What users run: the flows, their settings and the command line."""

import atexit
import gc
import os

# Imported first for its effect: it turns telemetry off before any flow imports Prefect.
import msmodels.tasks  # noqa: F401

RARE_COLLECTION = 100_000


def collect_garbage_rarely() -> None:
    """For a process that serves one run. Scanning the million objects of our imports would take seconds."""
    gc.set_threshold(RARE_COLLECTION)
    atexit.register(gc.freeze)


if "PREFECT__FLOW_RUN_ID" in os.environ:  # Prefect has started this process for a deployment's run.
    collect_garbage_rarely()
