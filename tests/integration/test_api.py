"""``msmodels api`` as a process, with a client and a browser."""

import re
import signal
import socket

import httpx
import numpy as np
import pytest
from PIL import Image

from msmodels import DissimilarityClassifier
from tests.integration.machines import PATIENCE, Machine, tidy
from tests.toy_data import write_stripes

pytestmark = pytest.mark.integration


def test_it_prints_a_token_has_docs_that_work_offline_and_finishes_its_requests_when_stopped(tmp_path):
    from playwright.sync_api import expect, sync_playwright

    files = sorted(write_stripes(tmp_path, range(4)).glob("*/*.png"))
    images, labels = [np.asarray(Image.open(file)) for file in files], [file.parent.name for file in files]
    DissimilarityClassifier("pixels").fit(images, labels).save(tmp_path / "model.msm")
    with tidy(Machine(tmp_path)) as machine, sync_playwright() as playwright:
        api = machine.start("msmodels", "api", "model.msm", "--port", 0)
        machine.wait_until(lambda: api.poll() is not None or "Ctrl-C" in api.log.read_text())
        port, token = re.search(r"127.0.0.1:(\d+)\nToken: (\S+)", api.log.read_text()).groups()
        assert "Choose another with --port" in machine.run("api", "model.msm", "--port", port, code=1)

        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        page = playwright.chromium.launch(executable_path="/usr/bin/chromium", args=[rules]).new_page()
        page.goto(f"http://127.0.0.1:{port}/docs")
        page.get_by_role("button", name="Authorize").click()
        page.locator(".auth-container input").fill(token)
        page.locator(".auth-btn-wrapper .authorize").click()
        page.locator(".auth-btn-wrapper .btn-done").click()
        page.get_by_text("/predict").click()
        page.get_by_role("button", name="Try it out").click()
        page.locator("input[type=file]").set_input_files(files[-1])
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text('"wide"', timeout=1000 * PATIENCE)

        def stopping_halfway():
            yield (content := files[0].read_bytes())[:100]
            httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False)  # The upload has begun by then.
            api.send_signal(signal.SIGTERM)
            machine.wait_until(lambda: is_closed(int(port)))
            yield content[100:]

        with httpx.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as client:
            answer = client.post(f"http://127.0.0.1:{port}/predict", content=stopping_halfway(), timeout=60)
        assert answer.json()["label"] == "narrow"
        assert "Traceback" not in machine.finish(api)


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0
