"""Keeping only some of an image's channels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from msmodels.errors import InputError
from msmodels.imaging.conforming.channels import Channels, plain_names
from msmodels.imaging.large.lazy import is_lazy
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import as_pixels


def with_channels(picture: Picture, wanted: Sequence[str]) -> Picture:
    """The channels of these names or numbers, counted from 1, in this order."""
    pixels: Any = picture.pixels
    names = picture.channel_names or ("",) * pixels.shape[-1]
    positions = [_position(text, names) for text in wanted]
    if len(set(positions)) < len(positions):
        raise InputError("--channels names a channel twice.")
    if is_lazy(pixels):
        pixels = pixels.mapped(lambda part: part.take(positions, axis=-1), pixels.dtype, len(positions))
    else:
        pixels = as_pixels(pixels.take(positions, axis=-1), keep_channels=True)
    kept = tuple(names[at] for at in positions)
    return replace(
        picture,
        pixels=pixels,
        channel_names=None if kept == ("",) else kept,
        chosen_channels=() if all(kept) else tuple(str(at + 1) for at in positions),
    )


def _position(text: str, names: tuple[str, ...]) -> int:
    plain = plain_names(names)
    if plain.count(name := plain_names([text])[0]) == 1:
        return plain.index(name)
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return int(text) - 1
    raise InputError(
        f"The image has {Channels(names, colour=False)}, so it has no channel {text}, which --channels asks "
        "for here or did in training. Give names, or numbers from 1."
    )
