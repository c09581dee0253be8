"""Create a Prefect automation that starts a deployment whenever `msmodels score` warns of drift.

    python examples/retrain_on_drift.py retrain-classifier/nightly

It needs PREFECT_API_URL and, if the server has a password, PREFECT_API_AUTH_STRING.
"""

import sys

import msmodels.flows  # noqa: F401  (it turns Prefect's telemetry off)

# isort: split
from prefect import get_client
from prefect.automations import Automation, EventTrigger, RunDeployment

if __name__ == "__main__":
    with get_client(sync_client=True) as client:
        deployment = client.read_deployment_by_name(sys.argv[1])
    automation = Automation(
        name=f"Run {deployment.name} on drift",
        trigger=EventTrigger(expect={"msmodels.drift"}),
        actions=[RunDeployment(source="selected", deployment_id=deployment.id)],
    ).create()
    print(f"Created the automation {automation.id}")
