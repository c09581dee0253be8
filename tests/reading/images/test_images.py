import struct
import subprocess
import sys
import tracemalloc
import zlib
from contextlib import suppress

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from msmodels.errors import InputError
from msmodels.reading.images import read_image
from msmodels.reading.images.display import BLENDED, TURNED
from msmodels.reading.settings import ImageReading

DEPTH, CHANNELS = ImageReading(pages="depth"), ImageReading(pages="channels")


def pixels(path, *reading):
    return read_image(path, *reading).pixels.squeeze()


@pytest.fixture
def deep(rng):
    return rng.integers(0, 65_536, (24, 36, 3), dtype=np.uint16)


@pytest.fixture
def stack(rng):
    return rng.integers(0, 256, (5, 24, 36), dtype=np.uint8)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.png", {}),
        ("a.bmp", {}),
        ("a.ppm", {}),
        ("a.npy", {}),
        ("a.webp", {"lossless": True}),
        ("a.tif", {"compression": "lzw", "tile": (16, 16)}),
        ("a.tif", {"compression": "zstd", "bigtiff": True, "byteorder": ">"}),
        ("png é called.JPG", {"format": "PNG"}),
        ("a.Tiff", {}),
    ],
)
def test_lossless_formats_give_their_pixels(save, grey, rgb, name, options):
    assert_array_equal(pixels(save(name, rgb, **options)), rgb)
    assert_array_equal(pixels(save(name, grey, **options)), grey)


def test_jpeg_agrees_with_opencv(save, rgb):
    path = save("a.jpg", rgb, progressive=True)
    assert_allclose(pixels(path), cv2.imread(str(path))[..., ::-1], atol=1)


@pytest.mark.parametrize("ending", [".png", ".pnm", ".tiff"])
def test_sixteen_bits_are_all_kept(save, deep, ending):
    assert_array_equal(pixels(save("colour", cv2.imencode(ending, deep[..., ::-1])[1].tobytes())), deep)
    assert_array_equal(pixels(save("grey", cv2.imencode(ending, deep[..., 0])[1].tobytes())), deep[..., 0])


def test_twelve_bits_reach_white(save):
    ramp = np.linspace(0, 4095, 64 * 48).reshape(48, 64).round().astype(np.uint16)
    jpeg = save("a.jpg", imagecodecs.jpeg8_encode(ramp, level=100, bitspersample=12))
    pgm = save("a.pgm", b"P5 64 48 4095\n" + ramp.astype(">u2").tobytes())
    for path in (jpeg, pgm):
        assert_allclose(pixels(path) / 65535, ramp / 4095, atol=1e-3)


def test_floats_and_signed_values_are_kept(save, rng):
    values = rng.normal(0, 1000, (8, 9)).astype(np.float32)
    assert_array_equal(pixels(save("a.tif", values)), values)
    assert_array_equal(pixels(save("b.tif", values.astype(np.int16))), values.astype(np.int16))


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp", "a.pbm"])
def test_one_bit_is_black_and_white(save, grey, name):
    assert_array_equal(pixels(save(name, Image.fromarray(grey > 99))), (grey > 99) * 255)


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.bmp", "a.tif"])
def test_a_palette_gives_its_colours(save, rgb, name):
    image = Image.fromarray(rgb).quantize(16)
    assert_array_equal(pixels(save(name, image)), np.asarray(image.convert("RGB")))


def test_ink_becomes_light(save, grey, rgb):
    assert_array_equal(pixels(save("a.tif", 255 - grey, photometric="miniswhite")), grey)
    assert_array_equal(pixels(save("b.tif", grey > 99, photometric="miniswhite")), (grey <= 99) * 255)
    cmyk = Image.frombytes("CMYK", (36, 24), np.dstack([rgb, grey]).tobytes())
    assert_allclose(pixels(save("c.tif", cmyk)), np.asarray(cmyk.convert("RGB")), atol=1)
    red = Image.new("CMYK", (8, 8), (0, 255, 255, 0))
    assert_allclose(pixels(save("d.jpg", red))[0, 0], (255, 0, 0), atol=2)


