"""The tables of the segmenter's flow. Arrays are checked through summaries of all their cells."""

from typing import Any

from msmodels.data_contracts.contract import Contract, between, schema


def _equal(expect: Any, column: str, other: str, description: str) -> Any:
    return expect.ExpectColumnPairValuesToBeEqual(column_A=column, column_B=other, description=description)


def _alike(expect: Any, column: str, description: str) -> Any:
    return expect.ExpectColumnUniqueValueCountToBeBetween(column=column, max_value=1, description=description)


PIXEL_SAMPLES = Contract(
    "pixel samples",
    schema(image="string", drawn="int64", distinct="int64", true_to_mask="int64"),
    key=("image",),
    expectations=lambda expect: [
        between(expect, "drawn", 1, None, "every image gives a sample"),
        _equal(expect, "distinct", "drawn", "no pixel is drawn twice"),
        _equal(expect, "true_to_mask", "drawn", "every sample has the label of its pixel"),
    ],
)

NETWORK = Contract(
    "network weights",
    schema(layer="int64", broken="int64"),
    key=("layer",),
    expectations=lambda expect: [between(expect, "broken", None, 0, "every weight is finite")],
)

TOKENS = Contract(
    "backbone tokens",
    schema(image="string", length="int64", broken="int64"),
    key=("image",),
    expectations=lambda expect: [
        _alike(expect, "length", "all images have tokens of the same length"),
        between(expect, "broken", None, 0, "every value is finite"),
    ],
)

PIXEL_FEATURES = Contract(
    "pixel features",
    schema(image="string", features="int64", pixels="int64", described="int64"),
    key=("image",),
    expectations=lambda expect: [
        _alike(expect, "features", "all images have the same number of features"),
        _equal(expect, "described", "pixels", "every pixel is described"),
    ],
)

CONTEXT = Contract(
    "multi-scale context",
    schema(image="string", drawn="int64", described="int64", blank_pixels="int64"),
    key=("image",),
    expectations=lambda expect: [
        _equal(expect, "described", "drawn", "every sample is described"),
        expect.ExpectColumnValuesToBeInSet(
            column="blank_pixels", value_set=[0], description="every pixel has a likelihood"
        ),
    ],
)

CLASSIFIERS = Contract(
    "pixel classifiers",
    schema(classifier="string", features="int64", last_feature="int64", largest_leaf="float64"),
    key=("classifier",),
    expectations=lambda expect: [
        expect.ExpectColumnPairValuesAToBeGreaterThanB(
            column_A="features", column_B="last_feature", description="trees use only features that exist"
        )
    ],
)

PIXEL_COUNTS = Contract(
    "pixel counts",
    schema(image="string", labelled="int64", counted="int64", least="int64"),
    key=("image",),
    expectations=lambda expect: [
        _equal(expect, "counted", "labelled", "every labelled pixel is counted once"),
        between(expect, "least", 0, None, "no count is negative"),
    ],
)

OBJECT_COUNTS = Contract(
    "object counts",
    schema(image="string", true="int64", predicted="int64", found="int64"),
    key=("image",),
    expectations=lambda expect: [
        expect.ExpectColumnPairValuesAToBeGreaterThanB(
            column_A=side, column_B="found", or_equal=True, description=f"no {side} object is matched twice"
        )
        for side in ("true", "predicted")
    ],
)
