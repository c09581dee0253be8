import gzip
import struct
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from msmodels.errors import InputError
from msmodels.output_marker import OUTPUT_MARKER
from msmodels.reading.datasets import read_dataset
from msmodels.reading.finding.listing import list_inputs
from msmodels.reading.labels import list_labelled
from msmodels.reading.settings import LabelReading
from tests.reading.workbooks import write_workbook


@pytest.fixture
def listed(tmp_path, save):
    """Each name's label. The files are empty, since listing decodes nothing."""

    def listed(*names, data="", field="label", **settings):
        for name in names:
            save(name)
        entries = list_labelled(tmp_path / data, LabelReading(**settings))
        return {entry.name: getattr(entry, field) for entry in entries}

    return listed


def test_a_folder_is_a_class_however_deep_its_images(listed):
    expected = {"007/a.png": "007", "NA/day 1/b.JPG": "NA", "NA/é.Tiff": "NA", "train/c.png": "train"}
    assert listed(*expected) == expected


def test_clutter_is_never_an_image_or_a_class(listed):
    clutter = [".DS_Store", "a/Thumbs.db", "a/._1.png", "__MACOSX/a/1.png", "a/.ipynb_checkpoints/1.png"]
    assert listed("a/1.png", "b/1.png", "README.md", "docs/README", *clutter) == {
        "a/1.png": "a",
        "b/1.png": "b",
    }


def test_an_image_without_an_ending_is_found_by_content(listed, save, grey):
    save("a/scan", grey, format="PNG")
    assert listed() == {"a/scan": "a"}


def test_an_unpacked_archive_s_extra_folder_is_not_a_class(listed):
    assert set(listed("pets/cat/1.png", "pets/dog/1.png").values()) == {"cat", "dog"}


def test_accents_are_one_class_however_they_are_stored(listed):
    assert listed("e\u0301/1.png") == {"é/1.png": "é"}


def test_links_are_followed_but_not_in_circles(listed, save, tmp_path):
    save("store/1.png"), save("set/a/1.png")
    (tmp_path / "set/b").symlink_to(tmp_path / "store")
    (tmp_path / "set/a/back").symlink_to(tmp_path / "set")
    assert listed(data="set") == {"a/1.png": "a", "b/1.png": "b"}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train/a/1.png", "test/a/1.png"], "train --test .*test"),
        (["set/Training/a/1.png", "set/val/a/1.png"], "parts of a split"),
        (["images/1.png", "masks/1.png"], "segmenter"),
        (["a/1.png", "b/1.png", "stray.png"], "stray.png is in no class's folder"),
        (["p1/ill/1.png", "p1/well/1.png", "p2/ill/1.png"], "--class-from parent"),
        (["IMG_1.png", "IMG_2.png"], "do not show two classes"),
        (["README.md"], "holds no images"),
    ],
)
def test_a_layout_that_does_not_show_the_classes_is_asked_about(listed, names, message):
    with pytest.raises(InputError, match=message):
        listed(*names)


def test_the_class_can_be_in_the_name(listed):
    expected = {"sea_snake-1.png": "sea_snake", "sea_snake-10.png": "sea_snake", "device0-2.png": "device0"}
    expected |= {"device0-3.png": "device0", "cat.1.jpg": "cat", "cat (2).jpg": "cat", "03_cat.png": "cat"}
    assert listed(*expected) == expected


def test_each_file_is_a_class_when_it_is_to_be_tiled(listed):
    assert listed("D1.gif", "D2.gif", tile="3x3") == {"D1.gif": "D1", "D2.gif": "D2"}


@pytest.mark.parametrize(
    ("class_from", "label"),
    [("folder", "p1"), ("parent", "ill"), ("name", "x"), ("file", "x_7"), (r"_(\d)", "7")],
)
def test_the_user_can_say_where_the_class_is(listed, class_from, label):
    assert listed("p1/ill/x_7.png", class_from=class_from) == {"p1/ill/x_7.png": label}


