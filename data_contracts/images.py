"""The manifest of images, and the images once they are normalised."""

from typing import Any

import pyarrow as pa

from msmodels.data_contracts.contract import Contract, required

_IMAGE_COLUMNS = [
    required("name", pa.string()),
    required("digest", pa.string()),
    required("pixels", pa.string()),
    required("group", pa.string()),
    required("source", pa.string()),
    pa.field("depth", pa.int64()),
    required("height", pa.int64()),
    required("width", pa.int64()),
    required("channels", pa.int64()),
    required("within_image", pa.bool_()),
]


def _image_expectations(expect: Any) -> list[Any]:
    return [
        expect.ExpectColumnValuesToBeUnique(column="name", description="no two images have one name"),
        *(
            expect.ExpectColumnValuesToBeBetween(
                column=size, min_value=1, description=f"{size} is at least 1"
            )
            for size in ("height", "width", "channels")
        ),
    ]


LABELLED_IMAGES = Contract(
    "labelled images",
    pa.schema([*_IMAGE_COLUMNS, required("label", pa.string())]),
    key=("name",),
    expectations=lambda expect: [
        *_image_expectations(expect),
        expect.ExpectColumnValueLengthsToBeBetween(
            column="label", min_value=1, description="no label is empty"
        ),
    ],
)

MASKED_IMAGES = Contract(
    "masked images",
    pa.schema([*_IMAGE_COLUMNS, required("mask", pa.string()), required("labelled_pixels", pa.int64())]),
    key=("name",),
    expectations=lambda expect: [
        *_image_expectations(expect),
        expect.ExpectColumnMaxToBeBetween(
            column="labelled_pixels", min_value=1, description="some pixel is labelled"
        ),
    ],
)

SPLIT = Contract(
    "split",
    pa.schema([required("name", pa.string()), required("sides", pa.int64())]),
    key=("name",),
    expectations=lambda expect: [
        expect.ExpectColumnValuesToBeInSet(
            column="sides", value_set=[1], description="each image and each group is on one side of the split"
        )
    ],
)

NORMALIZATION = Contract(
    "normalisation",
    pa.schema(
        [required("channel", pa.int64()), required("low", pa.float64()), required("high", pa.float64())]
    ),
    key=("channel",),
    expectations=lambda expect: [
        expect.ExpectColumnPairValuesAToBeGreaterThanB(
            column_A="high", column_B="low", description="each channel's window of brightness is open"
        )
    ],
)
