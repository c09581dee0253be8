"""Each tool's files, from the folders to the masks that training gets."""

import base64
import json

import h5py
import imagecodecs
import numpy as np
import pycocotools.mask
import pytest
import zarr
from numpy.testing import assert_array_equal
from roifile import ROI_TYPE, ImagejRoi, roiwrite

from msmodels.errors import InputError
from msmodels.reading.datasets import read_dataset
from msmodels.reading.finding.listing import list_inputs
from msmodels.reading.masks.coding import MaskCoding
from msmodels.reading.outlines.writing import write_outlines
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import MaskReading

BOXES = [("cell", (2, 3, 12, 9)), ("cell", (12, 3, 20, 9)), ("Grade 3", (20, 12, 33, 22))]


def ring(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def painted(boxes, values, outside=0):
    mask = np.full((24, 36), outside)
    for (left, top, right, bottom), value in zip(boxes, values, strict=True):
        mask[top:bottom, left:right] = value
    return mask


def feature(name, *rings, **geometry):
    return {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": [[*own, own[0]] for own in rings], **geometry},
        "properties": {"classification": {"name": name}} if name else {},
    }


def labelme(*shapes):
    return json.dumps({"shapes": shapes, "imagePath": "a.png", "imageHeight": 24, "imageWidth": 36})


def coco(*annotations):
    images = [{"id": 7, "file_name": "JPEGImages\\a.png", "height": 24, "width": 36}]
    categories = [
        {"id": "cell", "name": "cell"},
        {"id": "Grade 3", "name": "Grade 3"},
        {"id": 9, "name": "cat"},
    ]
    annotations = [{"image_id": 7, **each} for each in annotations]
    return json.dumps({"images": images, "categories": categories, "annotations": annotations})


@pytest.fixture
def read(tmp_path, save, grey):
    save("images/a.png", grey)

    def read(labels="labels", images="images", coding=None, **settings):
        reading = MaskReading(**settings)
        return read_dataset(
            list_masked(tmp_path / images, tmp_path / labels, reading), reading, coding=coding
        )

    return read


@pytest.fixture(params=["geojson", "rois", "roi_folder", "labelme", "coco"])
def boxes(request, tmp_path, save):
    """The `BOXES` as each tool saves them."""
    rois = [ImagejRoi.frompoints(ring(*box), name=f"{name}-{at}") for at, (name, box) in enumerate(BOXES)]
    match request.param:
        case "geojson":
            save("labels/a.png.geojson", json.dumps([feature(name, ring(*box)) for name, box in BOXES]))
        case "rois":
            roiwrite(save("labels/a_RoiSet.zip"), rois, mode="w")
        case "roi_folder":
            for roi in rois:
                save(f"labels/a/{roi.name}.roi", roi.tobytes())
        case "labelme":
            save("images/a.json", labelme(*({"label": name, "points": ring(*box)} for name, box in BOXES)))
            return "images"
        case "coco":
            shapes = [{"category_id": name, "segmentation": [sum(ring(*box), [])]} for name, box in BOXES]  # noqa: RUF017
            return save("all.json", coco(*shapes)).name
    return "labels"


def test_every_tool_gives_the_same_classes_and_objects_once_the_outside_is_explained(read, boxes):
    places = [box for _, box in BOXES]
    with pytest.raises(InputError, match=r"--outside background.*--outside unlabelled"):
        read(boxes)

    whole = read(boxes, outside="background")
    assert whole.coding.classes == ("background", "Grade 3", "cell")
    assert_array_equal(whole.masks[0], painted(places, [2, 2, 1]))
    assert_array_equal(read(boxes, outside="unlabelled").masks[0], painted(places, [1, 1, 0], -1))
    assert_array_equal(read(boxes, outside="background", instances=True).masks[0], painted(places, [1, 2, 3]))


def test_holes_stay_open_and_an_outline_does_not_hide_what_lies_in_it(read, save):
    outer, hole, inner = (1, 1, 30, 20), (3, 3, 8, 8), (15, 10, 20, 15)
    features = [feature("cell", ring(*inner)), feature(None, ring(*outer), ring(*hole))]
    save("labels/a.geojson", json.dumps({"type": "FeatureCollection", "features": features}))
    with pytest.raises(InputError, match="--rename unclassified=NAME"):
        read(outside="unlabelled")

    dataset = read(outside="unlabelled", rename=["unclassified=Background", "c*=nucleus"])
    assert dataset.coding.classes == ("background", "nucleus")
    assert_array_equal(dataset.masks[0], painted([outer, hole, inner], [0, -1, 1], -1))


def test_test_outlines_are_matched_to_a_model_by_name(read, save):
    save("labels/a.geojson", json.dumps([feature("pore", ring(1, 1, 5, 5))]))
    known = MaskCoding(("pore", "background", "crack"), ((7,), (0,), (3,)))
    assert_array_equal(read(outside="background", coding=known).masks[0], painted([(1, 1, 5, 5)], [0], 1))
    with pytest.raises(InputError, match="name void, but the model's classes are pore, background, crack"):
        read(outside="background", coding=known, rename="pore=void")


@pytest.mark.parametrize("ending", ["geojson", "zip"])
def test_written_outlines_read_back_as_the_same_volume(read, save, tmp_path, rng, ending):
    volume = rng.choice(3, (3, 9, 11), p=[0.2, 0.6, 0.2])
    save("stack/a.tif", rng.integers(0, 256, volume.shape, np.uint8), imagej=True, metadata={"axes": "ZYX"})
    write_outlines(tmp_path, "a", volume, {1: "a/b", 2: "α-2"})
    dataset = read(f"outlines/a.{ending}", "stack", outside="background")
    assert dataset.coding.classes == ("background", "a/b", "α-2")
    assert_array_equal(dataset.masks[0], volume)


def test_rois_of_a_time_lapse_go_to_their_own_frames(read, save, rng):
    frames = rng.integers(0, 256, (2, 24, 36), np.uint8)
    save("movie/a.tif", frames, imagej=True, metadata={"axes": "TYX"})
    oval = ImagejRoi(roitype=ROI_TYPE.OVAL, left=4, top=2, right=24, bottom=13, name="0002-0007-0014")
    roiwrite(save("labels/a.zip"), [oval, ImagejRoi.frompoints(ring(30, 1, 34, 5), name="1")], mode="w")
    first, second = read("labels", "movie", outside="background").masks

    rows, columns = np.indices((24, 36)) + 0.5
    assert_array_equal(first, painted([(30, 1, 34, 5)], [1]))
    assert_array_equal(second, first | (np.hypot((rows - 7.5) / 5.5, (columns - 14) / 10) < 1))


def test_a_roi_set_among_images_is_no_image(read, save, tmp_path):
    roiwrite(save("images/a.zip"), [ImagejRoi.frompoints(ring(1, 1, 5, 5), name="1")], mode="w")
    assert [entry.name for entry in list_inputs([tmp_path / "images"])] == ["a.png"]


def test_labelme_groups_masks_and_ignored_shapes(read, save):
    bitmap = base64.b64encode(imagecodecs.png_encode(np.full((3, 4), 255, np.uint8))).decode()
    shapes = [
        {"label": "cell", "points": [[6, 5], [1, 1]], "shape_type": "rectangle", "group_id": 0},
        {"label": "cell", "points": ring(10, 1, 14, 5), "group_id": 0},
        {"label": "cell", "points": [[20, 10], [23, 12]], "shape_type": "mask", "mask": bitmap},
        {"label": "__ignore__", "points": ring(0, 0, 36, 2)},
    ]
    save("images/a.json", labelme(*shapes))
    expected = painted([(1, 1, 6, 5), (10, 1, 14, 5), (20, 10, 24, 13), (0, 0, 36, 2)], [1, 1, 2, -1])
    assert_array_equal(read("images", outside="background", instances=True).masks[0], expected)


def test_coco_run_lengths_are_decoded_and_a_crowd_is_no_object(read, save):
    one, crowd = painted([(2, 3, 12, 9)], [1]), painted([(30, 0, 36, 24)], [1])
    packed = pycocotools.mask.encode(np.asfortranarray(one, np.uint8))
    annotations = [
        {"category_id": "cell", "segmentation": {"size": [24, 36], "counts": packed["counts"].decode()}},
        {"category_id": "cell", "iscrowd": 1, "segmentation": {"size": [24, 36], "counts": [720, 144]}},
    ]
    save("all.json", coco(*annotations))
    assert_array_equal(read("all.json", outside="background").masks[0], one + crowd)
    assert_array_equal(read("all.json", outside="background", instances=True).masks[0], one - crowd)


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.json", coco({"id": 4, "category_id": "cell", "bbox": [1, 1, 4, 4]}), "4 has no segmentation"),
        ("a.json", labelme({"label": "cell", "points": ring(1, 1, 5, 5)})[:40], "a.json: .*truncated"),
        ("a.json", labelme({"label": "cell", "points": ring(1, 1, 5, float("nan"))}), "not a pair of pixel"),
        ("a.json", '{"exposure": 20}', "no outlines"),
        ("a.geojson", json.dumps({"type": "FeatureCollection", "crs": {"type": "name"}}), "map coordinates"),
        ("a.roi", "not a ROI" * 20, "a.roi: .*damaged"),
    ],
    ids=range(6),
)
def test_unusable_outlines_are_refused_with_the_cause(read, save, name, content, problem):
    save(f"labels/{name}", content)
    with pytest.raises(InputError, match=problem):
        read(outside="background")


