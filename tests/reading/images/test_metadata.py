"""What image files say about themselves: pixel size, channels, bit depth, LUTs, nodata and further series."""

import math

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import distance_transform_edt

from msmodels.errors import InputError
from msmodels.imaging.lengths import unit_named
from msmodels.imaging.nodata.filling import fill
from msmodels.reading.images import read_image
from msmodels.reading.images.decoding import decode
from msmodels.reading.images.display import COLOUR_MAPPED, FILLED
from msmodels.reading.settings import ImageReading

CHANNELS = ImageReading(pages="channels")
RAMP = np.arange(256, dtype=np.uint8)
DARK, FULL = np.zeros_like(RAMP), np.full_like(RAMP, 255)
GEO_TAGS = [(33550, "d", 3, (30.0, 30.0, 0.0)), (34735, "H", 4, (1, 1, 0, 0)), (34737, "s", 0, "WGS 84|")]


def size_of(path):
    picture = read_image(path)
    return picture.spacing, picture.unit


@pytest.fixture
def stains(rng):
    return rng.integers(0, 4096, (4, 24, 36), dtype=np.uint16)


@pytest.fixture
def save_series(tmp_path):
    def save_series(*series, ome=False):
        with tifffile.TiffWriter(tmp_path / "series.tif", ome=ome) as tiff:
            for values, options in series:
                tiff.write(values, **options)
        return tmp_path / "series.tif"

    return save_series


@pytest.mark.parametrize(
    ("unit", "spellings"),
    [
        ("µm", ["um", "micron", "Microns", "\u03bcm", "\u00b5m", "\\u00B5m", " micrometres"]),
        ("Å", ["A", "\u00c5", "\u212b", "\\u00C5", "angstrom", "Ångströms"]),
        ("inch", ["inches", "in"]),
        ("m", ["meter", "metres"]),
        (None, ["pixel", "pixels", "", " ", "?", "ms", "a.u.", None]),
    ],
)
def test_a_unit_has_one_spelling(unit, spellings):
    assert {unit_named(spelling) for spelling in spellings} == {unit}


@pytest.mark.parametrize("unit", ["pixel", " ", "furlong"])
def test_what_is_no_unit_of_length_gives_only_a_volumes_proportions(save, grey, stains, unit):
    assert size_of(save("a.tif", grey, imagej=True, resolution=(2, 2), metadata={"unit": unit})) == (
        None,
        None,
    )
    volume = save("b.tif", stains, imagej=True, metadata={"axes": "ZYX", "unit": unit, "spacing": 3})
    assert size_of(volume) == ((3, 1, 1), None)


@pytest.mark.parametrize("imagej", [True, False])
def test_axes_are_converted_to_the_unit_of_x(save, grey, imagej):
    path = save("a.tif", grey, imagej=imagej, resolution=(2, 4), metadata={"unit": "nm", "yunit": "\\u00C5"})
    assert size_of(path) == (pytest.approx((0.025, 0.5)), "nm")


@pytest.mark.parametrize(("density", "per", "size"), [(20_000, "centimeter", 0.5), (254, "inch", 100)])
def test_resolution_tags_are_a_calibration(save, grey, density, per, size):
    path = save("a.tif", grey, resolution=(density, density / 2), resolutionunit=per)
    assert size_of(path) == (pytest.approx((2 * size, size)), "µm")


@pytest.mark.parametrize(
    ("density", "per"),
    [(n, "inch") for n in (0, 1, 72, 96)]
    + [(n, "centimeter") for n in (1, 28, 28.35, 37, 38)]
    + [(500, "none")],
)
def test_a_screens_density_is_no_calibration(save, grey, density, per):
    assert size_of(save("a.tif", grey, resolution=(density, density), resolutionunit=per)) == (None, None)


def test_a_screens_density_is_no_calibration_once_imagej_has_saved_it(save, grey):
    path = save("a.tif", grey, imagej=True, resolution=(72, 72), metadata={"unit": "inch"})
    assert size_of(path) == (None, None)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp"])
