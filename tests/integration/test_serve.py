import os
import signal
from pathlib import Path

import httpx
import pytest

from msmodels.flows.cli import COMMANDS
from tests.integration.machines import NO_TELEMETRY, PATIENCE, Server, model_bytes
from tests.toy_data import write_stripes

pytestmark = pytest.mark.integration

SCHEDULES = """
[watch]
flow = "retrain classifier"
every = "10s"
data = "labelled"
out = "model"
settle = 0

[yearly]
flow = "score"
cron = "0 0 1 1 *"
model = "model"
inbox = "inbox"
out = "scores"
settle = 0
"""


def test_a_schedule_fires_and_is_idle_while_nothing_changes(machine, server):
    folder = machine.folder / "plant"
    write_stripes(folder / "labelled", range(8))
    write_stripes(folder / "inbox", [100])
    (folder / "schedules.toml").write_text(SCHEDULES)
    server.create_deployment("demo", "on-demand")  # The first release named all its deployments so.
    serving = machine.serve(folder / "schedules.toml")
    assert (
        server.deployment("demo", "on-demand")["entrypoint"]
        == server.deployment("demo", "demo-on-demand")["entrypoint"]
    )

    watch = server.deployment("retrain-classifier", "watch")
    machine.wait_until(lambda: len(server.finished(watch)) > 1)
    first, second, *_ = server.finished(watch)
    assert (first["name"], first["state_name"], second["state_name"]) == (
        "labelled → model",
        "Completed",
        "Idle",
    )
    assert "Version 1 is promoted" in server.artifacts(first)["retrain-classifier-report"]["data"]

    scoring = server.deployment("score", "yearly")
    server.trigger(scoring)
    server.finished(scoring)
    assert len((folder / "scores/history.csv").read_text().splitlines()) == 3

    serving.terminate()
    machine.finish(serving)
    machine.wait_until(lambda: not machine.survivors())
    assert server.deployment("retrain-classifier", "watch")["paused"]

    # This is what a power cut during a run leaves in the server's database.
    slot = f"{server.api}/v2/concurrency_limits/{watch['global_concurrency_limit']['id']}"
    httpx.patch(slot, json={"active_slots": 1}, trust_env=False).raise_for_status()
    before = len(server.runs_of(watch, "COMPLETED"))
    serving = machine.serve(folder / "schedules.toml")
    machine.wait_until(lambda: len(server.runs_of(watch, "COMPLETED")) > before)
    serving.terminate()
    machine.finish(serving)


