"""Files of several images, images in several files, and the formats of laboratories."""

import json
import sys

import h5py
import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from skimage.measure import block_reduce

from msmodels import MSSLSegmenter
from msmodels.errors import InputError
from msmodels.imaging.large.lazy import is_lazy
from msmodels.reading.datasets import read_dataset
from msmodels.reading.finding.listing import list_inputs
from msmodels.reading.finding.parts import with_parts
from msmodels.reading.images import open_image, read_entry, read_image, regions
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import ImageReading, MaskReading

MOVIE = np.random.default_rng(0).integers(0, 4000, (3, 2, 4, 20, 28), dtype=np.uint16)
"""Time, channels, depth, rows and columns."""


def images_in(path, **settings):
    reading = ImageReading(**settings)
    return {entry: read_entry(entry, reading) for entry in with_parts(list_inputs([path]), reading)}


def write_zarr(path, version):
    group = zarr.open_group(path, mode="w", zarr_format=3 if version == "0.5" else 2)
    datasets = []
    for name, step in (("0", 1), ("1", 2)):
        group.create_array(name, data=MOVIE[..., ::step, ::step], chunks=(1, 1, 2, 16, 16))
        scale = {"type": "scale", "scale": [1, 1, 2, step / 2, step / 2]}
        datasets.append({"path": name, "coordinateTransformations": [scale]})
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    stated = {
        "multiscales": [{"axes": axes, "datasets": datasets}],
        "omero": {"channels": [{"label": "DAPI"}, {"label": "GFP"}]},
    }
    group.update_attributes({"ome": stated} if version == "0.5" else stated)
    return path


def write_ome_tiff(path):
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
    metadata = {"axes": "TCZYX", "Channel": {"Name": ["DAPI", "GFP"]}, **sizes}
    options = {"photometric": "minisblack", "tile": (16, 16), "compression": "zlib"}
    with tifffile.TiffWriter(path, ome=True) as tiff:
        tiff.write(MOVIE, subifds=1, metadata=metadata, **options)
        tiff.write(MOVIE[..., ::2, ::2], subfiletype=1, **options)
    return path


@pytest.mark.parametrize("kind", ["0.4", "0.5", "tiff"])
def test_a_pyramid_gives_its_time_points_its_levels_and_any_region(kind, tmp_path, monkeypatch):
    path = write_ome_tiff(tmp_path / "a.tif") if kind == "tiff" else write_zarr(tmp_path / "a.zarr", kind)
    found = images_in(tmp_path)
    assert [entry.name for entry in found] == [f"a_t{at}{path.suffix}" for at in range(3)]
    assert {entry.group for entry in found} == {str(path)}
    for picture, frame in zip(found.values(), MOVIE, strict=True):
        assert_array_equal(picture.pixels, np.moveaxis(frame, 0, -1))
        assert (picture.spacing, picture.unit, picture.channel_names) == (
            (2, 0.5, 0.5),
            "µm",
            ("DAPI", "GFP"),
        )

    last = list(found)[-1].part
    coarse = read_image(path, ImageReading(resolution="2um", channels=["gfp"]), part=last)
    assert_allclose(
        coarse.pixels[..., 0], block_reduce(MOVIE[2, 1, :, ::2, ::2], (1, 2, 2), np.mean), atol=0.5
    )
    assert (coarse.spacing, coarse.downsample, coarse.channel_names) == ((2, 2, 2), 4, ("GFP",))

    monkeypatch.setattr(regions, "MOST_PIXELS_READ_WHOLE", 0)
    monkeypatch.setattr(regions, "_BLOCK_WIDTH", 16)
    pixels = open_image(path, part=last).pixels
    assert is_lazy(pixels)
    assert_array_equal(pixels[1:, 3:19, 10:, 1], MOVIE[2, 1, 1:, 3:19, 10:])
    with pytest.raises(InputError, match="3 separate images"):
        read_image(path)


