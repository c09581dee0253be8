import os

import pytest
from hypothesis import HealthCheck, settings

import msmodels.tasks  # noqa: F401  (turns telemetry off before anything imports Prefect)

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def cache_home(tmp_path_factory, monkeypatch):
    """Each test starts with an empty cache, and leaves the user's own alone."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("MSMODELS_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def prefect_api():
    """One server for the whole test run. MSMODELS_TEST_API_URL names a running one, to save its start-up."""
    from prefect.settings import PREFECT_API_URL, temporary_settings
    from prefect.testing.utilities import prefect_test_harness

    url = os.environ.get("MSMODELS_TEST_API_URL")
    with (
        temporary_settings({PREFECT_API_URL: url})
        if url
        else prefect_test_harness(server_startup_timeout=180)
    ):
        yield PREFECT_API_URL.value()
