import argparse
from pathlib import Path
from typing import ClassVar, Literal

import pytest
from pydantic import Field

from msmodels.errors import InputError
from msmodels.flows.cli.arguments import add_flags, build_settings, read_toml
from msmodels.flows.settings import AbsolutePath
from msmodels.settings import Options


class Method(Options):
    rule: Literal["a", "b"] = "a"
    n_folds: int = Field(5, ge=2)
    shift: Literal["auto"] | tuple[int, ...] = "auto"
    quick: bool = False


class Settings(Options):
    positional: ClassVar = ("data",)

    data: AbsolutePath
    test: tuple[AbsolutePath, AbsolutePath] | None = None
    method: Method = Method()


def parse(words, table=None, folder=Path()):
    parser = argparse.ArgumentParser()
    add_flags(parser, Settings)
    flags = vars(parser.parse_args(words.split()))
    del flags["config"]
    return build_settings(Settings, flags, table, folder)


def test_flags_reach_their_groups():
    settings = parse("in --rule b --n-folds 3 --shift -1 0 --quick --test x y")
    assert settings.method == Method(rule="b", n_folds=3, shift=(-1, 0), quick=True)
    assert (settings.data, *settings.test) == tuple(Path.cwd() / name for name in ("in", "x", "y"))
    assert parse("in --shift auto").method == Method()


def test_flags_override_a_file_whose_paths_start_beside_it(tmp_path):
    settings = parse(
        "--rule a --test x y", {"data": "in", "rule": "b", "method": {"N-Folds": 4, "shift": -1}}, tmp_path
    )
    assert settings.data == tmp_path / "in"
    assert settings.test[0] == Path.cwd() / "x"
    assert settings.method == Method(n_folds=4, shift=(-1,))


def test_a_choice_may_be_in_capitals_and_a_blank_is_no_path():
    assert parse("In --rule B --shift AUTO", {"test": ""}) == Settings(data="In", method=Method(rule="b"))
    with pytest.raises(InputError, match="DATA is required"):
        parse("", {"data": ""})


def test_every_mistake_is_named_at_once():
    with pytest.raises(InputError) as error:
        parse("--rule z --n-folds 1 --test x", {"shfit": 1})
    assert error.value.problems == (
        "There is no setting shfit. Did you mean shift?",
        "DATA is required.",
        "--test needs more values.",
        "--rule cannot be 'z': it should be 'a' or 'b'.",
        "--n-folds cannot be '1': it should be greater than or equal to 2.",
    )


def test_a_file_saved_by_notepad_reads_like_a_clean_one(tmp_path):
    (tmp_path / "a.toml").write_bytes('\ufeffdata = "é"\r\n\r\nquick = true\r\n'.encode())
    assert read_toml(tmp_path / "a.toml") == {"data": "é", "quick": True}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (rb'data = "C:\Users\me"', "single quotes"),
        ("rule = 'a'".encode("utf-16"), "UTF-8"),
        (b"rule = a", "line 1"),
        ("quick = true\nrule =\xa0'a'".encode(), r"line 2.*rule =\\xa0"),
    ],
)
def test_a_broken_file_says_why(tmp_path, content, message):
    (tmp_path / "a.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_toml(tmp_path / "a.toml")