@pytest.mark.parametrize("layout", ["{kind}/a.png", "a/{kind}.png", "a_{kind}_mask.png", "channels"])
def test_a_mask_for_each_class_in_which_the_smaller_wins(read, save, layout):
    boxes = {"CD8 cell": (2, 2, 20, 20), "nucleus": (5, 5, 10, 10)}
    layers = {kind: painted([box], [255]).astype(np.uint8) for kind, box in boxes.items()}
    if layout == "channels":
        metadata = {"axes": "CYX", "Channel": {"Name": list(layers)}}
        save("labels/a.tif", np.stack(list(layers.values())), ome=True, metadata=metadata)
    else:
        for kind, layer in layers.items():
            save("labels/" + layout.format(kind=kind), layer)
    dataset = read()
    assert dataset.coding.classes == ("background", *boxes)
    assert_array_equal(dataset.masks[0], painted(boxes.values(), [1, 2]))


def test_two_versions_of_a_mask_are_not_two_classes(read, save):
    for person, right in (("ann", 20), ("bob", 21)):
        save(f"labels/{person}/a.png", painted([(2, 2, right, 20)], [255]).astype(np.uint8))
    with pytest.raises(InputError, match="two versions of one mask"):
        read()


def test_a_cellpose_pickle_is_named_and_never_opened(read, save, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "opened").touch, ()

    save("images/a_seg.npy", np.array({"masks": Trap()}))
    with pytest.raises(InputError, match=r"Cellpose.*save the masks as PNG or TIFF"):
        read("images")
    assert not (tmp_path / "opened").exists()


