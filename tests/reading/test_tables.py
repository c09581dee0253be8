"""Tables are decoded, chosen and reported, and their labels spelled one way."""

import pytest
from numpy.testing import assert_array_equal

from msmodels.errors import InputError
from msmodels.reading.datasets import read_dataset
from msmodels.reading.labels import list_labelled
from msmodels.reading.labels.spellings import spelled_like
from msmodels.reading.matrices import read_matrix, read_stack
from msmodels.reading.settings import LabelReading
from msmodels.reading.tables import read_table
from tests.reading.workbooks import write_workbook

DAYS = {"mon/a.png": "ill", "mon/b.png": "well", "tue/c.png": "ill", "tue/d.png": "well"}
ROWS = [["path", "label"], *map(list, DAYS.items())]


def text(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


def labels(entries):
    return {entry.name: entry.label for entry in entries}


@pytest.fixture
def days(tmp_path, save):
    """Lists a folder whose subfolders are days, not classes."""
    for name in DAYS:
        save(name)
    return lambda data="", **settings: list_labelled(tmp_path / data, LabelReading(**settings))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("pair", [("α", "β"), ("≥5mm", "<5mm"), ("良", "否"), ("µ", "±"), ("Ã©", "✓")])
def test_unicode_is_read_exactly_whatever_the_number_of_rows(save, pair, encoding):
    for count in (1, 2, 3, 6, 12, 40, 300):
        rows = [["path", "label"], *([f"p{n}.png", pair[n % 2]] for n in range(count))]
        assert list(read_table(save("a.csv", text(rows).encode(encoding))).values()) == rows


def test_another_encoding_is_reported_or_refused_with_the_way_to_save_it(save):
    table = read_table(save("a.csv", "a.png,grün".encode("cp1252")))
    assert table == {1: ["a.png", "grün"]}
    assert "read as Windows-1252" in table.notes[0]
    with pytest.raises(InputError, match="Save it as CSV UTF-8"):
        read_table(save("a.csv", "a.png,不良、傷".encode("shift_jis")))


def test_only_the_visible_sheet_with_labels_is_read(days, tmp_path):
    sheets = {"old": [ROWS[0], ["mon/a.png", "x"]], "about": [["Scored in May"]], "new": ROWS}
    write_workbook(tmp_path / "a.xlsx", sheets, hidden=["old"])
    assert labels(days("a.xlsx")) == DAYS
    assert "the sheet 'new' is read, and not 'old' (hidden), 'about'" in days("a.xlsx").notes[0]


@pytest.mark.parametrize(("hidden", "message"), [("", "'x', 'y' each hold a table"), ("xy", "Unhide one")])
def test_a_workbook_without_one_visible_table_is_asked_about(days, tmp_path, hidden, message):
    write_workbook(tmp_path / "a.xlsx", {"x": ROWS[:3], "y": [ROWS[0], *ROWS[3:]]}, hidden)
    for data in ("", "a.xlsx"):
        with pytest.raises(InputError, match=message):
            days(data)


def test_a_matrix_and_its_labels_come_from_their_visible_sheets(tmp_path):
    values = [[0, 2, 5], [2, 0, 4], [5, 4, 0]]
    sheets = {"old": [[9] * 3] * 3, "labels": [["label"], ["1"], ["2"], ["1.0"]], "new": values}
    stack = read_stack([book := write_workbook(tmp_path / "a.xlsx", sheets, hidden=["old"])], book)
    assert_array_equal(stack.values[..., 0], values)
    assert stack.labels == ("1", "2", "1")
    expected = ["sheet 'new' is read", "sheet 'labels' is read", "'1', '1.0'"]
    assert all(words in note for words, note in zip(expected, stack.notes, strict=True))
    with pytest.raises(InputError, match="'old', 'new' each hold a table"):
        read_matrix(write_workbook(tmp_path / "b.xlsx", sheets))


@pytest.mark.parametrize("content", ["a,b,name\n0,2,a\n3,0,b", "０,２\n３,０"])  # noqa: RUF001
def test_a_matrix_may_have_its_names_last_or_full_width_digits(save, content):
    assert_array_equal(read_matrix(save("m.csv", content)).values, [[0, 2], [3, 0]])


def test_a_spreadsheet_error_in_the_first_cell_does_not_make_a_header(save):
    with pytest.raises(InputError, match="not plain numbers: '#DIV/0!'"):
        read_matrix(save("m.csv", "#DIV/0!,2,5\n2,0,4\n5,4,0"))


@pytest.mark.parametrize(("rows", "lacking"), [("c,x\nb,y\nb,y", "a"), ("c,x\nb,#N/A\na,y", "object 2")])
def test_faulty_labels_of_objects_are_refused_and_not_taken_in_order(save, rows, lacking):
    matrix = save("m.csv", ",a,b,c\na,0,2,5\nb,2,0,4\nc,5,4,0")
    with pytest.raises(InputError, match=f"no label for {lacking}"):
        read_stack([matrix], save("l.csv", f"name,label\n{rows}"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", text(ROWS).replace("well", "", 1), "row 3 has no label"),
        ("t.txt", text(ROWS).replace("well", "", 1), "row 3 has no label"),
        ("t.csv", text([["Bild", "Befund"], *ROWS[1:]]).replace("ill", "", 1), "row 2 has no label"),
        ("t.csv", text(ROWS).replace("well", "#N/A", 1), "row 3 has no label"),
        ("t.csv", text(ROWS) + "gone.png,ill", "gone.png does not exist"),
        ("t.csv", text(ROWS).replace(".png", "-old.png"), "a-old.png does not exist"),
        ("t.xlsx", "not a workbook", "damaged"),
        ("notes/t.csv", text(ROWS), "t.csv holds labels"),
        ("mon/t.csv", "path,label\na.png,ill\nb.png,well", "t.csv holds labels"),
    ],
)
def test_folders_do_not_become_classes_in_place_of_a_faulty_table(days, save, name, content, message):
    save(name, content)
    with pytest.raises(InputError, match=f"{message}(.|\n)*--class-from folder"):
        days()
    entries = days(class_from="folder")
    assert set(labels(entries).values()) == {"mon", "tue"}
    assert name in entries.notes[0]


def test_a_text_file_of_labels_is_used(days, save):
    save("labels.txt", text(ROWS[1:], " "))
    assert labels(days()) == DAYS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.txt", "mon/a.png 0\ntue/c.png 1"),
        ("index.csv", "path,label\nmon/a.png,mon\ntue/gone.png,tue"),
        ("classes.csv", "id,label\n0,mon\n1,tue"),
        ("sizes.csv", "path,width,height\nmon/a.png,3,4"),
        ("log.txt", "see mon/a.png\nlamp changed\nroom warm"),
        ("mon/a.txt", "0 0.5 0.5"),
        ("empty.tsv", ""),
        ("labels.json", "{}"),
    ],
)
def test_a_table_that_adds_no_labels_is_listed(days, save, name, content):
    save(name, content)
    entries = days()
    assert list(labels(entries).values()) == ["mon", "mon", "tue", "tue"]
    assert name in entries.notes[0]


