"""A model converts a new image where the answer is certain, and otherwise refuses it."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from msmodels import DissimilarityClassifier, MSSLSegmenter, Picture, load
from msmodels.errors import InputError
from msmodels.imaging.conforming.input_spec import ImageSummary, InputSpec, as_picture
from msmodels.imaging.lengths import parse_pixel_size
from msmodels.reading.datasets import read_dataset
from msmodels.reading.images import with_overrides, with_pixel_size
from msmodels.reading.labels import list_labelled
from msmodels.reading.settings import ImageReading, LabelReading
from tests.model_file.specimens import RELEASED

STAINS = ("DAPI", "GFP", "RFP")


def spots(seed, side=64):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), 3)
    return field > np.quantile(field, 0.8)


def exposure(seed, bits, background=0.1, signal=0.55, noise=0.02):
    """Bright spots, from a camera of so many bits."""
    shares = np.random.default_rng(seed).normal(background + signal * spots(seed), noise)
    return (shares.clip(0, 1) * (2**bits - 1)).astype(np.uint8 if bits == 8 else np.uint16)


def stained(seed, names=STAINS):
    return Picture(np.dstack([exposure(seed + 9 * c, 12) for c in range(len(names))]), channel_names=names)


def trained_on(images, labelled="pixels"):
    summaries = [ImageSummary.of(as_picture(image)) for image in images]
    return InputSpec.fit(summaries, [f"image {at}" for at in range(len(summaries))], labelled)


def sized(image, size, unit="µm"):
    return Picture(image, (size, size), unit)


@pytest.mark.parametrize("background", [0.1, 0.4])
@pytest.mark.parametrize(
    ("trained", "given"),
    [(8, 10), (8, 12), (8, 14), (12, 8), (12, 10), (12, 14), (12, 16), (14, 12), (16, 12), (16, 14)],
)
def test_another_bit_depth_is_refused(trained, given, background):
    spec = trained_on([exposure(seed, trained, background) for seed in range(3)])
    spec.conform(exposure(7, trained, background))
    with pytest.raises(InputError, match=r"bit.depth"):
        spec.conform(exposure(7, given, background))


@pytest.mark.parametrize(("bits", "dtype"), [(10, "u2"), (12, "u2"), (12, "i2"), (12, "f4")])
def test_noise_over_a_cameras_whole_range_is_no_dark_frame(grey, rng, bits, dtype):
    with pytest.raises(InputError, match="fewer bits"):
        trained_on([grey]).conform(rng.integers(0, 2**bits, grey.shape).astype(dtype))


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_counts_of_another_depth_are_refused_in_any_type(dtype):
    with pytest.raises(InputError, match="--bit-depth"):
        trained_on([exposure(0, 8)]).conform(exposure(1, 12).astype(dtype))


@pytest.mark.parametrize("trained", [8, 12, 16])
@pytest.mark.parametrize(("background", "noise"), [(0, 0), (0.001, 0.001), (0.01, 0.002), (0.1, 0.02)])
def test_a_dark_or_empty_field_passes(trained, background, noise):
    spec = trained_on([exposure(seed, trained) for seed in range(3)])
    for bits in {trained, 16 if trained == 8 else trained}:
        field = exposure(7, bits, background, 0, noise)
        if bits == trained or field.max() > 255:
            assert_array_equal(spec.conform(field).pixels[..., 0], field)


@pytest.mark.parametrize("signal", [0.02, 0.9])
def test_a_weak_or_strong_signal_on_the_usual_background_passes(signal):
    spec = trained_on([exposure(seed, 16, 0.01, 0.2, 0.001) for seed in range(3)])
    image = exposure(7, 16, 0.01, signal, 0.001)
    assert_array_equal(spec.conform(image).pixels[..., 0], image)


def test_a_stated_bit_depth_converts_the_image():
    spec = trained_on([exposure(0, 8)])
    picture = with_overrides(as_picture(exposure(1, 12)), ImageReading(bit_depth=12))
    assert_allclose(spec.conform(picture).pixels[..., 0] / 65535, exposure(1, 8) / 255, atol=1 / 255)
    dark = with_overrides(as_picture(exposure(1, 12)), ImageReading(bit_depth=16))
    assert_array_equal(spec.conform(dark).pixels[..., 0], exposure(1, 12))
    with pytest.raises(InputError, match="10 bits cannot hold"):
        with_overrides(as_picture(exposure(1, 12)), ImageReading(bit_depth=10))


@pytest.mark.parametrize("signal", [0, 0.55])
@pytest.mark.parametrize(("trained", "given"), [(12, 10), (12, 12), (12, 14), (12, 16), (14, 12), (16, 12)])
def test_a_stated_bit_depth_converts_for_a_model_that_was_told_none(trained, given, signal):
    spec = trained_on([exposure(seed, trained) for seed in range(3)])
    told = with_overrides(as_picture(exposure(7, given, signal=signal)), ImageReading(bit_depth=given))
    converted = spec.conform(told)
    assert_allclose(converted.pixels[..., 0], exposure(7, trained, signal=signal), atol=2**trained / 500)
    assert_array_equal(spec.conform(converted).pixels, converted.pixels)


def test_floats_about_zero_are_refused_by_a_model_of_8_bits():
    with pytest.raises(InputError, match="not an export"):
        trained_on([exposure(0, 8, 0.3)]).conform(exposure(1, 8, 0.3) / 127.5 - 1)


def test_a_model_remembers_the_bit_depth_that_it_was_told():
    told = with_overrides(as_picture(exposure(0, 12)), ImageReading(bit_depth=12))
    assert_array_equal(trained_on([told]).conform(exposure(0, 12)).pixels, told.pixels)


@pytest.mark.parametrize("depths", [(8, 12), (8, 14), (12, 16), (12, 14), (10, 12)])
def test_training_images_of_mixed_depths_are_refused(depths):
    images = [exposure(seed, depths[seed % 2]) for seed in range(6)]
    with pytest.raises(InputError, match="fewer bits than the others"):
        DissimilarityClassifier().fit(images, [0, 1] * 3)
    with pytest.raises(InputError, match="fewer bits than the others"):
        MSSLSegmenter().fit(images, [spots(seed) for seed in range(6)])


def test_training_images_may_vary_in_exposure_and_be_empty():
    series = [(exposure(seed, 16) / 1.6**seed).astype(np.uint16) for seed in range(8)]
    images = [*series, exposure(9, 16, 0.001, 0, 0.0005)]
    spec = trained_on(images)
    assert all(np.array_equal(spec.conform(image).pixels[..., 0], image) for image in images)
    assert not trained_on([exposure(0, 8), exposure(1, 16)]).values.eight_bit


def test_channels_are_taken_by_name():
    spec, picture = trained_on([stained(0)]), stained(1, (*STAINS, "Cy5"))
    shuffled = Picture(picture.pixels[..., [3, 1, 0, 2]], channel_names=("Cy5", "gfp", "DAPI", "RFP"))
    assert_array_equal(spec.conform(shuffled).pixels, picture.pixels[..., :3])
    assert_array_equal(spec.conform(picture.pixels[..., :3]).pixels, picture.pixels[..., :3])


@pytest.mark.parametrize(
    "image",
    [
        stained(1, ("DAPI", "GFP", "Cy5")),
        stained(1, ("DAPI",)),
        stained(1, ("",) * 4),
        stained(1, ("",) * 4).pixels,
        exposure(1, 12),
    ],
)
def test_other_channels_are_refused(image):
    with pytest.raises(InputError, match="trained on 3 channels named DAPI, GFP, RFP"):
        trained_on([stained(0)]).conform(image)


def test_stains_without_names_do_not_convert_to_or_from_grey():
    with pytest.raises(InputError, match="has 1 channel"):
        trained_on([stained(0).pixels]).conform(exposure(1, 12))
    with pytest.raises(InputError, match="has 3 channels"):
        trained_on([exposure(1, 12)]).conform(stained(0))
    assert not trained_on([stained(0).pixels]).conform(np.zeros((8, 8), np.uint16)).pixels.any()


@pytest.mark.parametrize("other", [stained(1, STAINS[::-1]), exposure(1, 12)])
def test_training_images_must_have_the_same_channels(other):
    with pytest.raises(InputError, match=r"differ in their channels.*image 1"):
        trained_on([stained(0), other])


def test_a_model_knows_what_pages_are():
    assert trained_on([stained(0)]).pages == "channels"
    assert trained_on([np.zeros((5, 8, 8, 1))]).pages == "depth"
    assert trained_on([exposure(0, 8)]).pages is None


@pytest.mark.parametrize(("size", "unit"), [(0.25, "µm"), (250, "nm"), (2500, "Å"), (0.00025, "mm")])
def test_pixel_sizes_are_compared_in_one_unit(size, unit):
    image = exposure(0, 8)
    spec = trained_on([sized(image, 0.5), sized(image, 500, "nm")])
    assert spec.magnification(sized(image, size, unit)) == pytest.approx(2)
    assert spec.magnification(sized(image, 1, None)) is None
    with pytest.raises(InputError, match="--pixel-size"):
        spec.conform(sized(image, 1000 * size, unit))


def test_training_images_must_have_one_pixel_size():
    with pytest.raises(InputError, match=r"0.25 µm in image 1, and 0.5 µm in image 0"):
        trained_on([sized(exposure(0, 8), 0.5), sized(exposure(1, 8), 0.25)])


def test_a_classifier_resamples_to_its_pixel_size():
    image = exposure(0, 8)
    finer = sized(np.kron(image, np.ones((4, 4), np.uint8)), 125, "nm")
    spec = trained_on([sized(image, 0.5)], "image")
    assert_array_equal(spec.conform(spec.conform(finer)).pixels[..., 0], image)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("0.65um", ((0.65,), "µm")), ("0,65 µm/px", ((0.65,), "µm")), ("50 × 4x4 NM", ((50, 4, 4), "nm"))],
)
def test_a_pixel_size_is_read_as_typed(text, expected):
    assert parse_pixel_size(text) == expected


@pytest.mark.parametrize("text", ["0.65", "0um", "3 parsecs", "um"])
def test_a_pixel_size_needs_a_number_and_a_unit(text):
    with pytest.raises(ValueError, match="should be"):
        ImageReading(pixel_size=text)


def test_a_pixel_size_keeps_a_volumes_depth():
    volume, reading = np.zeros((3, 4, 4, 1), np.uint8), ImageReading(pixel_size="500nm")
    assert with_pixel_size(Picture(volume, (2, 1, 1), "µm"), reading.pixel_size).spacing == (2000, 500, 500)
    assert math.isnan(with_pixel_size(Picture(volume), reading.pixel_size).spacing[0])


def test_a_mosaic_is_refused_unless_the_classifier_cuts_tiles(tmp_path):
    images, labels = (
        [exposure(seed, 8, noise=0.02 + 0.1 * (seed % 2))[:24, :24] for seed in range(4)],
        [0, 1] * 2,
    )
    mosaic = np.tile(images[0], (4, 4))
    DissimilarityClassifier("colour").fit(images, labels).save(tmp_path / "model.msm")
    with pytest.raises(InputError, match=r"Image 1: The image is 96×96.*about 24 pixels across.*--map"):
        load(tmp_path / "model.msm").predict([images[0], mosaic])
    assert len(load(tmp_path / "model.msm").predict([mosaic], shift=4)) == 1
    assert DissimilarityClassifier("colour", tile=24).fit(images, labels).predict([mosaic]) == [0]


def test_a_saved_segmenter_orders_channels_and_shifts_by_pixel_size(tmp_path):
    pictures = [Picture(stained(seed).pixels, (0.5, 0.5), "µm", channel_names=STAINS) for seed in range(3)]
    segmenter = MSSLSegmenter(n_stages=1, n_estimators=8).fit(pictures, [spots(seed) for seed in range(3)])
    segmenter.save(tmp_path / "model.msm")
    new = Picture(stained(5).pixels[..., ::-1], (500, 500), "nm", channel_names=STAINS[::-1])
    found = load(tmp_path / "model.msm").segment(new)
    assert found.shifts == (0,)
    assert (found.labels == spots(5)).mean() > 0.97
    assert segmenter.segment(stained(5), spacing=(0.25, 0.25)).shifts == (1,)


def test_the_reader_names_the_files_that_disagree_or_that_a_model_refuses(save, tmp_path):
    save("a/deep.png", exposure(0, 16))
    save("b/shallow.png", exposure(1, 12))
    entries = list_labelled(tmp_path, LabelReading())
    with pytest.raises(InputError, match=r"\(b/shallow.png\) seem to use fewer bits"):
        read_dataset(entries, LabelReading())
    with pytest.raises(InputError, match=r"^\S*shallow.png: The image's values"):
        read_dataset(entries, LabelReading(), expected=trained_on([exposure(2, 16)], "image"))
    assert len(read_dataset(entries, LabelReading(bit_depth=16)).samples) == 2


def test_a_model_of_the_first_format_knows_what_it_can():
    segmenter = load(RELEASED / "format-1/segmenter.msm")
    with pytest.raises(InputError, match="--bit-depth"):
        segmenter.segment(exposure(0, 14))
    assert load(RELEASED / "format-1/segmenter-volume.msm").input_.pixel_size == 1
