from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

from msmodels.errors import InputError
from msmodels.reading.matrices import read_matrix, read_stack

VALUES = np.array([[0, 1.5, 2], [1.25, 0, 4], [3, 7.5, 0]])
NAMES = ("a", "b", "c")
FRAME = pd.DataFrame(VALUES, index=NAMES, columns=NAMES)


@pytest.mark.parametrize(
    "text",
    [
        FRAME.to_csv(),
        FRAME.to_csv(index=False),
        FRAME.to_csv(header=False),
        FRAME.to_csv(index_label="id"),
        FRAME.to_csv(index_label=False),
        FRAME.to_csv(sep=";", decimal=","),
        FRAME.to_csv(sep=" ", header=False, index=False, float_format="%e"),
        "Distances\n\n" + FRAME.to_csv(sep="\t", lineterminator="\t\r\n"),
        pd.DataFrame(VALUES).to_csv(),
        pd.DataFrame(VALUES).to_csv(index=False),
        pd.DataFrame(VALUES, index=[7, 8, 9], columns=[7, 8, 9]).to_csv(index_label="id"),
        FRAME.assign(label=[1, 2, 2]).to_csv(),
    ],
)
def test_a_text_matrix_reads_the_same_however_it_was_saved(save, text):
    assert_array_equal(read_matrix(save("a.csv", text)).values, VALUES)


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, min_side=2), elements=st.floats(0, 1e30)),
    st.booleans(),
)
def test_any_matrix_survives_csv(save, values, named):
    text = pd.DataFrame(values).to_csv(header=named, index=named)
    assert_array_equal(read_matrix(save("a.csv", text)).values, values)


def test_a_first_row_that_counts_is_not_a_header(save):
    assert read_matrix(save("a.csv", "0,1,2\n1,0,1\n2,1,0\n")).values.shape == (3, 3)


@given(st.text('01.,;\t \n"a-e', max_size=30))
def test_any_text_gives_a_matrix_or_a_message(save, text):
    with suppress(InputError):
        assert read_matrix(save("a.csv", text)).values.min() >= 0


def test_binary_formats(save, tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    FRAME.reset_index().to_parquet(tmp_path / "b.parquet")
    scipy.io.savemat(tmp_path / "a.mat", {"D": VALUES, "note": "text", "n": 3})
    for path in (save("a.npy", VALUES), tmp_path / "a.mat", tmp_path / "a.parquet", tmp_path / "b.parquet"):
        matrix = read_matrix(path)
        assert_array_equal(matrix.values, VALUES)
        assert matrix.rows == (NAMES if path.suffix == ".parquet" else None)


def test_a_prtools_data_set_brings_its_labels(tmp_path):
    dataset = {"data": VALUES, "lablist": np.array(["ox ", "elk"]), "nlab": np.array([[2], [1], [2]])}
    scipy.io.savemat(tmp_path / "a.mat", {"d": dataset})
    assert read_stack([tmp_path / "a.mat"]).labels == ("elk", "ox", "elk")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1\n-1,0", "negative.*row 2, column 1"),
        (",a,b\na,0,inf\nb,1,0", "infinite.*row a, column b"),
        ("0,NA,1\n1,0,1\n1,,0", "missing or infinite, but 2"),
        ("0,1,2\n1,0\n1,1,0", "Row 2 has 2 cells"),
        ("0,1,2\n1,0,far\n1,1,0", "'far'"),
        ("0;1,234\n1,234;0", "decimals or thousands"),
        ("", "empty"),
        (",1.5,2\n1.25,0,4\n3,7.5,0", "missing.*row 1, column 1"),
        ("#DIV/0!,1.5,2\n1.25,0,4\n3,7.5,0", "#DIV/0!"),
        ("0,1\n1,1.5.", "'1.5.'"),
    ],
)
def test_a_faulty_matrix_is_refused_by_name(save, text, message):
    with pytest.raises(InputError, match=f"a.csv: .*{message}"):
        read_matrix(save("a.csv", text))


def test_a_stack_is_aligned_by_name(save):
    shuffled = (2 * FRAME).loc[["c", "a", "b"], ["b", "c", "a"]]
    paths = [save("1.csv", FRAME.to_csv()), save("2.csv", shuffled.to_csv())]
    stack = read_stack(paths, save("labels.csv", "Name;Class\nc;NA\nb;007\na;x y\n"))
    assert_array_equal(stack.values, np.dstack([VALUES, 2 * VALUES]))
    assert stack.labels == ("x y", "007", "NA")


@pytest.mark.parametrize("header", ["", "label\n", "Tierart\n"])
def test_labels_may_be_one_column_in_order(save, header):
    stack = read_stack([save("a.npy", VALUES)], save("labels.txt", f"{header}red ox\nred elk\nred ox\n"))
    assert stack.labels == ("red ox", "red elk", "red ox")


@pytest.mark.parametrize(
    ("second", "labels", "message"),
    [
        (FRAME.iloc[:2], "x\ny\nx", "2.csv has 2 rows and 3 columns"),
        (FRAME.iloc[:2, :2], "x\ny\nx", "2.csv has 2 objects"),
        (
            FRAME.rename(columns={"c": "d"}),
            "x\ny\nx",
            "2.csv has rows and columns for different objects: c, d",
        ),
        (FRAME.rename(index={"c": "d"}, columns={"c": "d"}), "x\ny\nx", "about different objects"),
        (FRAME, "x\ny", "labels.csv has 2 labels"),
        (FRAME, "a,x\nb,y\nd,x", "no label for c"),
    ],
)
def test_a_misaligned_stack_is_refused(save, second, labels, message):
    with pytest.raises(InputError, match=message):
        read_stack(
            [save("1.csv", FRAME.to_csv()), save("2.csv", second.to_csv())], save("labels.csv", labels)
        )
