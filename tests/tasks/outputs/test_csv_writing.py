import io

import pandas as pd
import pytest

from msmodels.tasks.outputs.csv_writing import csv_bytes


def read_back(text):
    table = pd.DataFrame({"label": [text], "n": 1})
    return pd.read_csv(io.BytesIO(csv_bytes(table)), dtype=str)["label"].item()


@pytest.mark.parametrize("text", ["+ve", "-ve control", "-/-", "++", "-1.5", "a\rb", 'a"\r\nb', "a=b"])
def test_a_name_reads_back_as_it_is(text):
    assert read_back(text) == text


@pytest.mark.parametrize("text", ["=A1", "+SUM(A1)", "-2+3", "-cmd|' /C calc'!A0", "@A1", "\t=1", "\r=1"])
def test_a_formula_becomes_text(text):
    assert read_back(text) == f"'{text}"