@pytest.mark.parametrize("data", ["", "t.csv"])
def test_images_without_a_row_are_named(days, save, data):
    save("t.csv", text(ROWS[:-1]))
    entries = days(data)
    assert len(entries) == 3
    assert "has no row for these images" in entries.notes[0]
    assert entries.notes[0].endswith("tue/d.png.")


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        ("1", "1.0"),
        ("0", "0,00"),
        ("cracked", "Cracked"),
        ("OK", "ok"),
        ("sea snake", "Sea_Snake"),
        ("5 mm", "5mm"),
        ("5µm", "5\u03bcm"),
        ("ill", "ill\u200b"),
    ],
)
def test_spellings_of_one_class_are_merged_and_named(days, save, usual, other):
    save("t.csv", text([ROWS[0], *zip(DAYS, [usual, other, usual, "z"], strict=True)], ";"))
    entries = days("t.csv")
    assert list(labels(entries).values()) == [usual, usual, usual, "z"]
    assert repr(usual) in entries.notes[0]
    assert repr(other) in entries.notes[0]


def test_test_labels_take_the_spelling_of_the_model(days, save):
    save("t.csv", text([ROWS[0], *zip(DAYS, ["1.0", "Cracked", "a", "new"], strict=True)]))
    entries = spelled_like(days("t.csv"), ["1", "cracked", "A"])
    assert list(labels(entries).values()) == ["1", "cracked", "a", "new"]
    assert "one class '1': '1', '1.0'" in entries.notes[0]


def test_spellings_of_one_group_are_merged(days, save):
    rows = zip(DAYS, "xyxy", ["7", "7.0", "Ann", "ANN"], strict=True)
    save("t.csv", text([["path", "label", "group"], *rows]))
    assert len({entry.group for entry in days()}) == 2


@pytest.mark.parametrize(
    "pair", [("007", "7"), ("1.1", "1.10"), ("A", "a"), ("Aa", "aa"), ("CO", "Co"), ("1", "1.000")]
)
def test_labels_that_may_differ_are_kept_apart_and_named(save, grey, pair):
    save("a.png", grey), save("b.png", 255 - grey)
    table = save("t.csv", text([ROWS[0], ["a.png", pair[0]], ["b.png", pair[1]]]))
    dataset = read_dataset(list_labelled(table, LabelReading()), LabelReading())
    assert tuple(dataset.labels) == pair
    assert dataset.notes[-1].endswith(f"kept apart unless you spell them alike: {', '.join(pair)}.")
