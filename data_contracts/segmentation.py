"""What the segmenter's stages hand each other. Arrays are checked through summaries of all their cells."""

from typing import Any

import pyarrow as pa

from msmodels.data_contracts.contract import Contract, required


def _schema(key: str, *counts: str, **others: pa.DataType) -> pa.Schema:
    kinds = {key: pa.string()} | dict.fromkeys(counts, pa.int64()) | others
    return pa.schema([required(name, kind) for name, kind in kinds.items()])


def _equal(expect: Any, column: str, other: str, description: str) -> Any:
    return expect.ExpectColumnPairValuesToBeEqual(column_A=column, column_B=other, description=description)


def _at_least(expect: Any, column: str, least: int, description: str) -> Any:
    return expect.ExpectColumnValuesToBeBetween(column=column, min_value=least, description=description)


def _alike(expect: Any, column: str, description: str) -> Any:
    return expect.ExpectColumnUniqueValueCountToBeBetween(column=column, max_value=1, description=description)


PIXEL_SAMPLES = Contract(
    "pixel samples",
    _schema("image", "drawn", "distinct", "true_to_mask"),
    key=("image",),
    expectations=lambda expect: [
        _at_least(expect, "drawn", 1, "every image gives a sample"),
        _equal(expect, "distinct", "drawn", "no pixel is drawn twice"),
        _equal(expect, "true_to_mask", "drawn", "every sample has the label of its pixel"),
    ],
)

TOKENS = Contract(
    "backbone tokens",
    _schema("image", "length", "broken"),
    key=("image",),
    expectations=lambda expect: [
        _alike(expect, "length", "all images have tokens of the same length"),
        expect.ExpectColumnValuesToBeBetween(
            column="broken", max_value=0, description="every value is finite"
        ),
    ],
)

PIXEL_FEATURES = Contract(
    "pixel features",
    _schema("image", "features", "pixels", "described"),
    key=("image",),
    expectations=lambda expect: [
        _alike(expect, "features", "all images have the same number of features"),
        _equal(expect, "described", "pixels", "every pixel is described"),
    ],
)

CONTEXT = Contract(
    "multi-scale context",
    _schema("image", "features", "drawn", "described", "blank_pixels"),
    key=("image",),
    expectations=lambda expect: [
        _alike(expect, "features", "all images have the same number of features"),
        _equal(expect, "described", "drawn", "every sample is described"),
        expect.ExpectColumnValuesToBeInSet(
            column="blank_pixels", value_set=[0], description="every pixel has a likelihood"
        ),
    ],
)

CLASSIFIERS = Contract(
    "pixel classifiers",
    _schema("classifier", "features", "last_feature", largest_leaf=pa.float64()),
    key=("classifier",),
    expectations=lambda expect: [
        expect.ExpectColumnPairValuesAToBeGreaterThanB(
            column_A="features", column_B="last_feature", description="trees ask only for features that exist"
        )
    ],
)

PIXEL_COUNTS = Contract(
    "pixel counts",
    _schema("image", "labelled", "counted", "least"),
    key=("image",),
    expectations=lambda expect: [
        _equal(expect, "counted", "labelled", "every labelled pixel is counted once"),
        _at_least(expect, "least", 0, "no count is negative"),
    ],
)