def test_planar_colour_is_interleaved(save, rgb):
    path = save("a.tif", np.moveaxis(rgb, -1, 0), photometric="rgb", planarconfig="separate")
    assert_array_equal(pixels(path), rgb)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_transparency_is_blended_onto_grey_and_opaque_alpha_is_dropped(save, rgb, grey, name):
    image = Image.fromarray(np.dstack([rgb, grey]))
    expected = Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image).convert("RGB")
    picture = read_image(save(name, image))
    assert_allclose(picture.pixels, np.asarray(expected), atol=1)
    assert picture.notes == (BLENDED,)
    picture = read_image(save(name, Image.fromarray(rgb).convert("RGBA")))
    assert_array_equal(picture.pixels, rgb)
    assert picture.notes == ()


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_a_transparent_palette_entry_is_grey(save, name):
    image = Image.fromarray(np.array([[0, 1]], np.uint8))
    image.putpalette([0, 0, 0, 255, 0, 0])
    assert pixels(save(name, image, transparency=0)).tolist() == [[128, 128, 128], [255, 0, 0]]


def test_a_fourth_measured_channel_is_not_alpha(save, deep):
    four = np.dstack([deep, deep[::-1, :, 0]])
    assert_array_equal(pixels(save("a.tif", four)), four)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_exif_rotation_is_applied(save, rgb, name, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    stored = Image.open(save(f"plain-{name}", Image.fromarray(rgb))).copy()
    stored.info["exif"] = exif.tobytes()
    picture = read_image(save(name, Image.fromarray(rgb), exif=exif))
    assert_array_equal(picture.pixels, np.asarray(ImageOps.exif_transpose(stored)))
    assert picture.notes == (TURNED,)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_damaged_exif_is_passed_over(save, rgb, name):
    assert pixels(save(name, rgb, exif=b"Exif\0\0nonsense here")).shape == rgb.shape


def test_imagej_gives_axes_and_spacing(save, stack):
    both = np.stack([stack, stack[::-1]], axis=1)
    metadata = {"axes": "ZCYX", "spacing": 2.0, "unit": "um"}
    picture = read_image(save("a.tif", both, imagej=True, resolution=(4, 2), metadata=metadata))
    assert_array_equal(picture.pixels, np.moveaxis(both, 1, -1))
    assert (picture.spacing, picture.unit) == ((2, 0.5, 0.25), "µm")


def test_ome_gives_axes_and_spacing(save, stack):
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 500, "PhysicalSizeZUnit": "nm"}
    picture = read_image(save("a.ome.tif", stack[:2], metadata={"axes": "ZYX", **sizes}))
    assert (picture.pixels.shape, picture.spacing, picture.unit) == ((2, 24, 36, 1), (0.5, 0.25, 0.25), "µm")
    assert pixels(save("b.ome.tif", stack, metadata={"axes": "CYX"})).shape == (24, 36, 5)


def test_pages_without_metadata_are_asked_about(save, stack, tmp_path):
    for plane in stack:
        tifffile.imwrite(tmp_path / "appended.tif", plane, append=True)
    for path in (save("a.tif", stack, metadata=None), save("a.npy", stack), tmp_path / "appended.tif"):
        with pytest.raises(InputError, match=f"{path.name}.*--pages depth or --pages channels"):
            read_image(path)
        assert_array_equal(read_image(path, DEPTH).pixels, stack[..., None])
        assert_array_equal(read_image(path, CHANNELS).pixels, np.moveaxis(stack, 0, -1))


def test_three_slices_stored_as_colour_planes_can_be_depth(save, stack):
    path = save("a.tif", stack[:3], photometric="rgb", planarconfig="separate")
    assert read_image(path, DEPTH).pixels.shape == (3, 24, 36, 1)


