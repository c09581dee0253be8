"""A new kind of model needs only a subclass of `ImageModel` and an entry in `KINDS`."""

from unittest.mock import Mock

import pandas as pd
import pytest

from msmodels.errors import InputError
from msmodels.flows.cli import main
from msmodels.tasks.prediction import kinds, task
from msmodels.tasks.prediction.model import ImageModel, Prediction
from tests.toy_data import write_discs


class RowMeans(ImageModel):
    """Gives each image a column, a file, and rows in a table of its own."""

    estimator_type = str
    kind = "a meter"
    ingest_test_set = score = findings = None

    def input_spec(self, options):
        return Mock(pages=None, resolution=None, chosen_channels=(), conform=lambda picture: picture)

    def predict(self, pictures, options):
        (picture,) = pictures
        means = picture.pixels.mean(axis=(1, 2))

        def write(folder, name):
            (folder / f"{name}.txt").write_text(str(means.max()))
            return {"peak": f"{name}.txt"}

        return [Prediction({"height": len(means)}, {"rows.csv": pd.DataFrame({"mean": means})}, write)]

    def image_files(self, name, options):
        return [f"{name}.txt"]

    def table_files(self, options):
        return ["rows.csv"]


@pytest.fixture
def model_file(tmp_path, monkeypatch):
    monkeypatch.setattr(kinds, "KINDS", (*kinds.KINDS, RowMeans))
    monkeypatch.setattr(kinds, "load", Mock(side_effect=lambda path: path.read_text()))
    (tmp_path / "model.msm").write_text(str(tmp_path))
    return tmp_path / "model.msm"


def test_predict_writes_the_columns_files_and_tables_of_a_new_kind(model_file, tmp_path, capsys):
    (images, _), out = write_discs(tmp_path, [7, 8]), tmp_path / "out"
    predict = ["predict", str(model_file), str(images), "--out", str(out)]

    assert main(predict) == 0

    rows = pd.read_csv(out / "predictions.csv")
    assert list(rows) == ["path", "peak", "height", "status"]
    means = pd.read_csv(out / "rows.csv").groupby("path")["mean"]
    assert means.size().tolist() == rows["height"].tolist()
    assert means.max().tolist() == pytest.approx([float((out / file).read_text()) for file in rows["peak"]])
    assert main([*predict, "--overlays"]) == 1
    assert (
        "--overlays is for a classifier or a segmenter, and this model is a meter" in capsys.readouterr().err
    )


def test_a_flow_opens_its_model_once(model_file):
    assert isinstance(task.loaded_model(task.stored_model(model_file)), RowMeans)
    kinds.load.assert_called_once()


def test_a_damaged_model_is_named_rather_than_its_copy(tmp_path):
    (tmp_path / "mine.msm").write_text("damaged")
    with pytest.raises(InputError, match=r"mine\.msm"):
        task.stored_model(tmp_path / "mine.msm")
