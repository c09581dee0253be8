"""The points of the learning curves, on their way to the report."""

from msmodels.data_contracts.contract import Contract, between, schema

CURVES = Contract(
    "learning curves",
    schema(method="string", n_train="int64", value="float64"),
    key=("method", "n_train"),
    expectations=lambda expect: [
        between(expect, "value", 0, 1, "accuracy is between 0 and 1"),
        expect.ExpectCompoundColumnsToBeUnique(
            column_list=["method", "n_train"], description="a repeat measures each method once at each size"
        ),
    ],
)
