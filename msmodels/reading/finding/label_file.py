"""Where an image's labels lie, if they are not simply one mask."""

from dataclasses import dataclass
from pathlib import Path

from msmodels.reading.finding.part import Part


@dataclass(frozen=True)
class LabelFile:
    """A file of outlines, one class's mask, or labels that are stored with their image."""

    path: Path
    part: Part | None = None
    key: str | None = None
    """Which image it is about, in a file that describes several."""
    frame: int | None = None
    """Which time point's outlines count."""
    name: str | None = None
    """The class that its path gives."""
    by_channel: bool = False
    """Whether it is a mask with a channel for each class."""
    shape: tuple[int, ...] | None = None
    """The rows and columns of the image, by which one level of a pyramid of labels is chosen."""
