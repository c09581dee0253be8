"""The segmenter with pretrained networks, beside peers that use the same ones."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Rows, duration, table, timed
from benchmarks.pretrained import BACKBONE, LinearSegmenter
from benchmarks.segmentation_data import SCORED, SETS, UPRIGHT, load, pooled_overlap
from benchmarks.unets import FineTunedUNet
from msmodels import MSSLSegmenter
from msmodels.pretrained.recent import recent

_MODES: dict[str, dict[str, Any]] = {
    "`--backbone`": {"backbone": BACKBONE},
    "`--network`": {"network": True},
    "Both": {"backbone": BACKBONE, "network": True},
}
_WITH_UNET = ("horses-150",)
_WITH_LINEAR = ("horses-150", "flowers", "camvid", "membranes")


@table("pretrained-segmenter")
def accuracy(data: Path) -> Rows:
    """Segmenting with pretrained networks.

    IoU as in `segmenter-accuracy`, at shift 0, with DINOv2-small as the backbone. The linear peer is logistic
    regression on 60,000 pixels' interpolated patch tokens, with the long side at least 308 px. The fine-tuned
    U-Net trains as the small one does, on crops of 128 px, with a light decoder on the ResNet-18 that
    `--network` uses. It takes five minutes a set, so it is run on one only.
    """
    for name in SETS:
        train, test = (load(data, name, part) for part in ("train", "test"))
        methods: dict[str, Any] = {"DINOv2 + linear": LinearSegmenter()} if name in _WITH_LINEAR else {}
        if name in _WITH_UNET:
            methods["Fine-tuned U-Net"] = FineTunedUNet(name in UPRIGHT)
        methods |= {
            mode: MSSLSegmenter(positive=SCORED[name], shift=0, **own) for mode, own in _MODES.items()
        }
        yield {"Data": name} | {
            title: pooled_overlap(name, test, method.fit(train.images, train.masks).predict(test.images))
            for title, method in methods.items()
        }


@table("pretrained-segmenter-speed")
def speed(data: Path) -> Rows:
    """What each mode costs.

    CPU seconds on one core for the 50 + 50 images of horses-150. These are small, so the backbone enlarges
    them. With bfloat16 instructions the peer gains more than `--network`, where only the encoder uses them.
    """
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    name = "horses-150"
    train, test = (load(data, name, part) for part in ("train", "test"))
    MSSLSegmenter(n_estimators=8, network_steps=2, **_MODES["Both"]).fit(train.images[-4:], train.masks[-4:])
    methods = {
        mode: MSSLSegmenter(positive=SCORED[name], **own) for mode, own in ({"Default": {}} | _MODES).items()
    }
    for title, method in (methods | {"Fine-tuned U-Net": FineTunedUNet(upright=True)}).items():
        recent.cache_clear()  # Or a later mode would reuse the backbone's results.
        fit = timed(partial(method.fit, train.images, train.masks))
        predict = timed(partial(method.predict, test.images))
        yield {
            "Method": title,
            "Fit": duration(fit.cpu_seconds),
            "Predict": duration(predict.cpu_seconds),
            "IoU": pooled_overlap(name, test, predict.result),
        }
