"""Every file in a folder is used, refused or listed."""

import os
import sys

import pytest

from msmodels.errors import InputError
from msmodels.reading.finding.listing import find_images, list_inputs
from msmodels.reading.images import read_entry
from msmodels.reading.labels import list_labelled
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import ImageReading, LabelReading, MaskReading

linux_names = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not allow these names")

ENDINGS = "h5 svs ndpi vsi oir ims lsm dm3 dm4 mrxs mp4 AVI pdf svg zip tar.gz npz mat raw"


def names(entries):
    return [entry.name for entry in entries]


def refusal(entry):
    with pytest.raises(InputError) as caught:
        read_entry(entry, ImageReading())
    return str(caught.value)


@pytest.mark.parametrize(
    ("file", "content", "name"),
    [
        *((f"a.{ending}", b"data", f"a.{ending}") for ending in ENDINGS.split()),
        ("IM0001", bytes(128) + b"DICM", "IM0001"),
        ("1.2.840.7", bytes(128) + b"DICM", "1.2.840.7"),
        ("scan", b"\x89HDF\r\n\x1a\n", "scan"),
        ("a.ome.zarr/0/0.0", b"data", "a.ome.zarr"),
        ("a.n5/s0/0", b"data", "a.n5"),
        ("store/zarr.json", b"{}", "store"),
    ],
)
def test_an_unsupported_format_is_one_input_that_is_refused_by_name(save, tmp_path, file, content, name):
    save(file, content)
    for given in (tmp_path, tmp_path / name):
        (entry,) = list_inputs([given])
        assert entry.name == name
        assert name in refusal(entry)


def test_a_slide_s_preview_is_not_taken_for_the_slide(save, tmp_path, grey):
    save("a.mrxs", grey, format="JPEG"), save("a/Data0000.dat", grey, format="JPEG")
    (entry,) = list_inputs([tmp_path])
    assert "a.mrxs" in refusal(entry)


@linux_names
def test_a_broken_link_is_refused_by_name(tmp_path):
    (tmp_path / "day2").symlink_to("unmounted")
    (tmp_path / "loop").symlink_to("loop")
    assert ["leads to no file" in refusal(entry) for entry in list_inputs([tmp_path])] == [True, True]


def test_a_closed_folder_stops_no_other_input(save, tmp_path, monkeypatch):
    save("a.png"), save("closed/b.png")
    # Permissions do not bind an administrator, who may be running the tests.
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    assert names(list_inputs([tmp_path])) == ["a.png", "closed"]


def test_other_files_are_listed_and_clutter_is_not(save, tmp_path):
    others = ["a.xyz", "plate.csv", ".hidden.png", "license_plates.txt"]
    for name in ["a.png", "README.pdf", "LICENSE", ".DS_Store", "._a.png", *others]:
        save(name, "text")
    entries = list_inputs([tmp_path])
    assert names(entries) == ["a.png"]
    (note,) = entries.notes
    assert all(name in note for name in others)
    assert note.count(str(tmp_path)) == len(others)


def test_training_refuses_an_archive_among_images_and_lists_one_beside_their_folders(save, tmp_path):
    for name in ["cat/1.png", "cat/more.zip", "dog/1.png", "pets.zip", "docs/paper.pdf"]:
        save(name, "data")
    entries = list_labelled(tmp_path, LabelReading())
    assert names(entries) == ["cat/1.png", "cat/more.zip", "dog/1.png"]
    assert "pets.zip" in entries.notes[0]
    assert "paper.pdf" in entries.notes[0]


def test_an_unsupported_file_is_never_a_class(save, tmp_path):
    for name in ["cat1.png", "cat2.png", "dog1.png", "dog2.png", "all.h5"]:
        save(name, "data")
    with pytest.raises(InputError, match=r"all.h5: The file is not an image"):
        list_labelled(tmp_path, LabelReading())
    entries = list_labelled(tmp_path, LabelReading(skip_unreadable=True))
    assert {entry.label for entry in entries} == {"cat", "dog"}
    assert "all.h5" in entries.notes[0]


