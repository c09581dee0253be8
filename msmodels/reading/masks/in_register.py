"""Results in the format of their image, and in register with it: slides, OME-Zarr and NIfTI."""

import shutil
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from msmodels.atomic import PARTIAL_PREFIX, replacing, writing
from msmodels.imaging.lengths import MICROMETRES
from msmodels.imaging.origin import NiftiOrigin, ZarrOrigin
from msmodels.imaging.picture import Picture
from msmodels.reading.masks.strips import Layer

_TILE = 256
_CHUNK = 512


def write_pyramid(path: Path, layer: Layer, like: Picture, **options: Any) -> None:
    """A tiled OME-TIFF, or for a GeoTIFF a plain one with overviews, which is what map software reads."""
    metadata: dict[str, Any] = {"axes": "".join(layer.axes)}
    if like.spacing and like.unit:
        steps = zip("XYZ", reversed(like.spacing), strict=False)
        metadata |= {f"PhysicalSize{axis}": step * MICROMETRES[like.unit] for axis, step in steps if step > 0}
    is_ome, factors = not like.geo_tags, layer.factors
    first = {"metadata": metadata, "subifds": len(factors) - 1} if is_ome else {"extratags": like.geo_tags}
    options["photometric"] = options.get("photometric") or ("minisblack", "palette")["colormap" in options]
    with replacing(path) as unfinished, tifffile.TiffWriter(unfinished, bigtiff=True, ome=is_ome) as tiff:
        for factor in factors:
            tiff.write(
                (
                    strip[:, left : left + _TILE]
                    for _, _, strip in layer.strips(_TILE, factor)
                    for left in range(0, strip.shape[1], _TILE)
                ),
                shape=tuple(layer.sizes(factor).values()),
                dtype=layer.dtype,
                tile=(_TILE, _TILE),
                compression="zlib",
                compressionargs={"level": 1},
                buffersize=2**24,
                **{"metadata": None} | options | (first if factor == 1 else {"subfiletype": 1}),
            )


def write_zarr(path: Path, layer: Layer, origin: ZarrOrigin, downsample: int) -> None:
    """An OME-Zarr pyramid of the image's version. Whole numbers are marked as labels."""
    import zarr

    letters = [axis for axis in "CSZYX" if axis in layer.axes]
    names = [axis.replace("S", "C").lower() for axis in letters]
    unfinished, is_new = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex}"), origin.version == "0.5"
    try:
        with writing(path):
            group = zarr.open_group(unfinished, mode="w-", zarr_format=3 if is_new else 2)
            for number, factor in enumerate(layer.factors):
                sizes = layer.sizes(factor)
                array = group.create_array(
                    str(number),
                    shape=tuple(sizes[axis] for axis in letters),
                    dtype=layer.dtype,
                    chunks=tuple(min(sizes[axis], _CHUNK) if axis in "YX" else 1 for axis in letters),
                    dimension_names=names if is_new else None,
                    chunk_key_encoding={"name": "default" if is_new else "v2", "separator": "/"},
                )
                for page, top, strip in layer.strips(_CHUNK, factor):
                    at: dict[str, Any] = dict(zip(layer.axes, page, strict=False))
                    at["Y"] = slice(top, top + len(strip))
                    values = np.moveaxis(strip, -1, 0) if "S" in letters else strip
                    array[tuple(at.get(axis, slice(None)) for axis in letters)] = values
            stated = _multiscales(layer, names, origin, downsample)
            group.update_attributes({"ome": stated | {"version": origin.version}} if is_new else stated)
            unfinished.rename(path)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def write_nifti(path: Path, layer: Layer, origin: NiftiOrigin, downsample: int) -> None:
    """With the image's transforms and their codes. Several maps lie along the fourth axis."""
    import nibabel

    source, sizes = origin.header, {"Z": 1, "C": 1} | layer.axes
    values = np.empty([sizes[axis] for axis in "CZYX"], layer.dtype)
    for page, _, plane in layer.strips(sizes["Y"]):
        at = dict(zip(layer.axes, page, strict=False))
        values[at.get("C", 0), at.get("Z", 0)] = plane
    kind: Any = nibabel.Nifti2Image if isinstance(source, nibabel.Nifti2Header) else nibabel.Nifti1Image
    to_file = np.diag([downsample, downsample, 1.0, 1.0])
    to_file[:2, 3] = (downsample - 1) / 2
    image = kind((values if len(values) > 1 else values[0]).T, None, dtype=layer.dtype)
    image.set_qform(source.get_qform() @ to_file, int(source["qform_code"]))
    image.set_sform(source.get_sform() @ to_file, int(source["sform_code"]))
    image.header.set_xyzt_units(source.get_xyzt_units()[0])
    with replacing(path) as unfinished, nibabel.openers.Opener(str(unfinished), "wb") as file:
        image.to_stream(file)


def _multiscales(layer: Layer, names: list[str], origin: ZarrOrigin, downsample: int) -> dict[str, Any]:
    count = len(names) - ("c" in names)
    scale, translation = np.array([origin.scale, origin.translation])[:, -count:]
    axes = [{"name": "c", "type": "channel"}] * ("c" in names) + [
        {"name": name, "type": "space"} | ({"unit": unit} if unit else {})
        for name, unit in zip(names[-count:], origin.units[-count:], strict=True)
    ]

    def transformations(factor: int) -> list[dict[str, Any]]:
        """A translation places the centre of the first pixel."""
        steps = np.multiply(scale, [1, factor, factor][-count:])
        centre = translation + (steps - scale) / 2
        return [
            {"type": "scale", "scale": [1.0, *steps.tolist()][-len(names) :]},
            {"type": "translation", "translation": [0.0, *centre.tolist()][-len(names) :]},
        ]

    datasets = [
        {"path": str(number), "coordinateTransformations": transformations(factor * downsample)}
        for number, factor in enumerate(layer.factors)
    ]
    version = {"version": origin.version} if origin.version == "0.4" else {}
    labels = {"image-label": version} if layer.dtype.kind in "ui" and "c" not in names else {}
    return {"multiscales": [{"axes": axes, "datasets": datasets} | version], **labels}
