from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from skimage import data

from msmodels import DissimilarityClassifier, InputError, Picture, load
from msmodels.dissimilarity.maps import mapping
from msmodels.imaging.conforming.channels import Channels
from msmodels.imaging.large import lazy
from msmodels.imaging.large.banded import conformed
from msmodels.imaging.pixels import full_scale
from msmodels.reading.images import open_image, read_image, regions

BRICK, GRASS = data.brick(), data.grass()
MOSAIC = np.hstack([BRICK[60:210, 170:298], GRASS[60:210, 170:271]])


@pytest.fixture(scope="module")
def fitted():
    tiles = [
        Picture(picture[top : top + 64, left : left + 64], (2, 2), "µm")
        for picture in (BRICK, GRASS)
        for top in (0, 100, 200)
        for left in range(0, 400, 80)
    ]
    return DissimilarityClassifier(["texture", "colour"], shift=0).fit(tiles, ["brick"] * 15 + ["grass"] * 15)


def test_a_tile_gets_what_it_would_alone_and_a_pixel_the_mean_of_its_tiles(fitted, monkeypatch):
    monkeypatch.setattr(mapping, "_TILES_AT_ONCE", 10)
    found = fitted.map(MOSAIC)
    boxes = [
        np.s_[top : top + 64, left : left + 64] for top, left in found.to_frame()[["top", "left"]].values
    ]
    alone = fitted.predict_proba([MOSAIC[box] for box in boxes])
    np.testing.assert_allclose(found.to_frame()[["p(brick)", "p(grass)"]], alone, atol=1e-4)
    totals = np.zeros((*MOSAIC.shape, 2))
    known = np.zeros(MOSAIC.shape, bool)
    for box, probabilities, novel in zip(boxes, alone, found.tiles.novel, strict=True):
        totals[box] += probabilities
        known[box] |= not novel
    np.testing.assert_array_equal(found.mask < 2, known)
    assert totals.all()
    assert known.mean() > 0.6
    np.testing.assert_array_equal(found.mask[known], totals.argmax(axis=-1)[known])


def test_blank_places_are_novel_and_missing_ones_have_no_share(fitted):
    image, missing = np.vstack([MOSAIC, np.full_like(MOSAIC, 240)]), np.zeros((300, 229), bool)
    missing[:70, :67] = True
    found = fitted.map(Picture(image, (2, 2), "µm", nodata=missing))
    assert found.names == ["brick", "grass", "(novel)", "(no data)"]
    assert (found.mask[200:] == 2).all()
    np.testing.assert_array_equal(found.mask == 3, missing)
    assert [0, 0] not in found.corners.tolist()
    areas = found.areas()
    np.testing.assert_array_equal(areas["area"], 4 * np.bincount(found.mask.ravel()))
    assert areas["share"][2] == pytest.approx((found.mask[~missing] == 2).mean())
    assert areas["share_of_known"].sum() == pytest.approx(1)


def test_another_pixel_size_gives_the_same_map_in_the_images_own_pixels(fitted):
    usual = fitted.map(Picture(MOSAIC, (2, 2), "µm"), overlap=0)
    finer = fitted.map(Picture(MOSAIC.repeat(2, 0).repeat(2, 1), (1, 1), "µm"), overlap=0)
    np.testing.assert_array_equal(finer.mask[::2, ::2], usual.mask)
    np.testing.assert_array_equal(finer.areas()["area"], usual.areas()["area"])


def test_context_overrules_a_lone_tile(fitted):
    image = GRASS[300:492, :192].copy()
    image[64:128, 64:128] = BRICK[:64, :64]
    plain, smoothed = (fitted.map(image, context=one).cell_probabilities[2, 2, 1] for one in (False, True))
    assert smoothed > plain


