"""Write settings.md from the settings models. Run this script after changing one."""

import typing
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from msmodels.flows.cli import COMMANDS
from msmodels.flows.cli.arguments import all_fields, default_text, flag

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """\
# Settings

<!-- docs/write_settings.py writes this page. -->

Each setting is a flag, a key in the TOML file that `--config` names, and a field of the flow's form in the
Prefect UI. Flags override the file, and paths in a file start from its folder; see
[examples/flowers.toml](../examples/flowers.toml). A setting is described under the first command that has it.

| Environment variable | Meaning |
|---|---|
| `MSMODELS_HOME` | The cache. By default `msmodels` in the user's cache folder |
| `MSMODELS_CACHE_SIZE` | The most that the cache keeps, such as `50GB`. By default it follows recent runs |
| `MSMODELS_TOKEN` | The token that `api` asks of its clients. Without it, `api` makes one and prints it |
| `PREFECT_API_AUTH_STRING` | The password of a Prefect server of your own |
| `PREFECT_API_URL` | The Prefect server to report to. Without one, a command starts its own on loopback |

The exit status is 0 on success, 1 for bad input, 2 for bad usage and 130 after Ctrl-C.
"""


def page() -> str:
    described: set[str] = set()
    sections = [
        "\n".join(_section(words, command.summary, command.settings_model(), described))
        for words, command in COMMANDS.items()
    ]
    return "\n".join([INTRODUCTION, *sections])


def _section(words: str, summary: str, model: type[BaseModel], described: set[str]) -> Iterator[str]:
    rows = {flag(model, keys[-1]): _row(flag(model, keys[-1]), field) for keys, field in all_fields(model)}
    usage = " ".join(["msmodels", words, *(name.upper() for name in getattr(model, "positional", ()))])
    yield from (f"## `{usage}`", "", summary, "")
    if new := [row for row in rows.values() if row not in described]:
        yield from ("| Setting | Default | Meaning |", "|---|---|---|", *new, "")
    if known := [f"`{name}`" for name, row in rows.items() if row in described]:
        yield from (f"As above: {', '.join(known)}.", "")
    described.update(rows.values())


def _row(name: str, field: FieldInfo) -> str:
    kinds = (field.annotation, *typing.get_args(field.annotation))
    words = [
        word for kind in kinds if typing.get_origin(kind) is typing.Literal for word in typing.get_args(kind)
    ]
    choices = f" One of {', '.join(f'`{word}`' for word in words)}." if len(words) > 1 else ""
    default = "required" if field.is_required() else default_text(field)
    return f"| `{name}` | {default} | {' '.join((field.description or '').split())}{choices} |"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
