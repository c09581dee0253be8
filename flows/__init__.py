"""What users run: the flows, their settings and the command line."""

# Imported first for its effect: it turns telemetry off before any flow imports Prefect.
import msmodels.tasks  # noqa: F401
