"""Running ``train segmenter`` on a folder's strokes."""

import shlex
import subprocess
import sys
from pathlib import Path

from msmodels.errors import InputError
from msmodels.painting.folder import PaintFolder


def train_arguments(folder: PaintFolder, network_steps: int | None) -> list[str]:
    """The words after ``msmodels``, with the flags by which the images were read."""
    words = ["train", "segmenter", str(folder.images), str(folder.masks), "--out", str(folder.out / "model")]
    settings = folder.reading.model_dump(exclude_defaults=True) | {"network_steps": network_steps}
    for name, value in settings.items():
        if value is not None:
            values = () if value is True else value if isinstance(value, tuple) else (value,)
            words += [f"--{name.replace('_', '-')}", *map(str, values)]
    return words


def train_command(folder: PaintFolder, network_steps: int | None) -> str:
    return shlex.join(["msmodels", *train_arguments(folder, network_steps)])


def run_training(folder: PaintFolder, network_steps: int | None) -> Path:
    """Run the flow in a process of its own, which keeps Prefect out of the window's, and give its report."""
    command = [sys.executable, "-P", "-m", "msmodels.flows.cli", *train_arguments(folder, network_steps)]
    run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if run.returncode:
        raise InputError(run.stderr.strip() or f"Training ended with the code {run.returncode}.")
    return folder.out / "model" / "report.html"