def test_other_formats_are_calibrated_above_400_dpi(save, grey, name):
    assert size_of(save(name, grey, dpi=(400, 400))) == (None, None)
    assert size_of(save(name, grey, dpi=(2540, 2540))) == (pytest.approx((10, 10)), "µm")


def test_a_stack_without_a_depth_step_keeps_its_pixel_size(save, stains):
    path = save("a.ome.tif", stains, metadata={"axes": "ZYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25})
    assert size_of(path) == (pytest.approx((math.nan, 0.25, 0.5), nan_ok=True), "µm")


def test_ome_names_its_channels_unless_it_only_numbers_them(save, stains):
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "Channel 2", "C2", "488"]}}
    assert read_image(save("a.ome.tif", stains, metadata=metadata)).channel_names == ("DAPI", "", "", "488")
    for name, expected in [("GFP", ("GFP",)), ("Channel:0:0", None)]:
        path = save("b.ome.tif", stains[0], metadata={"Channel": {"Name": name}})
        assert read_image(path).channel_names == expected


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["DAPI", "Alexa 488"], ("DAPI", "Alexa 488")),
        (["dapi.tif", "gfp.tif"], ("", "")),
        (["B02_dapi", "B02_gfp"], ("", "")),
        (["C1-cells", "C2-cells"], ("", "")),
        (["field7 red", "field7 blue"], ("", "")),
        (["c:1/2 - scan", "c:2/2 - scan"], ("", "")),
    ],
)
def test_imagej_labels_name_channels_unless_they_name_files(save, stains, labels, names):
    path = save("field7.tif", stains[:2], imagej=True, metadata={"axes": "CYX", "Labels": labels})
    assert read_image(path).channel_names == names


def test_pictures_in_grey_or_colour_have_no_channel_names(save, grey, rgb):
    paths = [save(name, image) for name in ("a.png", "a.tif", "a.npy", "a.ome.tif") for image in (grey, rgb)]
    paths.append(
        save("b.tif", np.dstack([grey, grey]), photometric="minisblack", extrasamples=["unassalpha"])
    )
    assert {read_image(path).channel_names for path in paths} == {None}


@pytest.mark.parametrize("count", [2, 3, 4])
def test_measurements_that_are_equal_or_saturated_are_all_kept(save, count):
    planes = np.full((count, 6, 8), 255, np.uint8)
    last = np.moveaxis(planes, 0, -1)
    pictures = [
        read_image(save("a.ome.tif", planes, metadata={"axes": "CYX"})),
        read_image(save("b.tif", planes, imagej=True, metadata={"axes": "CYX"})),
        read_image(save("c.tif", planes, photometric="minisblack", metadata=None), CHANNELS),
        read_image(save("d.tif", last, photometric="minisblack", planarconfig="contig")),
    ]
    assert {(each.pixels.shape, each.channel_names) for each in pictures} == {(last.shape, ("",) * count)}


@pytest.mark.parametrize("metadata", [{}, {"axes": "CYX"}])
def test_four_planes_that_tifffile_stored_as_rgba_are_measurements(save, stains, metadata):
    planes = stains.astype(np.uint8)
    picture = read_image(save("a.tif", planes, photometric="rgb", planarconfig="separate", metadata=metadata))
    assert_array_equal(picture.pixels, np.moveaxis(planes, 0, -1))
    assert picture.channel_names == ("",) * 4


def test_a_model_of_measurements_does_not_take_a_bare_arrays_fourth_channel_for_alpha(save, stains):
    values = np.moveaxis(stains.astype(np.uint8), 0, -1)
    assert_array_equal(read_image(save("a.tif", values), default_pages="channels").pixels, values)


def test_a_models_pages_apply_only_where_nothing_else_says(save, stains):
    bare = save("a.tif", stains, photometric="minisblack", metadata=None)
    stated = save("b.tif", stains, imagej=True, metadata={"axes": "ZYX"})
    assert read_image(bare, default_pages="channels").pixels.shape == (24, 36, 4)
    assert read_image(save("a.npy", stains), default_pages="depth").pixels.shape == (4, 24, 36, 1)
    assert read_image(bare, CHANNELS, default_pages="depth").pixels.shape == (24, 36, 4)
    assert read_image(stated, default_pages="channels").pixels.shape == (4, 24, 36, 1)


