"""The command line. Nothing heavy is imported until the settings and the paths have been checked."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pkgutil import resolve_name
from typing import Any, cast

from msmodels.errors import InputError
from msmodels.flows import collect_garbage_rarely
from msmodels.flows.cli.arguments import add_flags, build_settings, read_toml


@dataclass(frozen=True)
class Command:
    """``settings``, ``action`` and ``flow`` are named as ``module:name`` within `msmodels.flows`.

    An action that needs no server may have a ``flow`` that does the same, for Dask and the Prefect UI.
    """

    summary: str
    settings: str
    action: str
    needs_server: bool = True
    flow: str | None = None

    @property
    def flow_name(self) -> str | None:
        return self.action if self.needs_server else self.flow

    def settings_model(self) -> Any:
        return resolve_name(f"msmodels.flows.{self.settings}")

    def load_flow(self) -> Any:
        return resolve_name(f"msmodels.flows.{self.flow_name}")


COMMANDS = {
    "demo": Command(
        "Run both pipelines on pictures that are already installed.",
        "demo_settings:DemoSettings",
        "demo:demo",
    ),
    "train classifier": Command(
        "Train and score an image classifier.",
        "classifier_settings:ClassifierSettings",
        "classifier:train_classifier",
    ),
    "train segmenter": Command(
        "Train and score a pixel segmenter.",
        "segmenter_settings:SegmenterSettings",
        "segmenter:train_segmenter",
    ),
    "predict": Command(
        "Classify or segment new images.",
        "model_settings:PredictSettings",
        "cli.predict:predict",
        needs_server=False,
        flow="predict_flow:predict",
    ),
    "evaluate": Command(
        "Score a model on labelled images.", "model_settings:EvaluateSettings", "evaluate:evaluate"
    ),
    "reproduce": Command(
        "Run one of the two papers' experiments.",
        "reproduce_settings:ReproduceSettings",
        "reproduce:reproduce",
    ),
    "combine": Command(
        "Combine your own dissimilarity matrices, one for each scale.",
        "reproduce_settings:CombineSettings",
        "combine:combine",
    ),
    "check": Command(
        "List every problem in a data set, and show how it is understood.",
        "reading_settings:CheckSettings",
        "cli.check:check",
        needs_server=False,
    ),
    "retrain classifier": Command(
        "Retrain a classifier if its images have changed, and use it unless it is worse.",
        "retrain_settings:RetrainClassifierSettings",
        "retrain:retrain_classifier",
    ),
    "retrain segmenter": Command(
        "Retrain a segmenter if its images have changed, and use it unless it is worse.",
        "retrain_settings:RetrainSegmenterSettings",
        "retrain:retrain_segmenter",
    ),
    "score": Command(
        "Predict the new images in an inbox, keep a history, and warn of drift.",
        "model_settings:ScoreSettings",
        "score:score",
    ),
    "rollback": Command(
        "Put an earlier version of a retrained model back in use.",
        "cli.rollback:RollbackSettings",
        "cli.rollback:rollback",
        needs_server=False,
    ),
    "serve": Command(
        "Offer every flow in the Prefect UI, and run schedules.",
        "runtime.serve_settings:ServeSettings",
        "runtime.serve:serve",
        needs_server=False,
    ),
    "cache info": Command(
        "Show what the cache holds.", "cli.cache:InfoSettings", "cli.cache:info", needs_server=False
    ),
    "cache prune": Command(
        "Delete the least recently used files. It is safe beside a live run.",
        "cli.cache:PruneSettings",
        "cli.cache:prune",
        needs_server=False,
    ),
}
GROUPS = {
    "train": "Train a classifier or a segmenter.",
    "retrain": "Keep a model up to date with a folder of images.",
    "cache": "Inspect or shrink the cache.",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 0 on success, 1 on bad input, 2 on bad usage and 130 when interrupted."""
    if argv is None:
        argv = sys.argv[1:]
        cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
        collect_garbage_rarely()
    flags = parse(argv)
    try:
        if (result := _run(COMMANDS[flags.pop("_command")], flags)) is not None:
            print(result)
    except (InputError, OSError, MemoryError) as error:
        print(_message(error), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. The same command picks up from the last finished stage.", file=sys.stderr)
        return 130
    return 0


def parse(argv: Sequence[str]) -> dict[str, Any]:
    """Only the command that is named gets its flags, since they take an import."""
    parser = argparse.ArgumentParser(
        "msmodels", description="Train an image classifier or a pixel segmenter from a few labelled images."
    )
    menus = {"": parser.add_subparsers(required=True, metavar="COMMAND")}
    for words, command in COMMANDS.items():
        group, _, name = words.rpartition(" ")
        if group not in menus:
            menu = menus[""].add_parser(group, help=GROUPS[group], description=GROUPS[group])
            menus[group] = menu.add_subparsers(required=True, metavar="COMMAND")
        leaf = menus[group].add_parser(
            name, help=command.summary, description=command.summary, allow_abbrev=False
        )
        leaf.set_defaults(_command=words)
        if list(argv[: len(words.split())]) == words.split():
            add_flags(leaf, command.settings_model())
            return vars(leaf.parse_intermixed_args(argv[len(words.split()) :]))
    return vars(parser.parse_args(argv))


def _run(command: Command, flags: dict[str, Any]) -> object:
    config = flags.pop("config")
    from_file = (read_toml(config), config.parent) if config else ()
    settings = build_settings(command.settings_model(), flags, *from_file)
    settings.check()
    if reason := settings.idle():
        return reason
    # The UI's timeline shows each task already, so the log is kept for what is worth reading.
    os.environ.setdefault("PREFECT_LOGGING_LOGGERS_PREFECT_TASK_RUNS_LEVEL", "WARNING")
    if not (command.needs_server or getattr(settings, "dask", None)):
        return resolve_name(f"msmodels.flows.{command.action}")(settings)
    # Prefect's log still reaches its server. The terminal gets our progress and messages instead.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from msmodels.tasks.runtime.server.startup import prefect_server

    with prefect_server(meanwhile=lambda: (command.load_flow(), import_module("great_expectations"))):
        return command.load_flow()(settings)


def _message(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"The machine ran out of memory. {error}".strip()
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f': {error.filename}' if error.filename else ''}.{_advice(error)}"
    return str(error)


def _advice(error: OSError) -> str:
    from msmodels.home import home

    if not str(error.filename).startswith(str(home())):
        return ""
    return " That is in the cache, which `msmodels cache prune` shrinks and MSMODELS_HOME moves."
