"""The public docstrings follow NumPy's convention, and the reference is written from them."""

import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

reference = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "docs/write_reference.py")))
DOCUMENTED = {each.__name__: each for each in reference.PUBLIC} | {
    f"{each.__name__}.{name}": member
    for each in reference.PUBLIC
    for name, member in reference.members(each).items()
}


def test_the_reference_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "Run python docs/write_reference.py."


def test_the_reference_has_own_inherited_and_wrapped_methods():
    assert {f"DissimilarityClassifier.{name}" for name in ("fit", "save", "transform", "paper")} < set(
        DOCUMENTED
    )


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_docstring_follows_numpy_s_convention(name):
    documented = DOCUMENTED[name]
    summary, *rest = inspect.cleandoc(documented.__doc__ or "").split("\n")
    assert summary.endswith("."), "It begins with a summary of one line."
    assert rest[:1] in ([], [""]), "A blank line follows the summary."
    listed = {
        each.kind.value: each.value
        for each in reference.sections(documented)
        if not isinstance(each.value, str)
    }
    assert all(item.annotation and item.description for items in listed.values() for item in items)

    # A class of results has attributes in place of parameters.
    if inspect.isfunction(documented) or hasattr(documented, "fit"):
        names = [item.name.lstrip("*") for item in listed.get("parameters", ())]
        assert names == [each.name for each in reference.parameters(documented)]
    if inspect.isfunction(documented):
        assert ("returns" in listed) == (
            inspect.signature(documented).return_annotation not in (None, "None")
        )
