"""The report as one HTML file that works offline. All text is escaped, and all pictures are embedded."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from PIL import Image, ImageOps

# Okabe and Ito's colours, which stay distinct with any kind of colour vision.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")

PHONE_INCHES = 4.4
"""The widest plot whose text can be read when it is shrunk to the screen of a phone."""

_WORDS_IN_A_NAME = 4
_PLOT_STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10,
    "legend.frameon": False,
    "text.parse_math": False,  # A class may be called "$5".
}


@dataclass(frozen=True)
class Table:
    """The index is not shown. Floats get three decimals, and a column "overlap" is headed IoU."""

    frame: pd.DataFrame
    caption: str = ""

    def headings(self) -> list[str]:
        return ["IoU" if name == "overlap" else name for name in self.frame.columns]

    def rows(self) -> list[list[str]]:
        return [[cell(value) for value in row] for row in self.frame.itertuples(index=False)]

    def kinds(self) -> list[str]:
        """Each column's style. One that holds sentences keeps some width on a narrow screen."""
        return [
            "number"
            if pd.api.types.is_numeric_dtype(column)
            else "sentence" * any(len(cell(value).split()) > _WORDS_IN_A_NAME for value in column)
            for _, column in self.frame.items()
        ]


@dataclass
class Plot:
    """Draw it with ``with plot.drawing() as figure``."""

    caption: str
    uri: str = ""
    inches: float = PHONE_INCHES

    @contextmanager
    def drawing(self, width: float = PHONE_INCHES, height: float = 3.0) -> Iterator[Figure]:
        """Sizes are in inches. A plot that is wider than `PHONE_INCHES` scrolls sideways on a phone."""
        self.inches = width
        with mpl.rc_context(_PLOT_STYLE):
            figure = Figure((width, height), dpi=160, layout="constrained")
            yield figure
            encoded = io.BytesIO()
            figure.savefig(encoded, format="png", metadata={"Software": None})
        self.uri = _data_uri(encoded, "png")


@dataclass(frozen=True)
class Thumbnail:
    """Grey or RGB pixels, as uint8 or as floats from 0 to 1. Of more channels, the first three are shown."""

    pixels: np.ndarray
    caption: str = ""
    longest_side: int = 320

    def image(self) -> Image.Image:
        step = max(1, max(self.pixels.shape[:2]) // (2 * self.longest_side))
        pixels = np.atleast_3d(self.pixels[::step, ::step])
        if pixels.dtype != np.uint8:
            pixels = np.rint(np.clip(pixels, 0, 1) * 255).astype(np.uint8)
        image = Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])
        image.thumbnail((self.longest_side, self.longest_side))
        return image

    def uri(self) -> str:
        return _webp_uri(self.image())


@dataclass(frozen=True)
class Gallery:
    """A row wraps on a narrow screen. ``large`` pictures are shown at their own size, as far as they fit."""

    rows: Sequence[Sequence[Thumbnail]]
    caption: str = ""
    large: bool = False

    def first_row_uri(self, side: int = 320, gap: int = 6) -> str:
        """One picture of the first row, for Markdown, which cannot set pictures side by side."""
        images = [ImageOps.contain(picture.image(), (side, side)) for picture in self.rows[0]]
        lefts = np.cumsum([0, *(image.width + gap for image in images)]).tolist()
        row = Image.new("RGB", (lefts[-1] - gap, max(image.height for image in images)), "white")
        for image, left in zip(images, lefts, strict=False):
            row.paste(image, (left, 0))
        return _webp_uri(row)


@dataclass(frozen=True)
class Legend:
    """A line of names, each beside its colour in 8-bit RGB."""

    colours: Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Section:
    """A block that is a string is a paragraph."""

    title: str
    blocks: Sequence[str | Table | Plot | Gallery | Legend]
    folded: bool = False


@dataclass(frozen=True)
class Page:
    """``headline`` holds the few figures that a reader wants first, by name.

    ``weakness`` says where the model fails and ``advice`` what to label next, each in a sentence or two.
    """

    title: str
    summary: str
    headline: dict[str, float | int | str] = field(default_factory=dict)
    sections: Sequence[Section] = ()
    weakness: str = ""
    advice: str = ""

    def answers(self) -> list[tuple[str, str]]:
        answers = {"Where it fails": self.weakness, "What to label next": self.advice}
        return [(question, answer) for question, answer in answers.items() if answer]

    def html(self) -> str:
        templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
            undefined=jinja2.StrictUndefined,
        )
        templates.filters |= {
            "cell": cell,
            "words": _words,
            "kind": lambda block: type(block).__name__,
        }
        return templates.get_template("report.html").render(page=self)


def cell(value: Any) -> str:
    """A value as tables show it."""
    if np.ndim(value) == 0 and pd.isna(value):
        return "–"
    return f"{value:.3f}" if isinstance(value, float | np.floating) else str(value)


def _words(text: str) -> list[list[str]]:
    """Each word of a caption, in the parts between which it may wrap if it is longer than a line."""
    return [re.split(r"(?<=[/_])", word) for word in text.split()]


def _webp_uri(image: Image.Image) -> str:
    encoded = io.BytesIO()
    image.save(encoded, "webp", quality=85, method=0)
    return _data_uri(encoded, "webp")


def _data_uri(encoded: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