def test_groups_come_from_folders_or_a_pattern(listed):
    names = ["a/s1/p01_x.png", "b/s2/p02_y.png"]
    assert list(listed(*names, field="group", groups="folder").values()) == ["a/s1", "b/s2"]
    assert list(listed(field="group", groups=r"p\d+").values()) == ["p01", "p02"]
    with pytest.raises(InputError, match="finds nothing in b/s2/p02_y"):
        listed(groups="_x")
    with pytest.raises(InputError, match="not a regular expression"):
        listed(groups="(")


def test_too_many_classes_are_refused(listed, monkeypatch):
    monkeypatch.setattr("msmodels.reading.labels.MAX_CLASSES", 2)
    with pytest.raises(InputError, match="3 classes, and the limit is 2"):
        listed("a/1.png", "b/1.png", "c/1.png")


LABELS = {"im/a.png": "007", "im/b b.png": "NA", "im/é.png": "None"}
CLEAN = "path,label\nim/a.png,007\nim/b b.png,NA\nim/é.png,None\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", " , "),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("im/", "./im/"),
        CLEAN.replace("path,label", "File Name,CLASS"),
        CLEAN.replace("path,label", "Bild,Klasse"),
        CLEAN.replace("path,label\n", ""),
        "Labels, made in May; version 2\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN + CLEAN,
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(listed, save, content):
    save("labels.csv", content)
    assert listed(*LABELS, data="labels.csv") == LABELS


def test_parquet_and_excel_tables(listed, tmp_path):
    pd.DataFrame({"label": LABELS.values(), "path": LABELS.keys()}).to_parquet(tmp_path / "a.parquet")
    assert listed(*LABELS, data="a.parquet") == LABELS
    rows = [["Title"], ["Path", "Label"], ["im/a.png", 10], ["im/é.png", "007"]]
    write_workbook(tmp_path / "a.xlsx", {"a": rows})
    assert listed(data="a.xlsx") == {"im/a.png": "10", "im/é.png": "007"}


def test_a_table_gives_groups_and_other_label_columns(listed, save):
    save("t.csv", "path,label,group,Site,grade\na.png,x,g1,north,3\n")
    assert listed("a.png", data="t.csv", field="group") == {"a.png": "g1"}
    assert listed(data="t.csv", field="group", groups="site") == {"a.png": "north"}
    assert listed(data="t.csv", class_from="grade") == {"a.png": "3"}


def test_a_table_beside_the_images_is_used_and_may_abbreviate_their_paths(listed, save):
    save("labels.csv", "id,label\n1,cat\n2,dog\n3,cat\n")
    assert listed("part1/1.png", "part1/2.png", "part2/3.jpg") == {"1": "cat", "2": "dog", "3": "cat"}


def test_a_partial_table_does_not_hide_class_folders(listed, save):
    save("checked.csv", "path,label\na/1.png,0\n")
    assert listed("a/1.png", "b/1.png") == {"a/1.png": "a", "b/1.png": "b"}


def test_a_group_is_never_taken_for_a_missing_label(listed, save):
    save("t.csv", "path,group\na.png,p1\n")
    with pytest.raises(InputError, match="needs columns named 'path' and 'label'"):
        listed("a.png", data="t.csv")


def test_a_no_break_space_does_not_make_another_class(listed, save):
    save("t.csv", "path,label\na.png,sea\xa0snake\n")
    assert listed("a.png", data="t.csv") == {"a.png": "sea snake"}


def test_every_bad_row_is_named(listed, save):
    save("t.csv", "path,label\nx/a.png,1\ngone.png,1\nx/a.png,\na.png,1\nx/a.png,big,red\n")
    with pytest.raises(InputError) as caught:
        listed("x/a.png", "y/a.png", data="t.csv")
    expected = ["row 3: ", "row 4 has no label", "row 5: a.png could be", "row 6 has more cells"]
    assert all(part in problem for part, problem in zip(expected, caught.value.problems, strict=True))


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


@pytest.fixture
def digits(save, rng):
    images = rng.integers(0, 256, (3, 5, 4), dtype=np.uint8)
    save("train-images-idx3-ubyte.gz", gzip.compress(idx(images)))
    save("train-labels-idx1-ubyte", idx(np.array([7, 0, 7], np.uint8)))
    return images


