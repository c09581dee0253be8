"""The two experiments of Puertas, Escalera and Pujol: which images, at what size, and which scales."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msmodels.errors import InputError
from msmodels.reading.finding.listing import Entry
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import MaskReading
from msmodels.reproduction.protocols import given_split

FEWEST_IMAGES = 4
TEMPLATE_IMAGES, TESTED_FLOWERS = 16, 25

_IMAGE_FOLDERS = ("images", "rgb", "jpg")
_MASK_FOLDERS = ("masks", "figure_ground", "trimaps")


@dataclass(frozen=True)
class SegmentationProtocol:
    """``size`` is (rows, columns), where rows of None keep the proportions. ``method`` sets the segmenter."""

    summary: str
    reading: MaskReading
    size: tuple[int | None, int]
    test_size: tuple[int | None, int]
    repeats: int
    shifts: tuple[int, ...]
    method: dict[str, Any] = field(default_factory=dict)
    with_crf: bool = False
    most_images: int | None = None

    def entries(self, data: Path) -> list[Entry]:
        """The images with their masks. Those of a given split are named by its folders too."""
        entries = given_split(data, self._paired) or self._paired(data)
        if len(entries) < FEWEST_IMAGES:
            raise InputError(
                f"{data} has {len(entries)} images with masks. The experiment needs {FEWEST_IMAGES}, "
                "to leave one out in training and to test on others."
            )
        return entries[: self.most_images]

    def _paired(self, data: Path) -> list[Entry]:
        return list_masked(_folder(data, _IMAGE_FOLDERS), _folder(data, _MASK_FOLDERS), self.reading)


def _folder(data: Path, names: tuple[str, ...]) -> Path:
    for name in names:
        if (data / name).is_dir():
            return data / name
    raise InputError(f"{data} has no folder called {' or '.join(names)}.")


SEGMENTATION_PROTOCOLS = {
    "horses": SegmentationProtocol(
        "Random halves of the images, trained at 150×100 with Σ = {2, 4, 8, 16} and tested at half size.",
        MaskReading(),
        size=(100, 150),
        test_size=(50, 75),
        repeats=5,
        shifts=(-1,),
        most_images=100,
    ),
    "flowers": SegmentationProtocol(
        "Trained on large flowers of one size with Σ = {18, 27, 41}, and tested with six shifts.",
        MaskReading(classes=("background=2,3,4", "flower=1"), missing_masks="skip"),
        size=(None, 256),
        test_size=(None, 256),
        repeats=1,
        shifts=(-5, -4, -3, -2, -1, 0),
        method={
            "scales": (18, 27, 41),
            "shift_scales": (0.5, 3, 5, 8, 12, 18, 27, 41),
            "samples_per_image": 3000,
            # This lattice reaches past the frame from most pixels. With zeros there the model learns where
            # the frame is, and at the smaller scales takes all that lies inside for a flower.
            "padding": "edge",
        },
        with_crf=True,
    ),
}
