"""What a user can say about their files. Each field is a command-line flag, and its docstring the help."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from msmodels.imaging.lengths import parse_pixel_size, parse_resolution
from msmodels.reading.masks.values import Value, parse_classes, parse_values
from msmodels.settings import Options

_SMALLEST_TILE = 8


class ImageReading(Options):
    """How image files are read."""

    pages: Literal["depth", "channels", "channels-first", "channels-last"] | None = None
    """What the pages of a multi-page TIFF or a 3-D .npy are, if the file does not say."""

    pixel_size: str | None = None
    """The size of a pixel, where the files do not say or are wrong: 0.65um, or 2x0.5x0.5um for depth, rows
    and columns. 'none' disregards what the files say."""

    channel_names: tuple[str, ...] = ()
    """The name of each channel in order, where the files do not say or are wrong."""

    channels: tuple[str, ...] = ()
    """The channels to use, by name or by number from 1, such as DAPI,GFP or 1,3. A model remembers them."""

    resolution: str | None = None
    """Work at a lower resolution than the files': a pixel size such as 2um, or a fraction such as 1/4. A
    model remembers it."""

    join: tuple[Literal["channels", "slices"], ...] = ()
    """Make one image of the files whose names differ only in a channel (a_ch1, a_DAPI) or in a slice's
    number (a_z01)."""

    brightness: Literal["absolute", "relative"] | None = None
    """Whether values mean the same in every training image, or each is scaled by its own. By default only
    NIfTI scans without negative values, such as MRI, are relative."""

    bit_depth: int | None = Field(None, ge=8, le=16)
    """How many bits the camera gives, such as 12, if 16-bit files differ in that. 16 takes dark images as
    they are."""

    skip_unreadable: bool = False
    """Leave out files that cannot be read, and list them."""

    @field_validator("pixel_size", mode="before")
    @classmethod
    def _check_pixel_size(cls, value: Any) -> str | None:
        text = "" if value is None else str(value).strip()
        if text.lower() in ("", "none"):
            return text.lower() or None
        parse_pixel_size(text)
        return text

    @field_validator("resolution", mode="before")
    @classmethod
    def _check_resolution(cls, value: Any) -> str | None:
        text = "" if value is None else str(value).strip()
        parse_resolution(text or "1")
        return text or None

    @field_validator("channel_names", "channels", "join", mode="before")
    @classmethod
    def _split_names(cls, value: Any) -> tuple[str, ...]:
        items = value if isinstance(value, list | tuple) else [value or ""]
        return tuple(name.strip() for item in items for name in str(item).split(",") if name.strip())


class TrainingReading(ImageReading):
    """How images with labels or masks are read."""

    groups: str | None = None
    r"""What ties images together, so that they are never split between training and testing: 'folder', a
    column of the table, or a regular expression on the path, such as 'patient\d+'."""


class LabelReading(TrainingReading):
    """How images and their classes are read."""

    class_from: str | None = None
    """Where the class is, if the layout does not show it: the top 'folder', the image's 'parent' folder, its
    'name' less the number, the whole 'file' name, a column of the table, or a regular expression on the
    path."""

    tile: str | None = None
    """Cut each image into tiles: their side in pixels (128), or rows by columns (3x3)."""

    @field_validator("tile", mode="before")
    @classmethod
    def _check_tile(cls, value: Any) -> str | None:
        if value is None:
            return None
        text = str(value).lower().replace("×", "x").replace(" ", "")
        if not re.fullmatch(r"[1-9][0-9]*(x[1-9][0-9]*)?", text):
            raise ValueError(f"{value!r} is neither a side in pixels, such as 128, nor a grid, such as 3x3")
        if "x" not in text and int(text) < _SMALLEST_TILE:
            raise ValueError(f"tiles of {text} pixels are too small; for a grid, write {text}x{text}")
        return text


class MaskReading(TrainingReading):
    """How images and their masks are read."""

    ignore: tuple[str, ...] = ()
    """Mask values that mean 'not labelled', such as 0 or 255; or 'none' if all are classes."""

    classes: tuple[str, ...] = ()
    """Names for mask values or colours, such as flower=1 background=2,3,4 or road=#804080. 'rest' stands for
    all other values, as in background=0 cell=rest. Values left out are not labelled."""

    outside: Literal["background", "unlabelled"] | None = None
    """What lies outside drawn outlines: 'background' if everything of interest is outlined, or 'unlabelled'
    if the outlines are only examples."""

    rename: tuple[str, ...] = ()
    """New names for the classes of outlines, such as Tumor=tumour or 'cell*=cell'. A class may become
    'background' or 'unlabelled'."""

    label_image: str | None = None
    """Which of an OME-Zarr's label images to use, if it has several."""

    instances: bool = False
    """The masks give each object its own number or colour, and 0 to the background. The model then separates
    objects that touch."""

    missing_masks: Literal["refuse", "background", "skip"] = "refuse"
    """What to do with an image that has no mask; 'background' suits good parts."""

    @field_validator("ignore", "classes", mode="before")
    @classmethod
    def _as_texts(cls, value: Any) -> tuple[str, ...]:
        """A settings file may give one value for a list, numbers for text, and a table for the classes."""
        if isinstance(value, dict):
            return tuple(f"{name}={','.join(cls._as_texts(values))}" for name, values in value.items())
        if isinstance(value, list | tuple):
            return tuple(map(str, value))
        return () if value is None else (str(value),)

    @field_validator("classes")
    @classmethod
    def _check_classes(cls, items: tuple[str, ...]) -> tuple[str, ...]:
        parse_classes(items)
        return items

    @field_validator("ignore")
    @classmethod
    def _check_ignored(cls, items: tuple[str, ...]) -> tuple[str, ...]:
        parse_values(",".join(item for item in items if item.lower() != "none"))
        return items

    @field_validator("outside", mode="before")
    @classmethod
    def _either_spelling(cls, value: Any) -> Any:
        return "unlabelled" if value == "unlabeled" else value

    @field_validator("rename", mode="before")
    @classmethod
    def _check_renames(cls, value: Any) -> tuple[str, ...]:
        items = cls._as_texts(value)
        for item in items:
            if not all(part.strip() for part in item.rpartition("=")):
                raise ValueError(f"{item!r} is not of the form old=new, such as Stroma=background")
        return items

    @model_validator(mode="after")
    def _check_values(self) -> "MaskReading":
        named = {value for values in parse_classes(self.classes).values() for value in values}
        if both := named & set(self.ignored_values):
            raise ValueError(f"the mask value {both.pop()} is both ignored and given to a class by --classes")
        return self

    @property
    def renames(self) -> dict[str, str]:
        return {old.strip(): new.strip() for old, _, new in (item.rpartition("=") for item in self.rename)}

    @property
    def ignores_nothing(self) -> bool:
        """Whether the user has said that every value is a class."""
        return [text.lower() for text in self.ignore] == ["none"]

    @property
    def ignored_values(self) -> tuple[Value, ...]:
        return () if self.ignores_nothing else parse_values(",".join(self.ignore))