def test_idx_files_are_read_by_name_or_by_folder(digits, tmp_path, save):
    for data in (tmp_path, tmp_path / "train-images-idx3-ubyte.gz"):
        dataset = read_dataset(list_labelled(data, LabelReading()), LabelReading())
        assert_array_equal(dataset.images, digits[..., None])
        assert dataset.labels == ["7", "0", "7"]
    save("t10k-images-idx3-ubyte", idx(digits))
    with pytest.raises(InputError, match=r"train-images-idx3-ubyte.gz --test .*t10k"):
        list_labelled(tmp_path, LabelReading())


def test_a_faulty_idx_file_is_one_problem(digits, tmp_path, save):
    faults = {
        idx(digits)[:-1]: "header promises",
        idx(digits[:2]): "2 images, but .* 3 labels",
        struct.pack(">HBB3I", 0, 8, 3, 2**31, 1, 1): "limit",
        struct.pack(">HBB3I", 0, 8, 3, 3, 2**20, 2**20): "limit",
        b"\0\0": "truncated",
    }
    for content, message in faults.items():
        save("train-images-idx3-ubyte.gz", content)
        with pytest.raises(InputError, match=message) as caught:
            read_dataset(list_labelled(tmp_path, LabelReading()), LabelReading())
        assert len(caught.value.problems) == 1


def test_inputs_have_unique_names_and_appear_once(save, tmp_path):
    first, second = save("x/a.png"), save("y/a.png")
    save("y/a.jpg")
    names = [entry.name for entry in list_inputs([first, second, tmp_path / "y"])]
    assert names == ["x/a.png", "y/a.png", "a.jpg"]


def test_outputs_are_never_read_back(save, tmp_path):
    for name in ("a.png", "masks/a.png", "out/masks/a.png", "out/mine.png"):
        save(name)
    for folder in (tmp_path, tmp_path / "out"):
        (folder / OUTPUT_MARKER).write_text('{"masks/a.png": "predict"}')
    assert [entry.name for entry in list_inputs([tmp_path])] == ["a.png", "out/mine.png"]


def test_every_missing_input_is_named(tmp_path):
    with pytest.raises(InputError, match=r"one does not exist.\n.*two does not exist"):
        list_inputs([tmp_path / "one", tmp_path / "two"])


def test_listing_imports_no_decoder_or_table_library():
    script = "import sys, msmodels.reading.labels, msmodels.reading.pairing; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert not {"pandas", "pyarrow", "PIL", "cv2", "scipy", "tifffile"} & set(modules.split())


def test_full_paths_from_another_machine_are_matched_by_their_longest_ends(listed, save):
    rows = ["path,label", r"C:\lab\day1\a.png,cat", "/home/ann/day2/a.png,dog", r"\\server\raw\b.png,dog"]
    save("labels.csv", "\n".join(rows))
    paths = listed("day1/a.png", "day2/a.png", "other/b.png", data="labels.csv", field="path")
    found = {name: "/".join(path.parts[-2:]) for name, path in paths.items()}
    assert found == {
        "C:/lab/day1/a.png": "day1/a.png",
        "/home/ann/day2/a.png": "day2/a.png",
        "//server/raw/b.png": "other/b.png",
    }


@pytest.mark.parametrize(
    ("rows", "problem"),
    [("C:/x/a.png,cat", "could be"), ("C:/x/b.png,cat\nC:/y/b.png,dog", "would both be")],
)
def test_a_full_path_whose_end_is_ambiguous_is_refused(listed, save, rows, problem):
    save("labels.csv", f"path,label\n{rows}")
    with pytest.raises(InputError, match=problem):
        listed("day1/a.png", "day2/a.png", "b.png", data="labels.csv")


def test_a_table_may_have_a_column_for_each_class(listed, save):
    table = "filename, Hair line, sound, age\na.png, 1, 0, 3\nb.png, 0, 1.0, 1\nc.png, 0, 1, 0\n"
    save("labels.csv", table)
    assert listed("a.png", "b.png", "c.png") == {"a.png": "Hair line", "b.png": "sound", "c.png": "sound"}
    save("labels.csv", table + "d.png, 1, 1, 0")
    with pytest.raises(InputError, match="row 5 marks Hair line, sound"):
        listed("d.png", data="labels.csv")
