import numpy as np
import pandas as pd
import pytest

from msmodels.data_contracts.contract import ContractError
from msmodels.data_contracts.dissimilarities import CLASSES, COMBINED, FEATURES, PROTOTYPES, WEIGHTS
from msmodels.descriptors.colour import Colour
from msmodels.dissimilarity.assessment import Assessment
from msmodels.dissimilarity.features import Features
from msmodels.tasks.classifier.classify import predictions_table
from msmodels.tasks.classifier.training import feature_summary, stored_matrices

NAMES = np.array(["a.png", "b.png", "c.png"])


def stack():
    return np.repeat(1 - np.eye(3, dtype=np.float32)[..., None], 2, axis=-1) * np.float32(
        [[[1]], [[2]], [[3]]]
    )


def test_asymmetric_matrices_pass_and_come_back_from_parquet():
    matrices = stored_matrices(stack(), np.arange(3), NAMES, ["fine", "coarse"])
    np.testing.assert_array_equal(matrices.stack.load(), stack())
    assert matrices.stack.file.table().set_index(["query", "reference"]).at[("b.png", "c.png"), "fine"] == 2


@pytest.mark.parametrize(
    ("column", "value", "breach"),
    [(2, -1, "negative"), (2, np.nan, "never missing"), (1, 5, "than to itself")],
)
def test_one_bad_cell_of_a_matrix_is_traced_to_its_image(column, value, breach):
    spoiled = stack()
    spoiled[1, column, 1] = value
    with pytest.raises(ContractError, match=rf"{breach}, which fails for b\.png coarse\."):
        stored_matrices(spoiled, np.arange(3), NAMES, ["fine", "coarse"])


def test_one_infinite_feature_is_traced_to_its_image():
    vectors = np.zeros((3, 1, 4), np.float16)
    vectors[2, 0, 1] = np.inf
    with pytest.raises(ContractError, match=r"finite, which fails for c\.png Colour\."):
        FEATURES.check(feature_summary(Features((Colour(),), (vectors,)), pd.Series(NAMES)))


def test_probabilities_must_sum_to_one():
    assessment = Assessment(
        np.array(["x"]),
        np.array([[0.7, 0.2]]),
        np.ones(1),
        np.zeros(1, int),
        np.array(["x", "y"]),
        np.ones(1, bool),
    )
    with pytest.raises(ContractError, match=r"sum to 1, which fails for a\.png"):
        predictions_table(pd.DataFrame({"name": ["a.png"], "label": "x"}), assessment, np.array(["x", "y"]))


@pytest.mark.parametrize(
    ("contract", "row", "breaches"),
    [
        (CLASSES, {"label": "x"}, ["two classes"]),
        (PROTOTYPES, {"label": "x", "prototypes": 0}, ["every class has a prototype"]),
        (COMBINED, {"image": "a.png", "lowest": -1.0, "highest": np.inf}, ["negative", "finite"]),
        (
            WEIGHTS,
            {"rule": "e", "descriptor": "Colour", "scale": 1.0, "accuracy": 1.2, "alpha": -0.1}
            | {"maximum": 0.0, "weight": -1.0, "share": np.nan},
            ["accuracy is from", "α is from", "positive number", "no weight is negative", "share is never"],
        ),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_corrupted_table_has_each_breach_listed(contract, row, breaches):
    with pytest.raises(ContractError) as caught:
        contract.check(pd.DataFrame([row]))
    assert [breach for breach in breaches if breach not in str(caught.value)] == []