def test_an_aperio_slide_has_its_pixel_size_and_not_its_label(tmp_path, rgb):
    with tifffile.TiffWriter(path := tmp_path / "a.svs") as tiff:
        tiff.write(rgb, tile=(16, 16), description="Aperio Image Library\n36x24|MPP = 0.25", metadata=None)
        tiff.write(rgb[::4, ::4], description="Aperio Image Library\n36x24 -> 9x6", metadata=None)
        tiff.write(rgb[:9, :9], description="Aperio Image Library\nlabel 9x9", subfiletype=1, metadata=None)
    picture = read_image(path)
    assert_array_equal(picture.pixels, rgb)
    assert (picture.spacing, picture.unit) == ((0.25, 0.25), "µm")


def test_each_frame_of_a_time_lapse_has_its_own_mask_unless_its_pages_are_depth(save, tmp_path):
    frames, options = MOVIE[:, 0, 0], {"imagej": True, "metadata": {"axes": "TYX"}}
    save("images/movie.tif", frames, **options)
    save("masks/movie.tif", (frames > 2000).astype(np.uint8), **options)
    for reading, expected in ((MaskReading(), frames), (MaskReading(pages="depth"), [frames])):
        dataset = read_dataset(list_masked(tmp_path / "images", tmp_path / "masks", reading), reading)
        assert_array_equal(np.array(dataset.images)[..., 0], expected)
        assert_array_equal(dataset.masks, np.array(expected) > 2000)
        assert len(set(dataset.groups)) == 1


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ([["run_Pos0"], ["run_Pos1"]], ["run_Pos0.ome.tif", "run_Pos1.ome.tif"]),
        ([["well0_C0", "well0_C1"]], ["well0.ome.tif"]),
    ],
)
def test_an_ome_set_gives_each_of_its_images_once(files, names, save, tmp_path):
    body = ""
    for number, own in enumerate(files):
        body += f'<Image ID="Image:{number}"><Pixels DimensionOrder="XYCZT" Type="uint16" SizeX="28" '
        body += f'SizeY="20" SizeC="{len(own)}" SizeZ="1" SizeT="1">'
        for at, name in enumerate(own):
            body += f'<TiffData FirstC="{at}" IFD="0" PlaneCount="1">'
            body += f'<UUID FileName="{name}.ome.tif">urn:uuid:{name}</UUID></TiffData>'
        body += "</Pixels></Image>"
    planes = MOVIE[0, :, 0]
    for name, plane in zip(np.ravel(files), planes, strict=True):
        head = f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{name}">'
        path = save(f"{name}.ome.tif", plane, description=f"{head}{body}</OME>", metadata=None)
    found = images_in(tmp_path)
    assert [entry.name for entry in found] == names
    assert_array_equal(np.dstack([picture.pixels for picture in found.values()]), np.dstack(planes))
    if len(names) == 1:
        path.unlink()
        with pytest.raises(InputError, match="others of its set are not beside it"):
            images_in(tmp_path)


def test_files_are_joined_in_the_order_of_their_numbers(save, tmp_path):
    for depth in range(4):
        for channel, stain in enumerate(("DAPI", "GFP")):
            last = save(f"cell_z{depth + 8}_{stain}.png", MOVIE[0, channel, depth])
    ((entry, picture),) = images_in(tmp_path, join="channels,slices").items()
    assert (entry.name, picture.channel_names) == ("cell.png", ("DAPI", "GFP"))
    assert_array_equal(picture.pixels, np.moveaxis(MOVIE[0], 0, -1))
    last.unlink()
    with pytest.raises(InputError, match="different files for different fields"):
        images_in(tmp_path, join="channels")
    (tmp_path / "cell_z9_DAPI.png").unlink()
    with pytest.raises(InputError, match="not evenly numbered: 8, 10, 11"):
        images_in(tmp_path, join="slices")


def test_an_ilastik_export_is_read_by_its_axistags_and_serves_as_a_mask(save, tmp_path, grey):
    save("cell0.tif", grey)
    with h5py.File(tmp_path / "cell0_Simple Segmentation.h5", "w") as file:
        file["exported_data"] = np.where(grey.T > 99, 1, 2).astype(np.uint8)[None]
        file["exported_data"].attrs["axistags"] = json.dumps({"axes": [{"key": key} for key in "cxy"]})
    dataset = read_dataset(list_masked(tmp_path, tmp_path, MaskReading()), MaskReading())
    assert_array_equal(dataset.masks[0], grey <= 99)
    with h5py.File(tmp_path / "weights.h5", "w") as file:
        file["first"] = file["second"] = grey
    with pytest.raises(InputError, match=r"2 arrays \(/first, /second\)"):
        read_image(tmp_path / "weights.h5")


