import os
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from prefect import flow

from msmodels.data_contracts.contract import ContractError, collecting_verdicts
from msmodels.data_contracts.images import LABELLED_IMAGES, MASKED_IMAGES, NORMALIZATION
from msmodels.errors import InputError
from msmodels.reading.datasets import read_dataset
from msmodels.reading.labels import list_labelled
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import LabelReading, MaskReading
from msmodels.stacking.training.masks import masked_images
from msmodels.tasks.hold_out import Split, checked, hold_out, hold_out_blocks, keep_apart
from msmodels.tasks.ingest import ingest_labelled, ingest_listed
from msmodels.tasks.normalize import normalize
from msmodels.tasks.runtime.stacked_arrays import holder


def save(root, seeds, side=16):
    for name, seed in seeds.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (side, side), np.uint8)).save(
            root / name
        )
    return root


def read(root, **reading):
    return ingest_listed.function(list_labelled(root, LabelReading(**reading)), LabelReading(**reading))


@pytest.fixture
def labelled(tmp_path):
    return save(
        tmp_path / "data",
        {f"{label}/p{n // 2}_{n}.png": n + 8 * k for k, label in enumerate("ab") for n in range(8)},
    )


@pytest.fixture
def masked(tmp_path):
    images = save(tmp_path / "images", {"a.png": 0, "b.png": 1})
    (tmp_path / "masks").mkdir()
    for name in ("a.png", "b.png"):
        Image.fromarray(np.tri(16, dtype=np.uint8) * 255).save(tmp_path / "masks" / name)
    return ingest_listed.function(list_masked(images, tmp_path / "masks", MaskReading()), MaskReading())


def test_stored_images_are_the_files_pixels_and_moving_the_folder_changes_nothing(labelled, tmp_path):
    ingested = read(labelled)
    for path, pixels in zip(ingested.public_table()["path"], ingested.images.images, strict=True):
        assert np.array_equal(pixels[..., 0], Image.open(path))
    assert read(shutil.copytree(labelled, tmp_path / "moved")).images == ingested.images


def test_pictures_are_decoded_again_only_if_they_or_their_stored_pixels_have_changed(labelled, monkeypatch):
    readings = []

    def counted(*arguments, **options):
        readings.append(1)
        return read_dataset(*arguments, **options)

    monkeypatch.setattr("msmodels.tasks.ingest.read_dataset", counted)
    with collecting_verdicts() as verdicts:
        first = read(labelled)
        assert (read(labelled), len(readings)) == (first, 1)
    assert [verdict.contract for verdict in verdicts] == ["labelled images"] * 2

    stored = holder(first.images.table["pixels"].iat[-1]).path
    stored.write_bytes(stored.read_bytes()[:-1] + b"?")
    assert (read(labelled), len(readings)) == (first, 2)

    before = (picture := labelled / "a/p0_0.png").stat()
    save(labelled, {"a/p0_0.png": 99})
    os.utime(picture, ns=(before.st_atime_ns, before.st_mtime_ns))
    changed = read(labelled)
    assert [name for name, own in changed.digests().items() if own != first.digests()[name]] == ["a/p0_0.png"]


def test_small_images_share_files_and_a_new_one_leaves_most_of_those_alone(tmp_path, cache_home):
    def files():
        return {holder(address) for address in read(tmp_path / "data").images.table["pixels"]}

    save(
        tmp_path / "data",
        {f"{label}/{n}.png": n + 400 * k for k, label in enumerate("ab") for n in range(400)},
    )
    before = files()
    save(tmp_path / "data", {"a/0 new.png": 800})
    assert 5 < len(before) < 25
    assert len(before - files()) <= 1


def test_masks_are_stored_as_class_numbers(masked):
    assert np.array_equal(masked.images.masks[0], np.tri(16))
    assert masked.images.table["labelled_pixels"].tolist() == [256, 256]
    assert len(masked.digests()["a.png"]) == 2