@pytest.mark.parametrize("name", ["a.npy", "a.tif"])
@pytest.mark.parametrize(
    ("stored", "read"),
    [((32, 32, 200),) * 2, ((200, 32, 32), (32, 32, 200)), ((20, 24, 90),) * 2, ((6, 20, 600), (20, 600, 6))],
)
def test_channels_are_on_the_end_that_leaves_a_square_image(save, name, stored, read):
    assert read_image(save(name, np.zeros(stored, np.uint8)), CHANNELS).pixels.shape == read


def test_an_array_with_channels_on_either_end_is_asked_about(save):
    path = save("a.npy", np.zeros((10, 14, 20), np.uint8))
    with pytest.raises(InputError, match=r"10 or 20 channels.*channels-first"):
        read_image(path, CHANNELS)
    assert read_image(path, ImageReading(pages="channels-first")).pixels.shape == (14, 20, 10)
    assert read_image(path, ImageReading(pages="channels-last")).pixels.shape == (10, 14, 20)


@pytest.mark.parametrize("maxval", [3, 255, 1023])
def test_a_pgm_keeps_its_stored_values_and_its_picture_reaches_white(save, maxval):
    path = save("a.pgm", f"P2 3 1 {maxval}\n0 1 {maxval}\n")
    picture = read_image(path)
    assert decode(path, None).values.ravel().tolist() == [0, 1, maxval]
    assert picture.pixels.max() == np.iinfo(picture.pixels.dtype).max
    assert picture.full_range == (maxval != 255)


def test_values_that_are_read_as_stored_have_no_known_range(save, stains):
    assert not read_image(save("a.ome.tif", stains[0], metadata={"SignificantBits": 12})).full_range


