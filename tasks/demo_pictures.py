"""Two small data sets, cut from photographs that scikit-image and scikit-learn install."""

from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np
from PIL import Image
from skimage import data
from sklearn.datasets import load_sample_image

from msmodels.atomic import replacing
from msmodels.tasks.outputs.output_folder import OutputFolder
from msmodels.tasks.runtime.task import task

TILES, SCENES = "data/tiles", "data/scenes"

_TILE, _SCENE = 64, (128, 160)
_TRAINING_SCENES = 10
_TEST_MAGNIFICATIONS = (0.7, 0.7, 1, 1, 2, 2)


@task("demo pictures", cached=False)
def write_pictures(out: OutputFolder) -> None:
    """Lay the pictures out as a user would lay out their own."""
    pictures = dict([*_tiles(), *horse_scenes()])
    with out.staging() as staged:
        for name, pixels in pictures.items():
            with replacing(staged / name) as partial:
                Image.fromarray(pixels).save(partial)
        out.replace_run(list(pictures))


def _halves(photograph: np.ndarray) -> dict[str, np.ndarray]:
    """No pixel of a photograph serves both training and testing."""
    return dict(zip(("train", "test"), np.array_split(photograph, 2, axis=1), strict=True))


def _tiles() -> Iterator[tuple[str, np.ndarray]]:
    materials = {
        "brick": data.brick(),
        "grass": data.grass(),
        "gravel": data.gravel(),
        "moon": data.moon(),
        "stars": cv2.cvtColor(data.hubble_deep_field(), cv2.COLOR_RGB2GRAY),
        "tissue": cv2.cvtColor(data.immunohistochemistry(), cv2.COLOR_RGB2GRAY),
    }
    for material, photograph in materials.items():
        for part, half in _halves(photograph).items():
            for number, (row, column) in enumerate(product(range(0, 8, 2), range(3))):
                tile = half[row * _TILE :, column * _TILE :][:_TILE, :_TILE]
                yield f"{TILES}/{part}/{material}/{number:02}.png", tile


def horse_scenes() -> Iterator[tuple[str, np.ndarray]]:
    """A mare, who is to be found, and two foals of her coat. Test scenes also shrink and grow."""
    random = np.random.default_rng(0)
    coat, grounds = _halves(data.chelsea()), [_halves(_landscape()), _halves(data.rocket())]
    for part, magnifications in (("train", (1,) * _TRAINING_SCENES), ("test", _TEST_MAGNIFICATIONS)):
        for number, magnification in enumerate(magnifications):
            mare = _horse(0.28, (0.5, 0.38), random)
            horses = mare | _horse(0.11, (0.22, 0.84), random) | _horse(0.11, (0.78, 0.84), random)
            ground = _crop(grounds[number % len(grounds)][part], random)
            scene = np.where(horses[..., None], _crop(coat[part], random), ground)
            for folder, pixels in (("images", scene), ("masks", mare.astype(np.uint8) * 255)):
                how = cv2.INTER_AREA if folder == "images" else cv2.INTER_NEAREST_EXACT
                sized = cv2.resize(pixels, None, fx=magnification, fy=magnification, interpolation=how)
                yield f"{SCENES}/{part}/{folder}/{number:02}.png", sized


def _landscape() -> np.ndarray:
    return load_sample_image("china.jpg")


def _horse(size: float, place: tuple[float, float], random: np.random.Generator) -> np.ndarray:
    """A silhouette near a ``place``, which is in shares of the scene's width and height."""
    silhouette = (~data.horse()).astype(np.uint8)
    centre = np.array(silhouette.shape[::-1]) / 2
    placing = cv2.getRotationMatrix2D(tuple(centre), random.uniform(-8, 8), size)
    placing[:, 2] += np.multiply(_SCENE[::-1], place) - centre + random.uniform((-14, -4), (14, 4))
    return cv2.warpAffine(silhouette, placing, _SCENE[::-1]).astype(bool)


def _crop(photograph: np.ndarray, random: np.random.Generator) -> np.ndarray:
    top, left = random.integers(np.subtract(photograph.shape[:2], _SCENE) + 1)
    return photograph[top:, left:][: _SCENE[0], : _SCENE[1]]
