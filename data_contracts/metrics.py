"""The measurements that a run publishes as ``metrics.parquet``, and the points of learning curves."""

from msmodels.data_contracts.contract import Contract, between, schema

METRICS = Contract(
    "metrics",
    schema(
        method="string",
        metric="string",
        value="float64",  # Null where the data leave it undefined, such as precision when nothing is marked.
        split="string",
        **{"class": "string"},
        n_train="int64",
        repeat="int64",
        within_image="bool",  # Whether training saw other parts of the images that are scored.
        nullable=["value", "class", "n_train"],
    ),
    key=("method", "metric"),
    expectations=lambda expect: [
        between(expect, "value", 0, None, "no value is negative"),
        expect.ExpectColumnValuesToBeBetween(
            column="value",
            max_value=1,
            row_condition=expect.row_conditions.Column("metric").is_in(["accuracy", "overlap"]),
            description="accuracy and IoU are at most 1",
        ),
    ],
)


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
