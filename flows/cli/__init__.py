"""The command line. Nothing heavy is imported until the settings and the paths have been checked."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, cast

from msmodels.errors import InputError
from msmodels.flows import collect_garbage_rarely
from msmodels.flows.cli.arguments import add_flags, build_settings, read_toml
from msmodels.flows.cli.quick_imports import collecting_no_garbage, deferring


@dataclass(frozen=True)
class Command:
    """``settings``, ``flow`` and ``action`` are named as ``module:name`` within `msmodels.flows`.

    An ``action`` runs without a Prefect server. A command that has both uses its ``flow`` only with Dask and
    in the Prefect UI. A ``cached`` flow needs no server either, if the cache holds all of its tasks.
    """

    summary: str
    settings: str
    flow: str | None = None
    action: str | None = None
    cached: bool = False

    def settings_model(self) -> Any:
        return resolve_name(f"msmodels.flows.{self.settings}")

    def load_flow(self) -> Any:
        return resolve_name(f"msmodels.flows.{self.flow}")


COMMANDS = {
    "demo": Command(
        "Run both pipelines on pictures that are already installed.",
        "settings:DemoSettings",
        "demo:demo",
    ),
    "paint": Command(
        "Paint labels in napari, and see the prediction as you go.",
        "cli.paint:PaintSettings",
        action="cli.paint:paint",
    ),
    "train classifier": Command(
        "Train and score an image classifier.",
        "classifier_settings:ClassifierSettings",
        "classifier:train_classifier",
        cached=True,
    ),
    "train segmenter": Command(
        "Train and score a pixel segmenter.",
        "segmenter_settings:SegmenterSettings",
        "segmenter:train_segmenter",
        cached=True,
    ),
    "predict": Command(
        "Classify or segment new images.",
        "model_settings:PredictSettings",
        action="cli.predict:predict",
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
        "model_settings:CheckSettings",
        action="cli.check:check",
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
        action="cli.rollback:rollback",
    ),
    "serve": Command(
        "Offer every flow in the Prefect UI, and run schedules.",
        "runtime.serve_settings:ServeSettings",
        action="runtime.serve:serve",
    ),
    "api": Command(
        "Keep a model loaded, and predict the images that are posted to it.",
        "api.settings:ApiSettings",
        action="api.server:api",
    ),
    "cache info": Command("Show what the cache holds.", "cli.cache:InfoSettings", action="cli.cache:info"),
    "cache prune": Command(
        "Delete the least recently used files. It is safe beside a live run.",
        "cli.cache:PruneSettings",
        action="cli.cache:prune",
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
        print("Interrupted. The same command resumes after the last finished task.", file=sys.stderr)
        return 130
    return 0


def parse(argv: Sequence[str]) -> dict[str, Any]:
    """The flags by name, as text. Only the chosen command's settings are imported, to save time."""
    parser = argparse.ArgumentParser(
        "msmodels", description="Train an image classifier or a pixel segmenter from a few labelled images."
    )
    subcommands = {"": parser.add_subparsers(required=True, metavar="COMMAND")}
    for words, command in COMMANDS.items():
        group, _, name = words.rpartition(" ")
        if group not in subcommands:
            group_parser = subcommands[""].add_parser(group, help=GROUPS[group], description=GROUPS[group])
            subcommands[group] = group_parser.add_subparsers(required=True, metavar="COMMAND")
        command_parser = subcommands[group].add_parser(
            name, help=command.summary, description=command.summary, allow_abbrev=False
        )
        command_parser.set_defaults(_command=words)
        if list(argv[: len(words.split())]) == words.split():
            add_flags(command_parser, command.settings_model())
            return vars(command_parser.parse_intermixed_args(argv[len(words.split()) :]))
    return vars(parser.parse_args(argv))


def _run(command: Command, flags: dict[str, Any]) -> object:
    config = flags.pop("config")
    from_file = (read_toml(config), config.parent) if config else ()
    settings = build_settings(command.settings_model(), flags, *from_file)
    settings.check()
    if reason := settings.idle():
        return reason
    # The UI's timeline already shows each task, so the log leaves out their starts and ends.
    os.environ.setdefault("PREFECT_LOGGING_LOGGERS_PREFECT_TASK_RUNS_LEVEL", "WARNING")
    if command.action and not getattr(settings, "dask", None):
        # scikit-learn imports it, which would take a fifth of the time to predict one image.
        with collecting_no_garbage(), deferring("scipy.stats"):
            action = resolve_name(f"msmodels.flows.{command.action}")
        return action(settings)
    # Prefect's log still reaches its server. The terminal gets our progress and messages instead.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    with collecting_no_garbage():
        from msmodels.flows.cli.running_flows import run_cached_flow, run_flow

    return (run_cached_flow if command.cached else run_flow)(command.load_flow, settings)


def _message(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"The machine ran out of memory. {error}".strip()
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f': {error.filename}' if error.filename else ''}.{_cache_advice(error)}"
    return str(error)


def _cache_advice(error: OSError) -> str:
    from msmodels.home import home

    if not str(error.filename).startswith(str(home())):
        return ""
    return " That is in the cache, which `msmodels cache prune` shrinks and MSMODELS_HOME moves."
