"""The tasks of the flows, each a thin cached Prefect task over the library."""

import os

FLOW_VERSION = "msmodels"
"""Tells the runs of our flows from a user's own, which may have the same names."""

# Prefect and Great Expectations read these when they are imported. A user's own values win.
_ENVIRONMENT = {
    # Nothing leaves the machine unasked.
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    # With no server configured, Prefect starts a temporary one, which is slow on a new database...
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    # ...and stops with task runs unrecorded unless it writes them in large, frequent batches.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    # Prefect rounds this down, and at 0 its server keeps a core busy.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "200",
}

for _name, _value in _ENVIRONMENT.items():
    os.environ.setdefault(_name, _value)
