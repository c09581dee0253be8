"""What the papers report, for setting beside our own figures."""

SIX_METRICS = ("accuracy", "overlap", "sensitivity", "specificity", "precision", "npv")

# Tables 1 and 2 of Puertas, Escalera and Pujol, in their order of columns.
_TABLES = {
    "horses": {
        "adaboost": (0.7789, 0.4417, 0.8237, 0.6559, 0.8681, 0.5749),
        "mssl": (0.7465, 0.0588, 0.9963, 0.0594, 0.7444, 0.8561),
        "mssl-shift": (0.8734, 0.6448, 0.8777, 0.8617, 0.9458, 0.7193),
    },
    "flowers": {
        "adaboost": (0.8773, 0.5621, 0.9207, 0.7217, 0.9222, 0.7176),
        "crf": (0.8568, 0.5840, 0.8430, 0.9052, 0.9689, 0.6220),
        "mssl-shift": (0.9012, 0.6243, 0.9427, 0.7524, 0.9317, 0.7858),
    },
}
# Their last four columns take the background as positive. With the object as positive, they swap in pairs.
_OUR_NAMES = ("accuracy", "overlap", "specificity", "sensitivity", "npv", "precision")

PUBLISHED_METRICS = {
    name: {method: dict(zip(_OUR_NAMES, row, strict=True)) for method, row in table.items()}
    for name, table in _TABLES.items()
}

# Li, Duin and Loog give curves and no numbers, so these are the rankings in their Section 4.
_GOOD, _BEHIND = "among the best rules", "not among the best rules"
_CHICKEN_AND_COLON = {
    "a": _GOOD,
    "b": _BEHIND,
    "c": "the worst rule",
    "d": "very good",
    "e": _GOOD,
    "f": _BEHIND,
}
_DIGITS_AND_BRODATZ = {"a": _BEHIND, "b": _GOOD, "c": _GOOD, "d": "behind e", "e": _GOOD}
PUBLISHED_RANKINGS = {
    "digits": _DIGITS_AND_BRODATZ | {"f": _GOOD, "best-scale": "a small scale; level with c and f"},
    "textures": _DIGITS_AND_BRODATZ | {"f": _BEHIND, "best-scale": "a small scale; far behind the best rule"},
    "shapes": _CHICKEN_AND_COLON | {"best-scale": "a medium or large scale; far behind the best rule"},
    "colon": _CHICKEN_AND_COLON
    | {"best-scale": "a medium scale; far behind all rules but c from 200 a class"},
}


def object_share(metrics: dict[str, float]) -> float:
    """The share p of object pixels that makes accuracy = p sensitivity + (1 − p) specificity."""
    return (metrics["specificity"] - metrics["accuracy"]) / (metrics["specificity"] - metrics["sensitivity"])
