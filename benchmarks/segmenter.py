"""The default segmenter: its accuracy and speed beside its peers, and its other promises."""

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile

from benchmarks import segmenter_peers as peers
from benchmarks.harness import Installation, Rows, duration, growth, ratio, table, timed
from benchmarks.segmentation_data import (
    SCORED,
    SETS,
    UPRIGHT,
    Part,
    corrected,
    cropped,
    load,
    pooled_overlap,
    resized,
    stroked,
    turned,
)
from benchmarks.unets import SmallUNet
from msmodels import MSSLSegmenter

_SHIFTS = {"shift=0": 0, "Default": "auto"}
_WITH_UNET = ("horses-150", "membranes", "cracks")


def _fitted(name: str, train: Part, **settings: Any) -> Any:
    segmenter = MSSLSegmenter(positive=SCORED[name], **settings)
    return segmenter.fit(train.images, train.masks, spacing=train.spacing)


def _overlap(name: str, model: Any, test: Part, **how: Any) -> float:
    return pooled_overlap(name, test, model.predict(test.images, **how))


def _load_kernels(data: Path) -> None:
    images, masks, _ = load(data, "horses-150", "train")
    MSSLSegmenter(n_estimators=8, network_steps=2).fit(images[:4], masks[:4]).predict(images[:2])


def _peer(title: str, name: str) -> Any:
    return SmallUNet(name in UPRIGHT) if title == "Small U-Net" else peers.lightgbm(stages=2)


def _peer_overlap(title: str, data: Path, name: str) -> float:
    train, test = load(data, name, "train"), load(data, name, "test")
    return _overlap(name, _peer(title, name).fit(train.images, train.masks), test)


@table("segmenter-accuracy")
def accuracy(data: Path) -> Rows:
    """The default segmenter beside its peers.

    IoU is pooled over the labelled test pixels; on camvid, superalloy and blood it is the mean over classes.
    Two-stage LightGBM learns from 60,000 pixels with scikit-image's `multiscale_basic_features` (σ 0.5 to
    16), and again with its filtered probabilities, as ilastik's Autocontext does. The small U-Net has widths
    16 to 96, and trains from scratch in torch for 600 steps of 8 varied crops. It takes minutes, so it is run
    on some sets only. All classify every pixel. The last column gives the test images a quarter turn.
    """
    for name in SETS:
        model, test = _fitted(name, load(data, name, "train")), load(data, name, "test")
        titles = ["Two-stage LightGBM", "Small U-Net"][: 1 + (name in _WITH_UNET)]
        yield {
            "Data": name,
            **{title: _peer_overlap(title, data, name) for title in titles},
            "Ours": _overlap(name, model, test),
            "Ours, shift=0": _overlap(name, model, test, shift=0),
            "Ours, turned": "upright"
            if model.model_.cascades[0].upright
            else _overlap(name, model, turned(test)),
        }


@table("segmenter-sizes")
def sizes(data: Path) -> Rows:
    """Horses at other sizes.

    IoU on the test horses at 0.5 to 2 times their size. With margins, the image's proportions no longer tell
    how it was resized.
    """
    name = "horses-150"
    model, with_margins = _fitted(name, load(data, name, "train")), resized(load(data, name, "test"))
    for title, part in (("test-mixed", load(data, name, "test-mixed")), ("With margins", with_margins)):
        yield {"Images": title} | {
            key: _overlap(name, model, part, shift=shift) for key, shift in _SHIFTS.items()
        }


