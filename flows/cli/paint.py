"""``msmodels paint``: napari with our panel."""

import subprocess
import sys
from importlib.util import find_spec
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

import msmodels
from msmodels.errors import InputError
from msmodels.flows.settings import AbsolutePath, CommandSettings
from msmodels.reading.finding.listing import list_images
from msmodels.reading.settings import ImageReading, MaskReading

if TYPE_CHECKING:
    from msmodels.painting.session import Session

_OPEN_THE_DISPLAY = "from qtpy.QtGui import QGuiApplication; QGuiApplication([])"


class PaintSettings(CommandSettings):
    command: ClassVar = "paint"
    positional: ClassVar = ("images",)

    images: AbsolutePath
    """The images: a folder, or one file."""

    out: AbsolutePath
    """The folder for the strokes and the model. Give it again to go on painting."""

    from_model: AbsolutePath | None = None
    """A segmenter whose predictions are to be corrected: its file or its run folder."""

    from_masks: AbsolutePath | None = None
    """Masks or outlines to correct. They are copied, and the settings for masks say how to read them."""

    network_steps: int | None = Field(None, ge=0)
    """As for train segmenter. With 0 the full model comes far sooner, and is less accurate."""

    reading: MaskReading = MaskReading()

    def check(self) -> None:
        given = self.reading.model_dump(exclude_defaults=True).keys() - ImageReading.model_fields.keys()
        refused = given & {"groups", "missing_masks"} if self.from_masks else given
        if flags := ", ".join(sorted(f"--{name.replace('_', '-')}" for name in refused)):
            raise InputError(
                f"paint cannot use {flags} here. Classes are named in the window, the settings for masks "
                "describe --from-masks, and --groups and --missing-masks belong to train."
            )
        list_images(self.images, [self.out / "masks"])
        if not find_spec("napari"):
            raise InputError(
                "paint needs an extra. In the checkout, run: uv sync --extra paint, or pip install '.[paint]'"
            )


def paint(settings: PaintSettings) -> str:
    """Open the window, and when it is closed say how to train."""
    _check_display()
    session = open_session(settings)
    import napari

    from msmodels.napari.plugin import open_window
    from msmodels.painting.training import train_command

    try:
        open_window(session)
        napari.run()
    finally:
        session.close()
    waiting = "\nTraining is still running, and this command ends when it does." * session.is_training
    command = train_command(session.folder, settings.network_steps)
    return f"The strokes are in {session.folder.masks}. To train on them, run:\n{command}{waiting}"


def open_session(settings: PaintSettings) -> "Session":
    """Everything but the window."""
    from msmodels.painting.folder import PaintFolder
    from msmodels.painting.importing import import_masks
    from msmodels.painting.session import Session
    from msmodels.reading.images import as_in_training

    model = msmodels.load(settings.from_model) if settings.from_model else None
    if model and not isinstance(model, msmodels.MSSLSegmenter):
        raise InputError(f"{settings.from_model} is not a segmenter, so there is nothing to paint over.")
    reading = as_in_training(settings.reading, model.input_) if model else settings.reading
    of_images = ImageReading(**reading.model_dump(include=set(ImageReading.model_fields)))
    folder = PaintFolder(settings.images, settings.out, of_images)
    if settings.from_masks:
        import_masks(folder, settings.from_masks, reading)
    return Session(folder, model, settings.network_steps)


def _check_display() -> None:
    """Qt aborts the process if it cannot open a window, so another process tries first."""
    trial = subprocess.run([sys.executable, "-P", "-c", _OPEN_THE_DISPLAY], capture_output=True, text=True)
    if trial.returncode:
        said = [line for line in trial.stderr.splitlines() if line and not line.startswith(("Trace", " "))]
        raise InputError(
            "paint cannot open a window. Run it on a desktop, or connect with ssh -X. On Linux, Qt also "
            "needs libegl1 and libxcb-cursor0. Without a display, draw masks elsewhere and use "
            "`msmodels train segmenter`, or LiveSegmenter in Python.",
            *(f"Qt says: {line}" for line in said[:1]),
        )