def test_pairing_refuses_or_lists_all_that_it_leaves_out(save, tmp_path):
    for name in ["i/a.tif", "i/a.h5", "i/b.tif", "m/a.png", "m/classes.txt"]:
        save(name, "data")
    folders = tmp_path / "i", tmp_path / "m"
    with pytest.raises(InputError, match=r"a.h5: The file is not an image"):
        list_masked(*folders, MaskReading(missing_masks="skip"))
    entries = list_masked(*folders, MaskReading(missing_masks="skip", skip_unreadable=True))
    assert names(entries) == ["a.tif"]
    expected = ["classes.txt", "a.h5", "b.tif"]
    assert all(name in note for name, note in zip(expected, entries.notes, strict=True))


@pytest.mark.parametrize(
    "channels",
    [
        ["{}_ch1", "{}_ch2", "{}_ch3"],
        ["{}-ch1sk1", "{}-ch2sk1"],
        ["{}_w1", "{}_w2"],
        ["{}_w1_DAPI", "{}_w2_GFP"],
        ["{}_C0", "{}_C1"],
        ["C1-{}", "C2-{}"],
        ["{}_DAPI", "{}_GFP", "{}_Cy5"],
        ["DAPI/{}", "FITC/{}"],
        ["{}_red", "{}_green"],
    ],
)
def test_the_channels_of_a_field_are_one_group(save, tmp_path, channels):
    for well in range(4):
        for channel in channels:
            for side in ("i", "m"):
                save(f"{side}/{['control', 'treated'][well % 2]}/{channel.format(f'well{well}')}.tif")
    by_class = list_labelled(tmp_path / "i", LabelReading())
    for entries in (by_class, list_masked(tmp_path / "i", tmp_path / "m", MaskReading())):
        assert len({entry.group for entry in entries}) == 4
        assert "form 4 groups" in entries.notes[0]
    elsewhere = list_labelled(tmp_path / "m", LabelReading())
    assert not {entry.group for entry in by_class} & {entry.group for entry in elsewhere}


@pytest.mark.parametrize(
    "stems",
    [
        ["cell_c1", "cell_c2", "cell_c3"],
        ["patch1", "patch2"],
        [f"p{plate}_{row}0{column}" for plate in "12" for row in "BCD" for column in "12"],
        [f"tile_r{row}_c{column}" for row in "01" for column in "01"],
    ],
)
def test_other_numbers_are_not_channels(save, tmp_path, stems):
    for stem in stems:
        save(f"x/{stem}.png"), save(f"y/{stem}.png")
    assert {entry.group for entry in list_labelled(tmp_path, LabelReading())} == {None}


@linux_names
def test_names_that_are_not_utf_8_become_text(save, tmp_path):
    folder = os.fsdecode(b"gr\xfcn")
    save(f"{folder}/a.h5"), save(f"{folder}/a.xyz"), save("rot/a.png")
    entries = list_labelled(tmp_path, LabelReading())
    assert [entry.label for entry in entries] == ["gr\\xfcn", "rot"]
    assert "gr\\xfcn/a.xyz" in entries.notes[0]
    assert "gr\\xfcn/a.h5" in refusal(entries[0])


@linux_names
def test_names_that_differ_only_in_unicode_form_stay_distinct(save, tmp_path):
    twins = ["e\u0301.png", "\xe9.png"]
    paths = [save(f"i/{name}") for name in twins]
    table = save("i/t.csv", f"path,label\n{twins[0]},x\n{twins[1]},y")
    for entries in (find_images(tmp_path / "i"), list_inputs(paths), list_labelled(table, LabelReading())):
        assert {entry.name: entry.path for entry in entries} == dict(zip(twins, paths, strict=True))
