"""The tables of the classifier's flow. Arrays are checked by a summary of each row, taken over every cell."""

from typing import Any

import pyarrow as pa

from msmodels.data_contracts.contract import Contract, required


def _floats(*names: str) -> list[pa.Field]:
    return [required(name, pa.float64()) for name in names]


def _between(expect: Any, column: str, low: float, high: float | None, description: str) -> Any:
    return expect.ExpectColumnValuesToBeBetween(
        column=column, min_value=low, max_value=high, description=description
    )


CLASSES = Contract(
    "classes",
    pa.schema([required("label", pa.string())]),
    key=("label",),
    expectations=lambda expect: [
        expect.ExpectColumnUniqueValueCountToBeBetween(
            column="label", min_value=2, description="the training images are of at least two classes"
        )
    ],
)

FEATURES = Contract(
    "features",
    pa.schema(
        [
            required("image", pa.string()),
            required("descriptor", pa.string()),
            required("length", pa.int64()),
            *_floats("lowest", "highest"),
        ]
    ),
    key=("image", "descriptor"),
    expectations=lambda expect: [_between(expect, "length", 1, None, "no vector is empty")],
)

MATRICES = Contract(
    "dissimilarity matrices",
    pa.schema(
        [
            required("image", pa.string()),
            required("matrix", pa.string()),
            *_floats("lowest", "highest", "own"),
        ]
    ),
    key=("image", "matrix"),
    expectations=lambda expect: [
        _between(expect, "lowest", 0, None, "no dissimilarity is negative"),
        # ``own`` is how far the diagonal stands above its row's lowest value, as a share of the highest.
        _between(expect, "own", 0, 1e-3, "no image is nearer to another than to itself"),
    ],
)

WEIGHTS = Contract(
    "weights",
    pa.schema(
        [
            required("rule", pa.string()),
            required("descriptor", pa.string()),
            *_floats("scale", "accuracy", "alpha", "maximum", "weight", "share"),
        ]
    ),
    key=("rule", "descriptor", "scale"),
    expectations=lambda expect: [
        _between(expect, "weight", 0, None, "no weight is negative"),
        _between(expect, "share", 0, 1, "each rule has some weight to share"),
        _between(expect, "accuracy", 0, 1, "accuracy is from 0 to 1"),
        _between(expect, "alpha", 0, 1, "α is from 0 to 1"),
        expect.ExpectColumnValuesToBeBetween(
            column="maximum",
            min_value=0,
            strict_min=True,
            description="each matrix is divided by a positive number",
        ),
    ],
)

PROTOTYPES = Contract(
    "representation set",
    pa.schema([required("label", pa.string()), required("prototypes", pa.int64())]),
    key=("label",),
    expectations=lambda expect: [_between(expect, "prototypes", 1, None, "every class has a prototype")],
)

COMBINED = Contract(
    "combined matrix",
    pa.schema([required("image", pa.string()), *_floats("lowest", "highest")]),
    key=("image",),
    expectations=lambda expect: [_between(expect, "lowest", 0, None, "no dissimilarity is negative")],
)

PREDICTIONS = Contract(
    "predictions",
    pa.schema(
        [
            required("image", pa.string()),
            required("predicted", pa.string()),
            *_floats("lowest", "total", "novelty"),
        ]
    ),
    key=("image",),
    expectations=lambda expect: [
        _between(expect, "lowest", 0, 1, "no probability is negative"),
        _between(expect, "total", 1 - 1e-6, 1 + 1e-6, "an image's probabilities sum to 1"),
        _between(expect, "novelty", 0, None, "novelty is not negative"),
    ],
)