@table("segmenter-predicting")
def predicting_speed(data: Path) -> Rows:
    """Predicting.

    CPU microseconds a pixel on one core, on a million pixels of decoded test images, with the peers of the
    first table. Each ratio is the peer's time over ours. The U-Net trains for a few steps only, which does
    not change its speed. It uses bfloat16 on a processor that has it, and its ratio is then smaller.
    """
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    _load_kernels(data)
    for name in ("horses-150", "cracks", "superalloy"):
        train, test = load(data, name, "train"), load(data, name, "test")
        images = test.images[: 10**6 // test.masks[0].size + 1]
        models = {
            "Ours": _fitted(name, train),
            "Small U-Net": SmallUNet(steps=5).fit(train.images, train.masks),
            "Two-stage LightGBM": peers.lightgbm(stages=2).fit(train.images, train.masks),
        }
        times = {
            title: timed(partial(model.predict, images), 3).cpu_seconds for title, model in models.items()
        }
        ours, pixels = times.pop("Ours"), sum(image[..., 0].size for image in images)
        yield {
            "Data": name,
            "Classes": len(models["Ours"].classes_),
            "Ours": f"{1e6 * ours / pixels:.2f}",
        } | {title: f"{1e6 * own / pixels:.2f} ({ratio(own, ours)})" for title, own in times.items()}


@table("segmenter-speed")
def speed(data: Path) -> Rows:
    """Fitting.

    CPU seconds on one core for horses-150, from decoded images, with the peers of the first table. LightGBM
    also learns once from all 750,000 pixels. Each ratio is the peer's time over ours.
    """
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    _load_kernels(data)
    name = "horses-150"
    train = load(data, name, "train")
    fit = timed(partial(_fitted, name, train))
    yield {"Method": "Ours", "Fit": duration(fit.cpu_seconds)}
    rivals = {title: _peer(title, name) for title in ("Small U-Net", "Two-stage LightGBM")}
    rivals["The same, from all pixels"] = peers.lightgbm(stages=2, pixels=sum(map(np.size, train.masks)))
    for title, peer in rivals.items():
        seconds = timed(partial(peer.fit, train.images, train.masks)).cpu_seconds
        yield {"Method": title, "Fit": f"{duration(seconds)} ({ratio(seconds, fit.cpu_seconds)})"}


@table("segmenter-kinds")
def kinds(data: Path) -> Rows:
    """Strokes, volumes, 16 bits and textures.

    IoU on the fully labelled test part; on vnc-3d and mosaics it is the mean over classes. Strokes are
    simulated from the masks, and mosaics from five Brodatz textures. The forests have 100 trees, on
    scikit-image's features or on our filter bank.
    """
    cases = {
        "membranes, 1% in strokes": ("membranes", stroked),
        "flowers, 1% in strokes": ("flowers", stroked),
        "vnc-3d": ("vnc-3d", None),
        "hela": ("hela", None),
        "mosaics": ("mosaics", None),
    }
    for title, (name, thinned) in cases.items():
        train, test = (load(data, name, part) for part in ("train", "test"))
        train = thinned(train) if thinned else train
        depth = train.spacing[0] / train.spacing[-1] if name == "vnc-3d" and train.spacing else None
        forests = {
            "Forest": peers.forest(),
            "Forest, our features": peers.forest(peers.our_features(train.images, depth)),
        }
        row = {
            key: _overlap(name, peer.fit(train.images, train.masks), test) for key, peer in forests.items()
        }
        yield {"Data": title, **row, "Ours": _overlap(name, _fitted(name, train), test)}


@table("segmenter-corrections")
def corrections(data: Path) -> Rows:
    """Correcting mistakes with more strokes.

    IoU on the test part. Simulated strokes cover 0.3% of three training images. Each round adds strokes
    within the model's mistakes on those, over up to 0.1% more, and trains again.
    """
    for name in ("hela", "membranes", "dsb"):
        images, masks, _ = load(data, name, "train")
        truth, test = Part(images[:3], masks[:3]), load(data, name, "test")
        strokes, row = stroked(truth, 0.003), {}
        for title in ("At first", *(f"Round {number}" for number in range(1, 6))):
            model = _fitted(name, strokes, shift=0)
            row[title] = _overlap(name, model, test)
            strokes = corrected(strokes, truth, model.predict(truth.images))
        yield {"Data": name, **row}


@table("segmenter-framing")
def framing(data: Path) -> Rows:
    """Images that are framed unlike the training ones, or empty.

    The crops are 128 px squares. The images without a horse or a flower are 36 pieces of Brodatz textures and
    street scenes, at half, once and twice the training size.
    """
    train, test = (load(data, "membranes", part) for part in ("train", "test"))
    model = _fitted("membranes", cropped(train, 128))
    for title, part in (("crops", cropped(test, 128)), ("whole slices", test)):
        scores = {key: _overlap("membranes", model, part, shift=shift) for key, shift in _SHIFTS.items()}
        yield {"Measure": f"Trained on membrane crops, IoU on {title}", **scores}

    streets = load(data, "camvid", "train").images
    textures = [cv2.imread(str(path)) for path in sorted(data.glob("brodatz/*.gif"))[:12]]
    for name in ("horses-150", "flowers"):
        train = load(data, name, "train")
        model, (height, width) = _fitted(name, train), train.masks[0].shape
        for size in (0.5, 1, 2):
            empty = [
                cv2.resize(image[:height, :width], None, fx=size, fy=size) for image in streets + textures
            ]
            marked = {key: f"{np.mean(model.predict(empty, shift)):.2%}" for key, shift in _SHIFTS.items()}
            yield {"Measure": f"Trained on {name}, pixels marked in empty images at {size}×", **marked}


@table("segmenter-large")
def large(data: Path) -> Rows:
    """A large image.

    `msmodels predict` with the flowers' model on an RGB TIFF that repeats a mosaic of their test images.
    """
    model, images = _fitted("flowers", load(data, "flowers", "train")), load(data, "flowers", "test").images
    mosaic = np.tile(np.vstack([np.hstack(images[row::5][:8]) for row in range(5)]), (8, 5, 1))
    with tempfile.TemporaryDirectory() as scratch:
        saved, image, out = (Path(scratch, name) for name in ("model.msm", "large.tif", "out"))
        model.save(saved)
        for side in (3162, 10_000):
            tifffile.imwrite(
                image, mosaic[:side, :side], tile=(512, 512), compression="zlib", compressionargs={"level": 1}
            )
            run = Installation(Path(scratch)).run("predict", saved, image, "--out", out)
            yield {"Size": f"{side:,} × {side:,}", "Time": run.time, "Memory": run.memory}


@table("scaling-segmenter")
def scaling(data: Path) -> Rows:
    """How the segmenter's time grows with its input, and falls with a second core.

    The larger input is ten times the smaller. Training draws a fixed number of samples, so only part of it
    grows. The 20 classes are camvid's, split by the side of the image. Cores are compared on the larger
    input, with OpenCV's own threads off for one core.
    """
    _load_kernels(data)
    flowers, streets, volume = (load(data, name, "train") for name in ("flowers", "camvid", "vnc-3d"))
    right = 10 * (np.arange(streets.masks[0].shape[1]) >= 240)
    halves = Part(streets.images[:8], [np.where(m < 0, -1, m.clip(max=9) + right) for m in streets.masks[:8]])
    flat, many, deep = _fitted("flowers", flowers), _fitted("camvid", halves), _fitted("vnc-3d", volume)

    def predicting(model: Any) -> Any:
        return lambda images, n_jobs: model.set_params(n_jobs=n_jobs).predict(images)

    def training(part: Part, n_jobs: int) -> Any:
        return _fitted("flowers", part, n_jobs=n_jobs)

    wide, stack = np.hstack(flowers.images[:16]), volume.images[0]
    jobs = {
        "Train on 6 flowers": (training, Part(flowers.images[:6], flowers.masks[:6]), flowers),
        "Predict 6 flowers": (predicting(flat), flowers.images[:6], flowers.images),
        "Predict one image of 1 Mpx": (predicting(flat), [wide], [np.tile(wide, (10, 1, 1))]),
        "Predict 20 classes in 2 streets": (predicting(many), streets.images[:2], streets.images[:20]),
        "Predict a volume of 0.5 Mpx": (
            predicting(deep),
            [stack[:, :160, :160]],
            [np.tile(stack[:, :, :160], (1, 1, 5, 1))],
        ),
    }
    for name, (work, small, big) in jobs.items():
        yield {"Work": name, **growth(work, small, big)}
