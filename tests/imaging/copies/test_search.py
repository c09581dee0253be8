import io

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage
from sklearn.datasets import load_digits

from msmodels.dissimilarity.classifier import labelled_images
from msmodels.imaging.copies.search import copy_groups
from msmodels.imaging.copies.seen import SeenImages
from msmodels.imaging.copies.thumbnails import all_thumbnails
from msmodels.imaging.pixels import as_pixels


def texture(number, shape=(96, 80)):
    noise = ndimage.gaussian_filter(np.random.default_rng(number).normal(size=shape), 1.5)
    return (128 + 35 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def as_jpeg(image):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=70)
    return np.asarray(Image.open(file))


def views(images):
    return all_thumbnails(map(as_pixels, images))


CHANGES = {
    "mirrored": np.fliplr,
    "turned": np.rot90,
    "shifted": lambda image: np.roll(image, (2, -3), (0, 1)),
    "cropped": lambda image: image[4:, :-3],
    "re-saved": as_jpeg,
    "resized": lambda image: np.asarray(Image.fromarray(image).resize((120, 144))),
    "16-bit": lambda image: image.astype(np.uint16) * 200,
    "all at once": lambda image: as_jpeg(np.rot90(image[::-1])[2:, 1:].copy()),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_copy_joins_its_original_and_no_other(change):
    originals = [texture(number) for number in range(8)]
    groups = copy_groups(views([*originals, *map(change, originals)]))
    assert groups.tolist() == [*range(8)] * 2
    seen = SeenImages.of([], views(originals[:4]))
    assert seen.has_copies(views(map(change, originals))).tolist() == [True] * 4 + [False] * 4


def test_a_mirrored_volume_is_a_copy():
    one, other = (texture(number, (12, 40, 40))[..., None] for number in range(2))
    assert copy_groups(all_thumbnails([one, other, one[:, ::-1]])).tolist() == [0, 1, 0]


def test_distinct_digits_shapes_and_blank_images_stay_apart():
    def polygon(rng):
        angles, image = np.linspace(0, 2 * np.pi, 7)[:-1], Image.new("L", (64, 64))
        corners = 32 + rng.uniform(16, 28, 6) * np.array([np.cos(angles), np.sin(angles)])
        ImageDraw.Draw(image).polygon(corners.T.ravel().tolist(), 255)
        return np.asarray(image)

    digits = list((15 * load_digits().images[:300]).astype(np.uint8))
    shapes = [polygon(np.random.default_rng(number)) for number in range(60)]
    blanks = [np.full((32, 32), level, np.uint8) for level in (0, 90, 255)]
    for images in (digits, shapes, blanks):
        assert len(set(copy_groups(views(images)))) == len(images)


@pytest.mark.parametrize("tile", [None, "2x2"])
def test_fit_keeps_copies_and_their_tiles_in_one_fold(tile):
    originals = [texture(number) for number in range(4)]
    training = labelled_images([*originals, *map(np.fliplr, originals)], [0, 0, 1, 1] * 2, None, tile, None)
    assert np.bincount(training.groups).tolist() == [len(training.images) // 4] * 4
