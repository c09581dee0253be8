"""The measurements that a run publishes as ``metrics.parquet``."""

import pyarrow as pa

from msmodels.data_contracts.contract import Contract, required

METRICS = Contract(
    "metrics",
    pa.schema(
        [
            required("method", pa.string()),
            required("metric", pa.string()),
            # Null where the data leave it undefined, such as precision when nothing is marked.
            pa.field("value", pa.float64()),
            required("split", pa.string()),
            pa.field("class", pa.string()),
            pa.field("n_train", pa.int64()),
            required("repeat", pa.int64()),
            # Whether the held-out pixels or tiles come from images that training also saw parts of.
            required("within_image", pa.bool_()),
        ]
    ),
    key=("method", "metric"),
    expectations=lambda expect: [
        expect.ExpectColumnValuesToBeBetween(column="value", min_value=0, description="no value is negative"),
        expect.ExpectColumnValuesToBeBetween(
            column="value",
            max_value=1,
            row_condition=expect.row_conditions.Column("metric").is_in(["accuracy", "overlap"]),
            description="accuracy and overlap are at most 1",
        ),
    ],
)
