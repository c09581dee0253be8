"""GeoJSON in pixel coordinates, as QuPath exports it."""

from collections.abc import Iterator
from typing import Any

from msmodels.errors import InputError
from msmodels.reading.outlines.outline import (
    UNLABELLED,
    Drawing,
    Outline,
    Polygon,
    points_of,
    smaller_on_top,
    stroke,
)

_CLASS_KEYS = ("classification", "class", "class_name", "label")
_SPECIAL_CLASSES = {"Ignore*": UNLABELLED}


def is_geojson(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and first.get("type") in ("FeatureCollection", "Feature")


def read_geojson(content: Any) -> Drawing:
    """A feature's class is its classification or, in a file that has none, its name."""
    if isinstance(content, dict) and content.get("crs"):
        raise InputError(
            "The outlines are in map coordinates, and must be in pixels. Rasterize them to a GeoTIFF on "
            "the image's grid, and give that as the mask."
        )
    features = content if isinstance(content, list) else content.get("features", [content])
    features = [each if "geometry" in each else {"geometry": each} for each in features]
    features = [each for each in features if each["geometry"]]
    properties = [each.get("properties") or {} for each in features]
    names = [_class_name(own) for own in properties]
    if not any(names):
        names = [own.get("name") for own in properties]
    outlines = []
    for feature, own, name in zip(features, properties, names, strict=True):
        geometry, measurements = feature["geometry"], own.get("measurements")
        place = geometry.get("plane", {})
        outlines.append(
            Outline(
                _SPECIAL_CLASSES.get(name, str(name)) if name else None,
                list(_polygons(geometry)),
                plane=int(place.get("z", 0)),
                frame=int(place.get("t", 0)),
                identity=measurements.get("id") if isinstance(measurements, dict) else None,
            )
        )
    return Drawing(smaller_on_top(outlines))


def _class_name(properties: dict[str, Any]) -> Any:
    found = next((properties[key] for key in _CLASS_KEYS if properties.get(key) is not None), None)
    if isinstance(found, dict):
        found = found.get("name") or found.get("names")
    return ": ".join(found) if isinstance(found, list) else found if found is None else str(found)


def _polygons(geometry: dict[str, Any]) -> Iterator[Polygon]:
    kind = geometry["type"]
    if kind == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _polygons(part)
        return
    for part in geometry["coordinates"] if kind.startswith("Multi") else [geometry["coordinates"]]:
        match kind.removeprefix("Multi"):
            case "Polygon":
                yield [points_of(ring) for ring in part]
            case "LineString":
                yield from stroke(points_of(part) // 1 + 0.5)
            case "Point":
                yield from stroke(points_of([part]) // 1 + 0.5)
            case _:
                raise InputError(f"{kind!r} is not a kind of GeoJSON geometry.")