@pytest.mark.parametrize("embedded", [True, False])
def test_the_strokes_of_an_ilastik_project(read, tmp_path, grey, embedded):
    tags = json.dumps({"axes": [{"key": key} for key in "xyc"]})
    with h5py.File(tmp_path / "project.ilp", "w") as project:
        info = project.create_group("Input Data/infos/lane0000/Raw Data")
        info.update(axistags=tags, shape=[36, 24, 1], nickname="a", filePath=r"C:\lab\a.png")
        if embedded:
            project["Input Data/local_data/id"] = grey.T[..., None]
            project["Input Data/local_data/id"].attrs["axistags"] = tags
            info["filePath"][()] = "/Input Data/local_data/id"
        project["PixelClassification/LabelNames"] = ["Zelle ü", "Background"]
        block = project.create_dataset(
            "PixelClassification/LabelSets/labels000/block0000", data=np.uint8([[[1], [0]], [[2], [2]]])
        )
        block.attrs["blockSlice"] = "[30:32,5:7,0:1]"
    dataset = read("project.ilp", "project.ilp" if embedded else "images")
    assert dataset.coding.classes == ("background", "Zelle ü")
    assert_array_equal(dataset.images[0][..., 0], grey)
    assert_array_equal(dataset.masks[0], painted([(30, 5, 31, 6), (31, 5, 32, 7)], [1, 0], -1))


def test_the_level_of_an_ome_zarr_label_image_that_fits_the_image(read, tmp_path, grey):
    def multiscale(group, *levels):
        for at, level in enumerate(levels):
            group[str(at)] = level
        datasets = [{"path": str(at)} for at in range(len(levels))]
        group.attrs["multiscales"] = [{"axes": ["y", "x"], "datasets": datasets}]

    store, cells = zarr.open_group(tmp_path / "a.zarr", zarr_format=2), painted([(2, 3, 12, 9)], [1])
    multiscale(store, grey)
    store.create_group("labels").attrs["labels"] = ["cells", "tissue"]
    multiscale(store.create_group("labels/cells"), np.zeros((48, 72), np.uint8), cells.astype(np.uint8))
    store["labels/cells"].attrs["image-label"] = {"properties": [{"label-value": 1, "class": "cell"}]}
    with pytest.raises(InputError, match=r"cells, tissue.*--label-image"):
        read("a.zarr", "a.zarr")
    dataset = read("a.zarr", "a.zarr", label_image="cells")
    assert dataset.coding.classes == ("background", "cell")
    assert_array_equal(dataset.masks[0], cells)