@pytest.fixture
def page():
    """A page of Chromium that can reach loopback only, and lists every address that it asks for."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * PATIENCE / 3)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path="/usr/bin/chromium",
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        page = browser.new_page(viewport={"width": 1200, "height": 1400})
        page.set_default_timeout(1000 * PATIENCE / 3)
        page.requested = []
        page.on("request", lambda request: page.requested.append(request.url))
        yield page
        browser.close()


def test_a_form_starts_a_run_whose_artifacts_show_and_ctrl_c_ends_everything(machine, page, training):
    from playwright.sync_api import expect

    port = machine.free_port()
    serving = machine.serve(
        "--port", port, PREFECT_API_URL=None, PREFECT_HOME=str(machine.folder / "prefect")
    )
    password_file = machine.folder / "prefect/msmodels/password"
    own = Server(port, password_file.read_text())
    assert f"The Prefect UI is at {own.ui}" in serving.log.read_text()
    assert str(password_file) in serving.log.read_text()
    deployment, data = (
        own.deployment("train-classifier", "train-classifier-on-demand"),
        training["classifier"][2],
    )

    page.goto(f"{own.ui}/v2/deployments/deployment/{deployment['id']}/run")
    page.locator("input[type=password]").fill(own.password)
    page.keyboard.press("Enter")
    page.get_by_role("textbox", name="Run Name").fill("My first try")
    page.get_by_role("textbox", name="Data").fill(f'"{data}" ')
    page.get_by_role("textbox", name="Out").fill(f"{machine.folder / 'typed'}\n")
    for text in ("second thoughts", ""):
        page.get_by_role("textbox", name="Test").fill(text)
    page.get_by_role("tab", name="Choose").last.click()
    page.get_by_role("button", name="Select Rule").click()
    page.get_by_role("option", name="e", exact=True).click()
    page.screenshot(path=machine.folder / "form.png", full_page=True)

    def submit():
        """Prefect answers 503 while its database is busy, and its UI leaves trying again to the user."""
        with page.expect_response("**/create_flow_run") as submission:
            page.get_by_role("button", name="Submit").press("Enter")
        return submission.value.status != 503 and submission.value

    response = machine.wait_until(submit)
    assert response.ok, response.text()
    page.goto("about:blank")
    (run,) = own.finished(deployment)
    assert '"rule": "e"' in (machine.folder / "typed/manifest.json").read_text()

    page.goto(f"{own.ui}/v2/runs/flow-run/{run['id']}?tab=Artifacts")
    expect(page.get_by_text("My first try").first).to_be_visible()
    for subject in ("progress", "metrics", "contracts", "report"):
        expect(page.get_by_role("heading", name=f"train-classifier-{subject}")).to_be_visible()
    page.get_by_role("heading", name="train-classifier-report").click()
    expect(page.get_by_text("The full report is")).to_be_visible()
    page.wait_for_function("[...document.images].some(i => i.src.startsWith('data:') && i.naturalWidth > 99)")
    page.screenshot(path=machine.folder / "artifact.png", full_page=True)
    page.goto("about:blank")
    assert all(url.startswith((own.ui, "data:", "blob:")) for url in page.requested)

    mistaken = own.deployment("evaluate", "evaluate-on-demand")
    own.trigger(mistaken, settings={"model": "nowhere.msm", "data": str(data), "out": "scores"})
    (run,) = machine.wait_until(lambda: own.runs_of(mistaken, "FAILED", "CRASHED"))
    assert run["state"]["message"].startswith("“Model”: ")

    own.trigger(deployment, settings={"data": str(data), "out": str(machine.folder / "cut short")})
    machine.wait_until(lambda: own.runs_of(deployment, "RUNNING") or own.finished(deployment)[1:])
    os.killpg(serving.pid, signal.SIGINT)
    assert "InputError" not in machine.finish(serving)
    machine.wait_until(lambda: not machine.survivors())


@pytest.mark.parametrize("kind", ["classifier", "segmenter"])
def test_a_report_shows_its_pictures_and_asks_for_nothing_else(kind, page, undisturbed, tmp_path):
    address = (undisturbed[kind] / "report.html").as_uri()
    page.goto(address)
    page.evaluate("document.querySelectorAll('details').forEach(section => section.open = true)")
    widths = page.evaluate(
        "Promise.all([...document.images].map(i => i.decode().then(() => i.naturalWidth)))"
    )
    page.screenshot(path=tmp_path / "report.png", full_page=True)
    assert len(widths) > 2
    assert min(widths) > 0
    assert [url for url in page.requested if not url.startswith("data:")] == [address]

    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    # Plots have 160 pixels an inch and text of 10 points, which is 11 px high at half their size.
    scales = page.evaluate("[...document.querySelectorAll('.plot img')].map(i => i.width / i.naturalWidth)")
    assert min(scales) > 0.49
    pictures = page.evaluate("[...document.querySelectorAll('.row img')].map(i => i.width)")
    assert all(width > 150 for width in pictures)


def test_a_work_pool_runs_what_prefect_yaml_deploys(machine, server, training, undisturbed):
    pool = ("--pool", "msmodels", "--type", "process", "--install-policy", "never")
    machine.start("prefect", "worker", "start", *pool, PREFECT_WORKER_QUERY_SECONDS="1", **NO_TELEMETRY)
    machine.wait_until(lambda: server.find("work_pools"))
    deploy = ("--no-prompt", "deploy", "--all", "--prefect-file", Path(__file__).parents[2] / "prefect.yaml")
    machine.finish(machine.start("prefect", *deploy, **NO_TELEMETRY))
    deployed = server.find("deployments", deployments={"name": {"like_": "-pooled"}})
    assert len({each["name"] for each in deployed}) == len(deployed)
    assert {each["entrypoint"] for each in deployed} == {
        f"msmodels.flows.{each.flow.replace(':', '.')}" for each in COMMANDS.values() if each.flow
    }

    deployment, out = (
        server.deployment("train-classifier", "train-classifier-pooled"),
        machine.folder / "pooled",
    )
    server.trigger(deployment, settings={"data": str(training["classifier"][2]), "out": str(out)})
    server.finished(deployment)
    assert model_bytes(out) == model_bytes(undisturbed["classifier"])
