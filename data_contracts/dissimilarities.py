"""The tables of the classifier's flow. Arrays are checked by a summary of each row, taken over every cell."""

from msmodels.data_contracts.contract import Contract, between, schema

CLASSES = Contract(
    "classes",
    schema(label="string"),
    expectations=lambda expect: [
        expect.ExpectColumnUniqueValueCountToBeBetween(
            column="label", min_value=2, description="the training images are of at least two classes"
        )
    ],
)

FEATURES = Contract(
    "features",
    schema(image="string", descriptor="string", length="int64", lowest="float64", highest="float64"),
    key=("image", "descriptor"),
    expectations=lambda expect: [between(expect, "length", 1, None, "no vector is empty")],
)

MATRICES = Contract(
    "dissimilarity matrices",
    schema(image="string", matrix="string", lowest="float64", highest="float64", own="float64"),
    key=("image", "matrix"),
    expectations=lambda expect: [
        between(expect, "lowest", 0, None, "no dissimilarity is negative"),
        # ``own`` is how far the diagonal stands above its row's lowest value, as a share of the highest.
        between(expect, "own", 0, 1e-3, "no image is nearer to another than to itself"),
    ],
)

WEIGHTS = Contract(
    "weights",
    schema(
        rule="string",
        descriptor="string",
        scale="float64",
        accuracy="float64",
        alpha="float64",
        maximum="float64",
        weight="float64",
        share="float64",
    ),
    key=("rule", "descriptor", "scale"),
    expectations=lambda expect: [
        between(expect, "weight", 0, None, "no weight is negative"),
        between(expect, "share", 0, 1, "each rule has some weight to share"),
        between(expect, "accuracy", 0, 1, "accuracy is from 0 to 1"),
        between(expect, "alpha", 0, 1, "α is from 0 to 1"),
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
    schema(label="string", prototypes="int64"),
    expectations=lambda expect: [between(expect, "prototypes", 1, None, "every class has a prototype")],
)

COMBINED = Contract(
    "combined matrix",
    schema(image="string", lowest="float64", highest="float64"),
    expectations=lambda expect: [between(expect, "lowest", 0, None, "no dissimilarity is negative")],
)

PREDICTIONS = Contract(
    "predictions",
    schema(image="string", predicted="string", lowest="float64", total="float64", novelty="float64"),
    expectations=lambda expect: [
        between(expect, "lowest", 0, 1, "no probability is negative"),
        between(expect, "total", 1 - 1e-6, 1 + 1e-6, "an image's probabilities sum to 1"),
        between(expect, "novelty", 0, None, "novelty is not negative"),
    ],
)