def with_palette(indices, *colours):
    image = Image.fromarray(indices)
    image.putpalette(np.stack(colours, axis=1).tobytes())
    return image


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp"])
@pytest.mark.parametrize(
    "lut",
    [(DARK, DARK, RAMP), (RAMP, RAMP // 2, DARK), (~RAMP, FULL, ~RAMP), (DARK, RAMP.clip(0, 127) * 2, DARK)],
)
def test_a_ramp_of_one_hue_only_tints(save, grey, name, lut):
    assert_array_equal(read_image(save(name, with_palette(grey, *lut))).pixels[..., 0], grey)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.gif"])
def test_reordered_and_sparse_palettes_are_the_picture(save, grey, rng, name):
    shuffled, sparse = rng.permutation(RAMP), RAMP[:16] ** 2
    for indices, greys in [(grey, ~RAMP), (grey, shuffled), (grey % 16, sparse)]:
        picture = read_image(save(name, with_palette(indices, greys, greys, greys)))
        assert_array_equal(picture.pixels[..., 0], greys[indices])
    greens = read_image(save(name, with_palette(grey % 16, DARK[:16], sparse, DARK[:16])))
    assert_array_equal(greens.pixels[..., 1], sparse[grey % 16])


def test_a_colour_map_is_shown_with_a_note_unless_the_file_holds_measurements(save, grey):
    lut = (RAMP, DARK, ~RAMP)
    assert read_image(save("a.png", with_palette(grey, *lut))).notes == (COLOUR_MAPPED,)
    for kind in ("imagej", "ome"):
        path = save("a.tif", grey, colormap=np.stack(lut).astype(np.uint16) * 257, **{kind: True})
        assert_array_equal(read_image(path).pixels[..., 0], grey)


def test_imagejs_inverting_lut_only_displays(save, grey):
    path = save("a.tif", grey, photometric="miniswhite", description="ImageJ=1.54\n", metadata=None)
    assert_array_equal(read_image(path).pixels[..., 0], grey)


@pytest.fixture
def read_geotiff(save):
    return lambda values, nodata: read_image(
        save("a.tif", values, extratags=[*GEO_TAGS, (42113, "s", 0, nodata)])
    )


@pytest.mark.parametrize(
    ("dtype", "stored", "declared"),
    [
        ("f4", -9999, "-9999"),
        ("f4", math.nan, "nan"),
        ("f4", np.finfo("f4").min, "-3.40282e+38"),
        ("f8", np.finfo("f8").min, "-1.7976931348623157e+308"),
        ("i2", -32768, "-32768"),
        ("u2", 65535, "65535"),
    ],
)
def test_nodata_is_marked_and_filled_from_its_neighbours(read_geotiff, stains, dtype, stored, declared):
    values = stains[0].astype(dtype)
    assert read_geotiff(values, declared).nodata is None
    values[:, :3] = stored
    picture = read_geotiff(values, declared)
    assert_array_equal(picture.nodata, np.broadcast_to(np.arange(36) < 3, (24, 36)))
    assert_array_equal(picture.pixels[..., 0], stains[0][:, np.arange(36).clip(3)])
    assert picture.notes == (FILLED,)


def test_a_colour_is_nodata_only_in_all_its_channels(read_geotiff):
    colours = np.array([[[0, 0, 0], [200, 0, 0]]], np.uint8)
    assert read_geotiff(colours, "0").nodata.tolist() == [[True, False]]


def test_an_image_of_nothing_but_nodata_is_read(read_geotiff):
    picture = read_geotiff(np.full((5, 6), np.nan, np.float32), "nan")
    assert picture.nodata.all()
    assert not picture.pixels.any()


@pytest.mark.parametrize("shape", [(270, 800), (3, 70, 200)])
def test_filling_by_blocks_is_exact_near_valid_pixels_and_complete_elsewhere(shape):
    missing = np.ones(shape, bool)
    missing[..., 60:66] = False
    values = np.where(missing, -1, np.arange(missing.size).reshape(shape))[..., None]
    distance, nearest = distance_transform_edt(missing, return_indices=True)
    expected = values[tuple(nearest)]
    fill(values, missing)
    assert_array_equal(values[distance <= 8], expected[distance <= 8])
    assert values.min() >= 0


def test_geo_tags_can_be_written_again(save, grey):
    tags = read_image(save("a.tif", grey, extratags=GEO_TAGS)).geo_tags
    with tifffile.TiffFile(save("b.tif", grey, extratags=tags)) as tiff:
        assert [tiff.pages.first.tags[code].value for code, *_ in GEO_TAGS] == [tag[3] for tag in GEO_TAGS]


def test_a_stack_beside_a_larger_overview_is_refused_by_name(save_series, stains):
    stack = stains, {"metadata": {"axes": "ZYX", "Name": "stack"}}
    overview = stains[0].repeat(4, 0).repeat(4, 1), {"metadata": {"Name": "overview"}}
    with pytest.raises(InputError, match=r"2 separate images.*stack, overview"):
        read_image(save_series(stack, overview, ome=True))


@pytest.mark.parametrize(("ome", "options"), [(True, {}), (False, {}), (False, {"metadata": None})])
def test_a_smaller_region_is_refused_and_a_smaller_copy_is_not(save_series, stains, ome, options):
    large = stains[0].repeat(2, 0).repeat(2, 1)
    with pytest.raises(InputError, match="2 separate images"):
        read_image(save_series((large, options), (stains[1], options), ome=ome))
    picture = read_image(save_series((large, options), (stains[0], options), ome=ome))
    assert_array_equal(picture.pixels[..., 0], large)


def test_marked_thumbnails_and_pyramid_levels_are_passed_over(save_series, grey):
    for first in ({}, {"subifds": 1}):
        path = save_series((grey, first), (grey[::2, ::2], {"subfiletype": 1}))
        assert_array_equal(read_image(path).pixels[..., 0], grey)


def test_an_image_does_not_take_its_thumbnails_pixel_size(save_series, grey):
    def series(values, name, size):
        return values, {"metadata": {"Name": name, "PhysicalSizeX": size, "PhysicalSizeY": size}}

    path = save_series(series(grey[::4, ::4], "thumbnail", 2), series(grey, "cells", 0.5), ome=True)
    assert_allclose(read_image(path).spacing, 0.5)
