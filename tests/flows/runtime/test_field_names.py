import pytest

from msmodels.flows.model_settings import EvaluateSettings
from msmodels.flows.runtime.field_names import with_field_names, with_field_of_path
from msmodels.flows.segmenter_settings import SegmenterSettings


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Choose another --out.", "Choose another “Out”."),
        ("So it needs MASKS.", "So it needs “Masks”."),
        ("Pass --pages depth or --pages channels.", "Set “Pages” (under Reading) to depth or channels."),
        ("If so, pass --instances, or not.", "If so, turn on “Instances” (under Reading), or not."),
        ("Pass --pixel-size, or not.", "Set “Pixel Size” (under Reading), or not."),
    ],
)
def test_flags_become_fields(message, shown):
    assert with_field_names(message, EvaluateSettings) == shown


@pytest.mark.parametrize(
    "message", ["/a/MASKS and b--out are TIFF.", "Run `msmodels train --out x`.", "Train with --trees."]
)
def test_paths_commands_and_the_flags_of_other_forms_stay(message):
    assert with_field_names(message, EvaluateSettings) == message


@pytest.mark.parametrize(
    ("problem", "field"),
    [
        ("/d/a does not exist.", "“Images”: "),
        ("/d/a/masks/1.png is not the size of /d/a/1.png.", "“Masks”: "),
        ("/d/ab is empty.", "“Test”: "),
        ("/d/other is empty.", ""),
        ("/d/out is a file, so “Out” cannot be that.", ""),
    ],
)
def test_a_problem_begins_with_the_field_of_its_path(problem, field):
    settings = SegmenterSettings(images="/d/a", masks="/d/a/masks", test=("/d/ab", "/d/b"), out="/d/out")
    assert with_field_of_path(problem, settings) == field + problem
