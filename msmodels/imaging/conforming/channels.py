"""The channels that a model was trained on, and how a new image's are matched with them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from msmodels.errors import InputError, some
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import as_pixels
from msmodels.model_file.records import record

_BRIGHTEST_COLOUR = 255


@record("input.channels")
@dataclass(frozen=True)
class Channels:
    """A name for each channel, "" where it has none. ``colour`` marks ordinary grey or colour pictures.

    Grey and colour convert into each other. Separate measurements, such as stains, do not.
    """

    names: tuple[str, ...]
    colour: bool

    @classmethod
    def of(cls, picture: Picture) -> "Channels":
        pixels, count = picture.pixels, picture.pixels.shape[-1]
        if count == 1 or picture.channel_names:
            return cls(picture.channel_names or ("",), count == 1)
        # Three channels of 16 bits or of counts are usually stains, whatever the file calls them.
        ordinary = pixels.dtype == np.uint8 or (
            pixels.dtype.kind == "f" and pixels.max() <= _BRIGHTEST_COLOUR
        )
        return cls(("",) * count, bool(ordinary and count in (3, 4)))

    @classmethod
    def common(cls, kinds: Sequence["Channels"], names: Sequence[str], blank: Sequence[bool]) -> "Channels":
        """What all the training images have. A ``blank`` one may have been narrowed to one channel."""
        holders = defaultdict(list)
        for kind, name, is_blank in zip(kinds, names, blank, strict=True):
            if not (is_blank and kind == _GREY):
                holders[kind].append(name)
        counts = {len(kind.names) for kind in holders} or {1}
        spellings = {
            plain_names(kind.names): kind.names for kind in sorted(holders, key=str) if any(kind.names)
        }
        colour = all(kind.colour for kind in holders)
        if len(spellings) > 1 or (len(counts) > 1 and not colour):
            listed = "; ".join(f"{kind}: {some(found, 3)}" for kind, found in holders.items())
            advice = " If only the names are wrong, give them with --channel-names." * (len(counts) == 1)
            raise InputError(f"The images differ in their channels ({listed}).{advice}")
        count = 3 if {3, 4} <= counts else max(counts)
        named = next((found for found in spellings.values() if len(found) == count), None)
        return cls(named or ("",) * count, colour and count < 4)

    def __str__(self) -> str:
        count = f"{len(self.names)} channel{'s' * (len(self.names) > 1)}"
        return f"{count} named {', '.join(name or '?' for name in self.names)}" if any(self.names) else count

    def conform(self, picture: Picture) -> np.ndarray:
        """Pixels with these channels in this order, or grey or colour, which are converted later."""
        pixels, given = picture.pixels, Channels.of(picture)
        ours, theirs = plain_names(self.names), plain_names(given.names)
        if ours == theirs:
            return pixels
        if any(ours) and any(theirs):
            if all(theirs.count(name) == ours.count(name) == 1 for name in ours):
                return pixels[..., [theirs.index(name) for name in ours]]
        elif len(ours) == len(theirs) or (self.colour and given.colour):
            return pixels
        elif (narrowed := as_pixels(pixels)).shape[-1] == len(ours) or not np.ptp(narrowed):
            return narrowed if narrowed.shape[-1] == len(ours) else pixels[..., :1]
        advice = ""
        if len(theirs) >= len(ours) and any(ours):
            advice = " If it has those under other names, give them with --channel-names."
        elif len(theirs) == 1:
            advice = " If a field has a file for each channel, pass --join channels."
        raise InputError(f"The image has {given}, but the model was trained on {self}.{advice}")


_GREY = Channels(("",), True)


def plain_names(names: Sequence[str]) -> tuple[str, ...]:
    return tuple("".join(name.casefold().split()) for name in names)