def test_mri_scans_of_any_scale_train_together_and_ct_keeps_its_values(tmp_path):
    inside = np.zeros((14, 12, 5), np.uint8)
    inside[3:9, 2:7] = 1
    scans = [np.random.default_rng(seed).normal(80 + 90.0 * inside, 5) for seed in range(3)]
    for number, scan in enumerate([scans[0].astype(np.uint8), scans[1] * 20, scans[2] * 3000]):
        for name, values in (("scan", scan), ("mask", inside)):
            image = nibabel.Nifti1Image(values, np.diag([0.5, 0.75, 3, 1]))
            nibabel.save(image, tmp_path / f"{number}_{name}.nii.gz")
    picture = read_image(tmp_path / "1_scan.nii.gz")
    assert_allclose(picture.pixels[..., 0], scans[1].T * 20, rtol=1e-6)
    assert (picture.spacing, picture.unit) == ((3, 0.75, 0.5), "mm")

    dataset = read_dataset(list_masked(tmp_path, tmp_path, MaskReading()), MaskReading())
    model = MSSLSegmenter(network_steps=0, n_stages=1, n_estimators=10).fit(dataset.pictures, dataset.masks)
    assert (model.predict([scans[0].T * 77])[0] == inside.T).mean() > 0.99

    nibabel.save(nibabel.Nifti1Image(scans[0] * 10 - 1500, np.eye(4)), tmp_path / "ct.nii")
    assert not read_image(tmp_path / "ct.nii").relative


@pytest.mark.parametrize("are_strokes", [False, True])
def test_small_organs_in_every_scan_are_classes_but_strokes_are_asked_about(are_strokes, tmp_path, rng):
    organs = np.zeros((48, 48, 6), np.uint8)
    organs[8:18, 8:18], organs[18:28, 8:18] = 1, 2
    strokes = np.zeros_like(organs)
    strokes[9:27, 12, 3], strokes[6:42, 36, 3] = 1, 2
    for number in range(3):
        scan = rng.normal(80 + 90.0 * (organs > 0), 5)
        for name, values in (("scan", scan), ("mask", strokes if are_strokes else organs)):
            nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), tmp_path / f"{number}_{name}.nii")
    entries = list_masked(tmp_path, tmp_path, MaskReading())
    if are_strokes:
        with pytest.raises(InputError, match="--ignore 0"):
            read_dataset(entries, MaskReading())
    else:
        assert_array_equal(read_dataset(entries, MaskReading()).masks[0], organs.T)


def test_a_missing_library_is_named_with_its_extra(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "nd2", None)
    monkeypatch.delitem(sys.modules, "msmodels.reading.images.containers.nikon", raising=False)
    with pytest.raises(InputError, match=r"needs nd2.*\.\[microscopes\]"):
        read_image(save("a.nd2", b"\xda\xce\xbe\x0a"))


@pytest.mark.integration
def test_a_czi_gives_each_scene_with_its_colours_in_order(tmp_path, rgb):
    from pylibCZIrw.czi import create_czi

    with create_czi(str(tmp_path / "a.czi")) as file:
        for scene, left in enumerate((0, 100)):
            for half in (0, 18):
                tile = np.ascontiguousarray(rgb[scene:, half : half + 18, ::-1])
                file.write(tile, location=(left + half, 7), scene=scene)
        file.write_metadata(scale_x=2e-7, scale_y=2e-7)
    found = images_in(tmp_path)
    assert [entry.name for entry in found] == ["a_s0.czi", "a_s1.czi"]
    for scene, picture in enumerate(found.values()):
        assert_array_equal(picture.pixels, rgb[scene:])
        assert_allclose(picture.spacing, 0.2)