def test_a_model_that_was_trained_on_whole_pictures_maps_with_its_tiles():
    model = DissimilarityClassifier("texture", tile=64).fit([BRICK[:192, :256], GRASS[:192, :256]], [0, 1])
    assert set(model.map(MOSAIC).to_frame()["width"]) == {64}
    evidence = model.evidence(MOSAIC)
    brick, grass = evidence[:, :90].mean(), evidence[:, 170:].mean()
    assert (brick - grass) * (1 - 2 * model.predict([MOSAIC])[0]) > 0.5


def test_the_evidence_lies_where_the_named_texture_is(fitted):
    for columns in (16, 48):
        image = np.hstack([BRICK[300:364, :columns], GRASS[300:364, : 64 - columns]])
        evidence = fitted.evidence(image)
        brick, grass = evidence[:, :columns].mean(), evidence[:, columns:].mean()
        assert fitted.predict([image])[0] == ("brick" if brick > grass else "grass")


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (MOSAIC, {"overlap": 1}, "overlap is 1"),
        (MOSAIC, {"tile": 1000}, "64×64"),
        (MOSAIC[:9], {}, "too little"),
        (Picture(MOSAIC, nodata=np.ones(MOSAIC.shape, bool)), {}, "missing"),
        ("absent.tif", {}, "absent.tif"),
    ],
)
def test_what_cannot_be_mapped_is_refused(fitted, image, options, message):
    with pytest.raises(InputError, match=message):
        fitted.map(image, **options)


def test_a_model_of_the_first_release_maps_once_it_is_given_a_tile():
    model = load(Path(__file__).parents[1] / "model_file/released/format-1/classifier.msm")
    with pytest.raises(InputError, match="--tile"):
        model.map(MOSAIC)
    assert model.map(MOSAIC, tile=100, overlap=0).mask.shape == MOSAIC.shape


COLOUR = data.astronaut()[:300, :90].copy()
COLOUR[250:] //= 255  # The last band alone would be read differently.


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (COLOUR, {}),
        (COLOUR, {"tile": (48, 32), "compression": "jpeg"}),
        (COLOUR, {"rowsperstrip": 7, "compression": "lzw", "predictor": True}),
        (COLOUR.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate", "tile": (16, 16)}),
        (COLOUR.transpose(2, 0, 1), {"imagej": True, "metadata": {"axes": "CYX"}}),
        (COLOUR * np.uint16(256), {"byteorder": ">"}),
        (COLOUR[..., 0].astype(np.float32), {"compression": "zlib", "rowsperstrip": 100}),
        (COLOUR[..., 0], {"extratags": [(42113, "s", 0, "0")]}),
        (np.dstack([COLOUR, COLOUR[..., 0]]), {"extrasamples": ["unassalpha"]}),
    ],
)
def test_a_tiff_that_is_read_in_bands_equals_the_whole(fitted, values, options, tmp_path, monkeypatch):
    monkeypatch.setattr(regions, "MOST_PIXELS_READ_WHOLE", 0)
    monkeypatch.setattr(lazy, "OVERVIEW_SIDE", 100)
    tifffile.imwrite(path := tmp_path / "large.tif", values, **options)
    whole, banded = read_image(path), open_image(path)
    assert lazy.is_lazy(banded.pixels)
    spec = replace(fitted.input_, channels=Channels.of(whole))
    whole, banded = conformed(whole, spec), conformed(banded, spec)
    valid = np.ones(whole.shape, bool) if whole.nodata is None else ~whole.nodata
    np.testing.assert_array_equal(banded.pixels[valid[::3, ::3]], whole.pixels[::3, ::3][valid[::3, ::3]])
    for rows in (slice(5, 70), slice(240, 290), slice(290, 300)):
        pixels, nodata = banded.band(rows)
        np.testing.assert_array_equal(False if nodata is None else nodata, ~valid[rows])
        found, expected = (own[valid[rows]] / full_scale(own.dtype) for own in (pixels, whole.pixels[rows]))
        np.testing.assert_allclose(found, expected, atol=1e-6)
