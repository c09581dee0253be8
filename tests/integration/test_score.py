import base64
import hashlib
import io
import os
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.integration.machines import model_bytes
from tests.toy_data import write_stripes

pytestmark = pytest.mark.integration


@pytest.fixture
def inbox(tmp_path):
    return write_stripes(tmp_path / "inbox", range(100, 104))


def history(folder):
    return pd.read_csv(folder / "history.csv", dtype={"model": str})


def test_each_image_is_scored_once_it_has_arrived_and_again_only_if_it_changes(command, undisturbed, inbox):
    model, out = undisturbed["classifier"], inbox / "scores"
    score = ("score", model, inbox, "--out", out, "--settle")
    assert "8 files are still arriving" in command(*score, 3600)
    assert not out.exists()

    # A copy that has stalled for longer than it was given to settle.
    whole = (inbox / "wide/100.png").read_bytes()
    (inbox / "wide/100.png").write_bytes(whole[:100])
    assert "Scored 7 of 8" in command(*score, 0, code=1)
    assert "no new images" in command(*score, 0)

    (inbox / "wide/100.png").write_bytes(whole)
    assert command(*score, 0) == f"Scored 1 of 1 new images: {out / 'history.csv'}\n"
    rows = history(out)
    assert rows["batch"].tolist() == [1] * 8 + [2]
    assert set(rows["model"]) == {hashlib.sha256(model_bytes(model)).hexdigest()[:12]}
    assert not rows["drift"].any()
    scored = rows[rows["status"] == "ok"]
    assert scored["label"].tolist() == [Path(path).parent.name for path in scored["path"]]
    assert len(scored) == (scored["confidence"] > 0.5).sum() == 8


def test_dark_images_raise_a_warning_of_drift(command, server, undisturbed, tmp_path):
    inbox = write_stripes(tmp_path / "dark", range(100, 104), gain=0.4)
    score = (inbox, "--settle", 0, "--out")
    assert "less brightness" in command("score", undisturbed["classifier"], *score, tmp_path / "drifted")
    assert history(tmp_path / "drifted")["drift"].all()
    (run,) = server.find("flow_runs", flow_runs={"name": {"any_": ["dark → drifted"]}})
    assert "less brightness" in server.artifacts(run)["score-drift"]["data"]

    alone = shutil.copy(undisturbed["classifier"] / "model.msm", tmp_path)
    assert "Drift is not checked" in command("score", alone, *score, tmp_path / "unknown")
    assert history(tmp_path / "unknown")["drift"].isna().all()


def test_an_automation_starts_a_deployment_on_drift(machine, server, undisturbed, tmp_path):
    deployment = server.create_deployment("own-flow", "after drift")
    example = Path(__file__).parents[2] / "examples/retrain_on_drift.py"
    machine.finish(machine.start("python", example, "own-flow/after drift"))
    assert not server.runs_of(deployment, "SCHEDULED")

    inbox = write_stripes(tmp_path / "dim", range(100, 104), gain=0.4)
    machine.run("score", undisturbed["classifier"], inbox, "--out", "scores", "--settle", 0)
    started = machine.wait_until(lambda: server.runs_of(deployment, "SCHEDULED"))
    assert started[0]["created_by"]["type"] == "AUTOMATION"


def test_a_segmenter_s_masks_are_shown(command, server, undisturbed, training, tmp_path):
    command(
        "score",
        undisturbed["segmenter"],
        training["segmenter"][2],
        "--out",
        tmp_path / "shown",
        "--settle",
        0,
    )
    (run,) = server.find("flow_runs", flow_runs={"name": {"any_": ["images → shown"]}})
    encoded = re.search(r"base64,([^)]*)", server.artifacts(run)["score-masks"]["data"])[1]
    red, _, blue = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))), int).transpose(2, 0, 1)
    disc = np.asarray(Image.open(training["segmenter"][3] / "0.png")) > 0
    assert (blue - red)[disc].mean() > 40 > 4 * (blue - red)[~disc].mean()


def test_a_killed_run_and_overlapping_runs_record_each_image_once(machine, undisturbed, inbox):
    score = ("msmodels", "score", undisturbed["classifier"], inbox, "--out", "scores", "--settle", 0)
    machine.tripwire.write_text("SIGKILL predict")
    machine.finish(machine.start(*score), code=-signal.SIGKILL)
    for run in [machine.start(*score) for _ in range(2)]:
        machine.finish(run)
    assert sorted(history(machine.folder / "scores")["path"]) == sorted(map(str, inbox.glob("*/*.png")))


def test_archiving_the_history_loses_no_batch_and_a_restored_inbox_is_not_new(command, undisturbed, inbox):
    out = inbox.with_name("scores")
    score = ("score", undisturbed["classifier"], inbox, "--out", out, "--settle", 0)
    for name in ("a\rb.png", "e\u0301.png", "\u00e9.png", os.fsdecode(b"\xff.png")):
        shutil.copy(inbox / "wide/100.png", inbox / name)
    assert "Scored 12 of 12" in command(*score)
    shutil.copytree(inbox.rename(inbox.with_name("backup")), inbox, copy_function=shutil.copy)
    assert "no new images" in command(*score)

    first = (out / "batches/000001/predictions.csv").read_bytes()
    (out / "history.csv").rename(out / "archived.csv")
    command(*score)
    assert history(out)["batch"].tolist() == [2] * 12
    assert (out / "batches/000001/predictions.csv").read_bytes() == first
