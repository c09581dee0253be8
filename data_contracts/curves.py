"""The points of the learning curves, on their way to the report."""

import pyarrow as pa

from msmodels.data_contracts.contract import Contract, required

CURVES = Contract(
    "learning curves",
    pa.schema(
        [
            required("method", pa.string()),
            required("n_train", pa.int64()),
            required("value", pa.float64()),
        ]
    ),
    key=("method", "n_train"),
    expectations=lambda expect: [
        expect.ExpectColumnValuesToBeBetween(
            column="value", min_value=0, max_value=1, description="accuracy is between 0 and 1"
        ),
        expect.ExpectCompoundColumnsToBeUnique(
            column_list=["method", "n_train"], description="a repeat measures each method once at each size"
        ),
    ],
)
