"""Where an image lies, if it is not simply one file."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Part:
    """One of a file's images: a series, and a position along its axes of time and place."""

    series: int = 0
    position: tuple[int, ...] = ()
    files: tuple[tuple[Path, ...], ...] = ()
    """For an image that is joined from several files: those of each slice, with one for each channel."""
    channel_names: tuple[str, ...] = ()
    """What the names of those files call the channels."""
