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


def test_the_tabs_of_a_union_have_names():
    tabs = PredictSettings.model_json_schema()["properties"]["shift"]["anyOf"]
    assert [tab["title"] for tab in tabs] == ["Auto", "Numbers", "Default"]


def test_cleared_boxes_are_unset_and_paths_hold_in_any_folder():
    typed = {"data": "in\n", "out": "run", "test": "", "method": {"positive": ""}}
    assert ClassifierSettings(**typed) == ClassifierSettings(data=Path.cwd() / "in", out=Path.cwd() / "run")


def test_an_unknown_key_does_not_vanish():
    with pytest.raises(ValidationError, match="rul"):
        ClassifierSettings(data="in", out="run", method={"rul": "a"})
