import shlex

import numpy as np
import pytest
import tifffile
from PIL import Image

from msmodels import InputError, LiveSegmenter, MSSLSegmenter
from msmodels.flows.cli import COMMANDS, main, parse
from msmodels.flows.cli.arguments import build_settings
from msmodels.imaging.image_set import InMemoryImages
from msmodels.painting.folder import PaintFolder
from msmodels.painting.importing import import_masks
from msmodels.painting.training import train_command
from msmodels.reading.datasets import read_dataset
from msmodels.reading.masks.coding import MaskCoding
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import ImageReading, MaskReading
from msmodels.runner import Runner
from msmodels.stacking.training.pipeline import train
from tests.toy_strokes import disc, dots


def paint(folder, index, labels):
    folder.write_strokes(index, (labels + 1).astype(np.uint8), folder[index])


def as_train_reads(folder, **how):
    return read_dataset(list_masked(folder.images, folder.masks, MaskReading()), MaskReading(), **how)


def test_training_needs_no_flag_to_read_the_strokes(folder):
    names = ["background", "unused", 'a "b" = <c>', "ядро", "5", "f", "g", "h"]
    folder.name_classes(names)
    lines = np.full((64, 64), -1)
    lines[10:17, 5:60] = np.array([0, 2, 3, 4, 5, 6, 7])[:, None]
    paint(folder, 0, lines)
    paint(folder, 2, np.minimum(lines, 0))
    found = as_train_reads(folder)
    assert [sample.name for sample in found.samples] == ["a.png", "day 2/a.png"]
    for mask, painted in zip(found.masks, (lines, np.minimum(lines, 0)), strict=True):
        assert (np.array([*found.coding.classes, ""])[mask] == np.array([*names, ""])[painted]).all()
    assert not any("toml" in note for note in found.notes)


def test_unpainted_pixels_are_not_scored_as_the_background_of_another_model(folder):
    folder.name_classes(["background", "disc"])
    paint(folder, 0, strokes := dots(disc(0)[1]))
    found = as_train_reads(folder, coding=MaskCoding(("background", "disc"), ((0,), (255,))))
    np.testing.assert_array_equal(found.masks[0], strokes)


@pytest.mark.parametrize("by_region", [False, True])
def test_the_refined_model_is_the_one_that_the_files_train(by_region, tmp_path, monkeypatch):
    if by_region:
        monkeypatch.setattr("msmodels.reading.images.regions.MOST_PIXELS_READ_WHOLE", 1000)
        monkeypatch.setattr("msmodels.imaging.large.windows._CELLS", {2: ((48, 48), (16, 16))})
    image, truth = disc(0, (96, 96))
    tifffile.imwrite(tmp_path / "a.tif", image, tile=(16, 16))
    folder = PaintFolder(tmp_path / "a.tif", tmp_path / "out", ImageReading())
    folder.name_classes(["background", "disc"])
    paint(folder, 0, strokes := dots(truth))
    found, settings = as_train_reads(folder), {"n_estimators": 8, "network_steps": 0}
    assert len(found.samples) == (4 if by_region else 1)
    trained = train(
        MSSLSegmenter(**settings), InMemoryImages.of(found.samples, np.arange(2)), Runner()
    ).load()
    refined = LiveSegmenter(folder, MSSLSegmenter(**settings)).fit([strokes]).refine()
    np.testing.assert_array_equal(refined.segment(image).maps, trained.segment(image).maps)


def test_a_volumes_strokes_and_the_classes_are_there_when_the_folder_is_opened_again(tmp_path):
    tifffile.imwrite(tmp_path / "v.tif", np.stack([disc(number)[0] for number in range(5)]))
    arguments = tmp_path / "v.tif", tmp_path / "out", ImageReading(pages="depth")
    folder, labels = PaintFolder(*arguments), np.random.default_rng(0).integers(-1, 2, (5, 64, 64))
    folder.name_classes(["ground", "disc"])
    paint(folder, 0, labels)
    with pytest.raises(InputError, match="open in another window"):
        PaintFolder(*arguments)
    folder.close()
    again = PaintFolder(*arguments)
    assert again.classes == ["ground", "disc"]
    np.testing.assert_array_equal(again.read_strokes(0), labels + 1)


def test_masks_are_copied_but_never_over_strokes(folder, tmp_path):
    (tmp_path / "old").mkdir()
    for number, name in enumerate("ab"):
        Image.fromarray(disc(number)[1].astype(np.uint8) * 255).save(tmp_path / f"old/{name}.png")
    folder.name_classes(["disc"])
    paint(folder, 0, np.zeros((64, 64)))
    import_masks(folder, tmp_path / "old", MaskReading(classes=("background=0", "disc=255")))
    assert folder.classes == ["disc", "background"]
    assert (folder.read_strokes(0) == 1).all()
    np.testing.assert_array_equal(folder.read_strokes(1), 2 - disc(1)[1])
    assert folder.mask_file(2) is None


def test_the_printed_command_reads_the_images_as_painting_did(images, tmp_path):
    reading = ImageReading(pixel_size="0.5um", channel_names=("DAPI",), skip_unreadable=True)
    flags = parse(shlex.split(train_command(PaintFolder(images, tmp_path / "my out", reading), 0))[1:])
    model = COMMANDS[flags.pop("_command")].settings_model()
    del flags["config"]
    settings = build_settings(model, flags)
    assert (settings.masks, settings.model.network_steps) == (tmp_path / "my out/masks", 0)
    assert settings.reading == MaskReading(**reading.model_dump())


@pytest.mark.parametrize("names", [["a", "A"], ["a", " "], ["a", "b\nc"]])
def test_a_bad_name_changes_nothing(names, folder):
    folder.name_classes(["a", "b"])
    with pytest.raises(InputError):
        folder.name_classes(names)
    assert folder.classes == ["a", "b"]


@pytest.mark.parametrize("text", ["[classes]\na = 1\nb = 1", "[classes]\na = 0", "classes = 3", "[classes"])
def test_a_damaged_list_of_classes_is_named(text, folder):
    paint(folder, 0, dots(disc(0)[1]))
    (folder.masks / "painted.toml").write_text(text)
    with pytest.raises(InputError, match=r"painted\.toml (must|is not)"):
        as_train_reads(folder)


def test_what_would_be_overwritten_is_refused(images, folder, tmp_path):
    folder.name_classes(["a", "b"])
    paint(folder, 0, np.zeros((32, 32)))
    with pytest.raises(InputError, match="32×32 but its image is 64×64"):
        folder.read_strokes(0)
    (folder.masks / "painted.toml").unlink()
    with pytest.raises(InputError, match="did not write"):
        PaintFolder(images, folder.out, ImageReading())
    Image.fromarray(disc(0)[0]).save(images / "a.bmp")
    with pytest.raises(InputError, match=r"a\.bmp, a\.png could not be told apart"):
        PaintFolder(images, tmp_path / "other", ImageReading())


def test_without_the_extra_the_command_says_how_to_get_it(images, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("msmodels.flows.cli.paint.find_spec", lambda name: None)
    assert main(["paint", str(images), "--out", str(tmp_path / "out")]) == 1
    assert "--extra paint" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
