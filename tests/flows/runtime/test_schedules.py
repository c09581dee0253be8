import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from msmodels.errors import InputError
from msmodels.flows.cli import main
from msmodels.flows.runtime.serve_settings import ServeSettings, duration

EXAMPLES = Path(__file__).parents[3] / "examples"


def read(tmp_path, text):
    (tmp_path / "schedules.toml").write_text(text)
    return ServeSettings(schedules=tmp_path / "schedules.toml").read_schedules()


def test_the_example_scores_with_the_model_that_it_retrains():
    nightly, inbox = ServeSettings(schedules=EXAMPLES / "schedules.toml").read_schedules()
    assert nightly.settings.out == inbox.settings.model == EXAMPLES / "parts/model"
    assert nightly.settings.promotion.tolerance == 0.01


@pytest.mark.parametrize("text", ["90m", "90 min", "90 Minutes", "5400s"])
def test_an_interval_may_be_spelled_out(text):
    assert duration(text) == timedelta(hours=1.5)


@pytest.mark.parametrize("text", ["90", "0s", "5ms", "1 month", "1.5h"])
def test_an_interval_is_never_guessed(text):
    with pytest.raises(ValueError, match="like '30s'"):
        duration(text)


def test_a_flow_may_be_named_as_the_ui_names_it(tmp_path):
    (schedule,) = read(tmp_path, "[a]\nFlow = 'Train-Classifier'\nEvery = '1d'\ndata = 'in'\nout = 'run'")
    assert schedule.settings.command == "train classifier"


def test_the_mistakes_of_every_schedule_are_listed(tmp_path):
    text = (
        "port = 1\n[a]\nflow = 'score'\n[b]\nflow = 'score'\nevery = '1h'\nmodel = 'm'\nout = 'o'\ninbx = 'i'"
    )
    with pytest.raises(InputError) as error:
        read(tmp_path, text)
    assert [problem.split(".")[0] for problem in error.value.problems[1:]] == [
        "[port] This setting belongs under a heading that names its schedule, such as [nightly]",
        "[a] Give either every, such as '15m', or cron, such as '0 2 * * *'",
        "[b] There is no setting inbx",
        "[b] inbox is required",
    ]


def test_an_empty_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no schedule"):
        read(tmp_path, "")


def test_a_wrong_cron_line_is_refused_before_a_server_starts(tmp_path, capsys):
    (tmp_path / "a.toml").write_text("[a]\nflow = 'demo'\ncron = 'nightly'")
    assert main(["serve", str(tmp_path / "a.toml")]) == 1
    assert "[a] cron cannot be 'nightly'" in capsys.readouterr().err


def test_a_run_with_nothing_to_do_imports_nothing_slow(tmp_path):
    (tmp_path / "model.msm").touch()
    code = """if True:
        import sys
        from msmodels.flows.cli import main
        assert main(["score", ".", ".", "--out", "scores"]) == 0
        assert not {"prefect", "pandas"} & set(sys.modules)
        import msmodels.flows.retrain, msmodels.flows.score
        assert not {"great_expectations", "numba", "sklearn"} & set(sys.modules)
    """
    assert b"no new images" in subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
