import json
import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from msmodels.flows.classifier_settings import ClassifierSettings
from msmodels.flows.cli import COMMANDS
from msmodels.flows.model_settings import PredictSettings


@pytest.mark.parametrize("words", [words for words, command in COMMANDS.items() if command.flow])
def test_a_form_is_short_starts_with_the_paths_and_explains_each_field(words):
    model = COMMANDS[words].settings_model()
    schema = model.model_json_schema()
    assert len(schema["properties"]) <= 12
    assert tuple(schema["properties"])[: len(model.positional) + 1] == (*model.positional, "out")
    for group in (schema, *schema.get("$defs", {}).values()):
        assert all(field["description"] for field in group["properties"].values())
    # The UI shows the first as 'Property is type "None"', and a form has no flags.
    assert not re.search(r'"null"|--[a-z]', json.dumps(schema))


def test_the_tabs_of_a_union_have_names():
    tabs = PredictSettings.model_json_schema()["properties"]["shift"]["anyOf"]
    assert [tab["title"] for tab in tabs] == ["Default", "Auto", "Numbers"]
    assert PredictSettings(model="m", inputs=["a"], out="o", shift={}).shift is None


@pytest.mark.parametrize("typed", ['"{}"', "'{}' ", " {}", "{}/ \n", "“{}”"])
def test_a_pasted_path_loses_its_quotes_and_spaces(typed, tmp_path):
    settings = ClassifierSettings(data=typed.format(tmp_path), out=typed.format(tmp_path / "a b"), test=" ")
    assert (settings.data, settings.out, settings.test) == (tmp_path, tmp_path / "a b", None)


def test_a_name_that_really_ends_in_a_space_is_kept(tmp_path):
    (tmp_path / "a ").mkdir()
    assert ClassifierSettings(data=f"{tmp_path}/a ", out="run").data == tmp_path / "a "


def test_cleared_boxes_are_unset_and_paths_hold_in_any_folder():
    typed = {"data": "in\n", "out": "run", "test": "", "method": {"positive": ""}}
    assert ClassifierSettings(**typed) == ClassifierSettings(data=Path.cwd() / "in", out=Path.cwd() / "run")


def test_an_unknown_key_does_not_vanish():
    with pytest.raises(ValidationError, match="rul"):
        ClassifierSettings(data="in", out="run", method={"rul": "a"})
