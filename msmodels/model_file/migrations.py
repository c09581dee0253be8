"""Content of older format versions, rewritten as today's. Migrations work on the JSON."""

from typing import Any

Fields = dict[str, Any]


def migrated(content: Any, version: int) -> Any:
    """``content`` of this format ``version``, as the newest version would hold it."""
    if version < 2:
        _to_version_2(content)
    return content


def _to_version_2(content: Any) -> None:
    """Version 1 knew its window, its number of channels, and a pixel size without a unit."""
    match content:
        case {"record": "dissimilarity-classifier", "fields": fields}:
            labelled = "image" if fields["tile_shape_"] is None else "tiles"
            fields["input_"] = _input_spec(labelled, 2, fields["normalization_"]["fields"], None)
            fields["trained_on_"] = None
            fields["orientation"] = "upright"
        case {"record": "mssl_segmenter", "fields": fields}:
            model = fields["model_"]["fields"]
            geometry = model["geometry"]["fields"]
            ndim = 2 if geometry["depth_spacing"] is None else 3
            normalization = model["normalization"]["fields"]
            fields["input_"] = _input_spec("pixels", ndim, normalization, geometry.pop("pixel_size"))
            fields["trained_on_"] = None


def _input_spec(labelled: str, ndim: int, normalization: Fields, pixel_size: float | None) -> Fields:
    low, high = min(normalization["low"]["tuple"]), max(normalization["high"]["tuple"])
    count, eight_bit = normalization["channels"], normalization["eight_bit"]
    colour = count == 1 or (count == 3 and (eight_bit or (low, high) in ((0, 1), (0, 255))))
    values = _record(
        "input.value-range",
        window={"tuple": [low, high]},
        eight_bit=eight_bit,
        floors={"tuple": [0.0, 0.0, 0.0]},
        # The dimmest training image is not known. The window's top is the brightest that any was.
        tops={"tuple": [0.0, high, high]},
        least_contrast=0.0,
    )
    channels = _record("input.channels", names={"tuple": [""] * count}, colour=colour)
    return _record(
        "input.spec", labelled=labelled, ndim=ndim, channels=channels, values=values, pixel_size=pixel_size
    )


def _record(name: str, **fields: Any) -> Fields:
    return {"record": name, "fields": fields}
