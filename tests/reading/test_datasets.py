import errno

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from msmodels.errors import InputError
from msmodels.reading.datasets import read_dataset
from msmodels.reading.finding.listing import ListingError
from msmodels.reading.labels import list_labelled
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import LabelReading, MaskReading


@pytest.fixture
def read(tmp_path, save):
    def read(files, keep=list, **settings):
        for name, content in files.items():
            save(name, content)
        reading = LabelReading(**settings)
        return read_dataset(list_labelled(tmp_path, reading), reading, keep=keep)

    return read


def test_images_of_any_size_are_read_and_kept(read, grey):
    dataset = read(
        {"a/1.png": grey, "a/2.png": grey[:1, :1], "b/flat.png": grey * 0},
        keep=lambda arrays: list(map(np.shape, arrays)),
    )
    assert dataset.images == [(24, 36, 1), (1, 1, 1), (24, 36, 1)]
    assert dataset.labels == ["a", "a", "b"]


def test_all_unreadable_files_are_listed_at_once_and_skipping_is_opt_in(read, save, grey):
    cut = save("a/good.png", grey).read_bytes()[:200]
    bad = {"a/cut.png": cut, "a/empty.jpg": b"", "b/nan.npy": np.full((4, 4), np.nan)}
    with pytest.raises(InputError) as caught:
        read(bad)
    assert all(name in problem for name, problem in zip(bad, caught.value.problems, strict=True))
    dataset = read({}, skip_unreadable=True)
    assert [sample.name for sample in dataset.samples] == ["a/good.png"]
    assert [each.name for each in dataset.skipped] == list(bad)


def test_skipping_everything_is_an_error(read):
    with pytest.raises(InputError, match="empty"):
        read({"a/1.png": b""}, skip_unreadable=True)


def test_problems_of_images_masks_and_values_come_together(read_masks, save, grey):
    for name in "bc":
        save(f"set/images/{name}.png", b"" if name == "b" else grey)
        save(f"set/masks/{name}.png", b"" if name == "c" else grey * 0)
    with pytest.raises(InputError) as caught:
        read_masks({"a.png": np.array([[0, 1, 255]], np.uint8)})
    expected = ["--ignore 255", "images/b.png", "masks/c.png"]
    assert all(part in problem for part, problem in zip(expected, caught.value.problems, strict=True))


def test_conflicts_lone_images_and_mixed_colour_are_told(read, grey, rgb):
    files = {"a/1.png": grey, "a/2.png": rgb, "a/3.bmp": rgb, "b/1.tif": grey * np.uint16(257)}
    notes = "\n".join(read(files).notes)
    assert "Identical images have different labels: a/1.png (a), b/1.tif (b)." in notes
    assert "These images are identical: a/2.png, a/3.bmp." in notes
    assert "learned or tested, but not both: b." in notes
    assert "Grey is repeated" in notes


def test_images_that_no_model_can_take_together_are_refused(read, rgb):
    with pytest.raises(InputError, match=r"3 channels: a/1.png; 2 channels: b/1.npy"):
        read({"a/1.png": rgb, "b/1.npy": rgb[..., :2]})


@pytest.mark.parametrize(
    ("tile", "count", "shape"), [("2x3", 6, (12, 12)), (10, 6, (10, 10)), (30, 1, (24, 30))]
)
def test_tiles_are_grouped_by_their_image(read, grey, tile, count, shape):
    dataset = read({"a/1.png": grey}, tile=tile)
    assert dataset.groups == [sample.source for sample in dataset.samples] == ["a/1.png"] * count
    assert len({sample.name for sample in dataset.samples}) == count
    rows, cols = shape
    last = grey[:rows, :cols] if count == 1 else grey[rows : 2 * rows, 2 * cols : 3 * cols]
    assert_array_equal(dataset.images[-1][..., 0], last)


def test_a_mask_must_fit_the_upright_image(save, grey):
    exif = Image.Exif()
    exif[274] = 6
    image = save("a.jpg", grey, exif=exif)
    upright = list_masked(image, save("upright.png", grey.T > 99), MaskReading())
    assert read_dataset(upright, MaskReading()).masks[0].shape == (36, 24)
    with pytest.raises(InputError, match="24×36 once turned upright"):
        read_dataset(list_masked(image, save("stored.png", grey > 99), MaskReading()), MaskReading())


def test_a_two_slice_stack_has_a_mask_without_metadata(save, grey):
    stack = np.stack([grey, grey[::-1]])
    image = save("a.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    entries = list_masked(image, save("b.tif", stack // 100, metadata=None), MaskReading())
    assert_array_equal(read_dataset(entries, MaskReading()).masks[0], stack // 100)


def test_a_transient_disk_error_is_raised_rather_than_reported_or_skipped(read, grey, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr("msmodels.reading.images.open_raster", fail)
    with pytest.raises(OSError, match=r"a/1\.png"):
        read({"a/1.png": grey}, skip_unreadable=True)


def test_a_failed_listing_keeps_the_entries_that_can_still_be_checked(save, tmp_path):
    for name in ("i/a.png", "i/b.png", "m/a.png"):
        save(name)
    with pytest.raises(ListingError) as caught:
        list_masked(tmp_path / "i", tmp_path / "m", MaskReading())
    assert [entry.name for entry in caught.value.entries] == ["a.png"]
    with pytest.raises(ListingError) as caught:
        list_labelled(save("t.csv", "path,label\ni/b.png,x\ngone.png,y"), LabelReading())
    assert [entry.name for entry in caught.value.entries] == ["i/b.png"]
