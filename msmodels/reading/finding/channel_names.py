"""Telling a channel's name from a mere number."""

import re
from collections.abc import Sequence

# Longer numbers are wavelengths, which do identify a channel.
_GENERIC_NAME = re.compile(
    r"(channel|chan|ch|c|band|default|unnamed|untitled)?([\W_]*\d\d?\b)*", re.IGNORECASE
)


def meaningful(names: Sequence[str], channels: int) -> tuple[str, ...]:
    """A name for each channel, "" where the file gives none or only numbers it."""
    if len(names) != channels:
        return ("",) * channels
    return tuple("" if _GENERIC_NAME.fullmatch(name.strip()) else name.strip() for name in names)
