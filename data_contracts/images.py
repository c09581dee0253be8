"""The manifest of images, and the images once they are normalised."""

from typing import Any

from msmodels.data_contracts.contract import Contract, between, schema

_IMAGE_COLUMNS = {
    **dict.fromkeys(("name", "digest", "pixels", "group", "source"), "string"),
    **dict.fromkeys(("depth", "height", "width", "channels"), "int64"),
    "within_image": "bool",
}


def _image_expectations(expect: Any) -> list[Any]:
    return [
        expect.ExpectColumnValuesToBeUnique(column="name", description="no two images have one name"),
        *(
            between(expect, size, 1, None, f"{size} is at least 1")
            for size in ("height", "width", "channels")
        ),
    ]


LABELLED_IMAGES = Contract(
    "labelled images",
    schema(**_IMAGE_COLUMNS, label="string", nullable=["depth"]),
    expectations=lambda expect: [
        *_image_expectations(expect),
        expect.ExpectColumnValueLengthsToBeBetween(
            column="label", min_value=1, description="no label is empty"
        ),
    ],
)

MASKED_IMAGES = Contract(
    "masked images",
    schema(**_IMAGE_COLUMNS, mask="string", labelled_pixels="int64", nullable=["depth"]),
    expectations=lambda expect: [
        *_image_expectations(expect),
        expect.ExpectColumnMaxToBeBetween(
            column="labelled_pixels", min_value=1, description="some pixel is labelled"
        ),
    ],
)

SPLIT = Contract(
    "split",
    schema(name="string", sides="int64"),
    expectations=lambda expect: [
        expect.ExpectColumnValuesToBeInSet(
            column="sides", value_set=[1], description="each image and each group is on one side of the split"
        )
    ],
)

NORMALIZATION = Contract(
    "normalisation",
    schema(channel="int64", low="float64", high="float64"),
    expectations=lambda expect: [
        expect.ExpectColumnPairValuesAToBeGreaterThanB(
            column_A="high", column_B="low", description="each channel's range of brightness is not empty"
        )
    ],
)
