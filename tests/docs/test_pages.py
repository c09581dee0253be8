"""The manual is true of the code: its links lead somewhere, and its commands are ones that exist."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from msmodels.flows.cli import COMMANDS, parse
from msmodels.flows.cli.arguments import build_settings, read_toml

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "benchmarks/README.md",
    *sorted(ROOT.glob("docs/*.md")),
]
COMMAND_LINES = [
    pytest.param(line, id=f"{page.stem}-{number}")
    for page in PAGES
    for block in re.findall(r"```(?:sh|shell|bash|console)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    for number, line in enumerate(
        re.findall(r"^(?:uv run |\$ )?msmodels (.*)", block.replace("\\\n", " "), re.M)
    )
]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_settings_page_is_current():
    script = runpy.run_path(str(ROOT / "docs/write_settings.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "Run python docs/write_settings.py."


def test_the_readmes_comparison_is_current():
    script = runpy.run_path(str(ROOT / "docs/write_comparison.py"))
    assert script["README"].read_text("utf-8") == script["readme"](), "Run python docs/write_comparison.py."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


@pytest.mark.parametrize("line", COMMAND_LINES)
def test_a_command_has_valid_settings(line):
    words = shlex.split(line, comments=True)
    flags = parse(words)
    model, config = COMMANDS[flags.pop("_command")].settings_model(), flags.pop("config")
    assert isinstance(build_settings(model, flags, read_toml(ROOT / config) if config else {}), model)