def test_held_out_blocks_are_made_again_if_their_masks_have_left_the_cache(masked, prefect_api):
    @flow(persist_result=False)
    def held_out():
        return hold_out_blocks(masked.images, 0.25, 0).test

    first = held_out()
    expected = np.array(first.masks)
    holder(first.table["mask"][0]).path.unlink()
    assert np.array_equal(held_out().masks, expected)


def test_patients_and_copies_stay_on_one_side(labelled, prefect_api):
    shutil.copy(labelled / "a/p0_0.png", labelled / "a/p3_copy.png")

    @flow(persist_result=False)
    def splits():
        images = normalize(ingest_labelled(labelled, LabelReading(groups=r"p\d")).images)
        return [hold_out(images, 0.4, seed) for seed in range(3)]

    for split in splits():
        patients = set(split.test.table["given_group"])
        assert not patients & set(split.train.table["given_group"])
        assert ("p0" in patients) == ("p3" in patients)
        assert split.test.normalization is not None


@pytest.mark.parametrize(("sources", "within_image"), [(1, True), (2, False)])
def test_tiles_leave_their_source_only_if_it_is_their_class_s_only_one(tmp_path, sources, within_image):
    save(
        tmp_path, {f"{label}/{n}.png": 2 * n + k for k, label in enumerate("ab") for n in range(sources)}, 32
    )
    split = hold_out.function(read(tmp_path, tile="2x2").images, 0.25)
    assert split.within_image == within_image
    assert bool(set(split.train.table["source"]) & set(split.test.table["source"])) == within_image


def test_a_given_test_set_loses_its_copies_of_training_images(labelled, tmp_path):
    train = read(labelled).images
    split = keep_apart.function(
        train, read(save(tmp_path / "test", {"a/copy.png": 0, "b/new.png": 99})).images
    )
    assert split.test.table["name"].tolist() == ["b/new.png"]
    assert "a/copy.png" in split.notes[0]
    with pytest.raises(InputError, match="nothing is held out"):
        keep_apart.function(train, train)


def test_batches_cover_the_set_in_order(labelled):
    images = read(labelled).images
    batches = list(images.batches(pixels=4 * 16 * 16))
    assert [len(batch) for batch in batches] == [4] * 4
    assert [name for batch in batches for name in batch.table["name"]] == images.table["name"].tolist()


def test_each_contract_refuses_corrupted_data(labelled, masked):
    images = read(labelled).images
    with pytest.raises(
        ContractError, match=r"(?s)(?=.*no label is empty)(?=.*height is at least 1)(?=.*one name)"
    ):
        LABELLED_IMAGES.check(images.table.assign(label="", height=0, name="a.png"))
    with pytest.raises(ContractError, match="some pixel is labelled"):
        MASKED_IMAGES.check(masked.images.table.assign(labelled_pixels=0))
    with pytest.raises(
        ContractError, match=f"one side of the split, which fails for {images.table['name'][3]}"
    ):
        checked(Split(images.take(slice(0, 4)), images.take(slice(3, 8))))
    with pytest.raises(ContractError, match="range of brightness is not empty, which fails for 1"):
        NORMALIZATION.check(pd.DataFrame({"channel": [0, 1], "low": [0.0, 0.5], "high": [1.0, 0.5]}))


def test_copies_of_an_image_come_in_the_same_order_from_files_and_from_arrays(tmp_path):
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
    image = np.random.default_rng(0).integers(256, size=(16, 16), dtype=np.uint8)
    masks = [np.tri(16, k=k, dtype=np.int8) for k in range(6)]
    for number, mask in enumerate(masks):
        Image.fromarray(image).save(tmp_path / f"images/{number}.png")
        Image.fromarray(mask.astype(np.uint8)).save(tmp_path / f"masks/{number}.png")
    entries = list_masked(tmp_path / "images", tmp_path / "masks", MaskReading())
    stored = ingest_listed.function(entries, MaskReading()).images
    assert np.array_equal(stored.masks, masked_images([image] * 6, masks).masks)