def test_exotic_files_are_refused_by_name(save, stack, rgb):
    frames = [Image.fromarray(plane) for plane in stack]
    refusals = {
        save("a.gif", frames[0], save_all=True, append_images=frames[1:]): "animation",
        save("b.tif", rgb, photometric="cielab"): "CIELAB",
        save("c.tif", np.stack([stack, stack]), imagej=True, metadata={"axes": "TZYX"}): "time point",
        save("d.heic", b"\0\0\0\x18ftypheic"): "HEIF or AVIF image, which cannot be read",
        save("e.npy", np.array([["a"]])): "not an image",
        save("f.npy", np.full((4, 4), np.nan)): "NaN",
        save("g.png"): "empty",
    }
    for path, reason in refusals.items():
        with pytest.raises(InputError, match=f"{path.name}: .*{reason}"):
            read_image(path)


@pytest.mark.parametrize("kept", [0.3, 0.7])
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp", "a.gif", "a.webp", "a.ppm", "a.npy"])
def test_a_truncated_file_is_refused(save, rgb, name, kept):
    content = save(name, np.tile(rgb, (3, 3, 1))).read_bytes()
    with pytest.raises(InputError, match=name):
        read_image(save(name, content[: int(kept * len(content))]))


@pytest.mark.parametrize("options", [{"metadata": None}, {"imagej": True}, {"ome": True}, {}])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_truncated_stack_never_loses_slices_silently(save, stack, options, compression):
    content = save("a.tif", stack, compression=compression, **options).read_bytes()
    for length in range(8, len(content), 97):
        with suppress(InputError):
            assert_array_equal(pixels(save("cut.tif", content[:length]), DEPTH), stack)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.npy"])
@given(st.integers(0, 250), st.binary(min_size=1, max_size=3))
def test_a_damaged_header_gives_a_picture_or_a_message(save, rgb, name, place, damage):
    content = bytearray(save(name, rgb).read_bytes())
    content[place : place + len(damage)] = damage
    with suppress(InputError):
        assert read_image(save(name, bytes(content))).pixels.size


def test_a_tiff_that_claims_more_tiles_than_it_holds_is_refused(save, grey):
    path = save("a.tif", grey, tile=(16, 16), metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags["ImageWidth"].overwrite(16_000_000)
    with pytest.raises(InputError, match="pixels are missing"):
        read_image(path)


def test_a_large_tiff_is_held_once(save):
    image = np.zeros((4000, 4000, 3), np.uint8)
    image[..., 0] = 9
    path = save("a.tif", image, compression="zlib", tile=(256, 256))
    tracemalloc.start()
    read_image(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * image.nbytes


UNDER_A_MEMORY_CAP = """
import resource, sys
from msmodels.errors import InputError
from msmodels.reading.images import read_image
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 2**28, size + 2**28))
for path in sys.argv[1:]:
    try:
        read_image(path)
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap needs Linux")
def test_a_header_past_the_limit_is_refused_before_memory_is_allocated(save, grey):
    side = 60_000
    png, jpeg, gif, bmp = (
        bytearray(save(f"a.{end}", grey).read_bytes()) for end in ("png", "jpg", "gif", "bmp")
    )
    struct.pack_into(">II", png, 16, side, side)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    struct.pack_into("<HH", gif, 6, side, side)
    struct.pack_into("<II", bmp, 18, side, side)
    paths = [
        save(str(n), bytes(each)) for n, each in enumerate((png, jpeg, gif, bmp, b"P5 60000 60000 255\n"))
    ]
    paths.append(save("a.tif", grey, metadata=None))
    with tifffile.TiffFile(paths[-1], mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[tag].overwrite(10 * side)
    paths.append(save("a.npy", b""))
    with paths[-1].open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "u1", "fortran_order": False, "shape": (side, side)}
        )

    command = [sys.executable, "-c", UNDER_A_MEMORY_CAP, *paths]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    whole = "3,600,000,000 pixels, and the limit is 1,000,000,000"
    by_region = "360,000,000,000 pixels, and the limit is 100,000,000,000"
    assert lines == [
        f"{path}: The image has {by_region if path.suffix == '.tif' else whole}." for path in paths
    ]
