"""The two papers' experiments at full size, through the command line."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness import Installation, Rows, Timing, table
from benchmarks.segmentation_data import Part, load, pooled_overlap
from msmodels import MSSLSegmenter
from msmodels.reproduction.published import PUBLISHED_METRICS
from msmodels.reproduction.segmentation_protocols import SEGMENTATION_PROTOCOLS, TEMPLATE_IMAGES
from msmodels.reproduction.stacked import OBJECT, template
from msmodels.tasks.reports.stacked import TITLES

_RULES = {"a": "a: 1", "b": "b: 1/σ", "c": "c: 1/σ²", "d": "d: α", "e": "e: α⁴", "f": "f: maximum"}
_OTHERS = {
    "e-all-data": "e, with the paper's α from all the data",
    "best-scale": "The best single scale, chosen on the test curve",
    "selected-scale": "One scale, selected in training",
    "mean-scale": "The mean over single scales",
    "concatenated": "Concatenated features",
    "b-one-size": "b, with the sum brought to one matrix's size",
}


def _reproduced(*words: str | Path) -> tuple[pd.DataFrame, Timing[str]]:
    with TemporaryDirectory() as folder:
        run = Installation(Path(folder)).run("reproduce", *words, "--out", f"{folder}/run")
        return pd.read_parquet(f"{folder}/run/metrics.parquet"), run


@table("papers-dissimilarities")
def dissimilarities(data: Path) -> Rows:
    """Accuracy.

    `msmodels reproduce NAME DATA --out RUN`, with an empty cache: the mean of 10 draws at the largest
    training size, and their standard deviation.
    """
    columns = {}
    for name, folder in {
        "digits": "mnist",
        "textures": "brodatz",
        "shapes": "mpeg7",
        "colon": "colon",
    }.items():
        metrics, run = _reproduced(name, data / folder)
        largest = metrics["n_train"].max()
        scores = metrics[metrics["n_train"] == largest].groupby("method")["value"]
        cells = {method: f"{values.mean():.3f} ± {values.std():.3f}" for method, values in scores}
        columns[name] = {"Training images": f"{largest:,}"}
        columns[name] |= {title: cells.get(method, "") for method, title in (_RULES | _OTHERS).items()}
        columns[name] |= {"Time, memory": str(run)}
    for title, row in pd.DataFrame(columns).iterrows():
        yield {"Method": title, **row}


@table("papers-stacking")
def stacking(data: Path) -> Rows:
    """IoU.

    `msmodels reproduce NAME DATA --out RUN` with the flags shown, and an empty cache. Horses are the mean of
    5 random halves, tested at half size.
    """
    variations = {
        "horses": ["--padding edge", "--hard-labels", "--rounds 300"],
        "flowers": ["--padding zero"],
    }
    for name, others in variations.items():
        published = {TITLES[method]: row["overlap"] for method, row in PUBLISHED_METRICS[name].items()}
        yield {"Run": f"{name}, in the paper"} | {
            title: published.get(title, "") for title in TITLES.values()
        }
        for flags in ["", *others]:
            metrics, run = _reproduced(name, data / name, *flags.split())
            scores = metrics[metrics["class"].isna()].query("metric == 'overlap'").groupby("method")["value"]
            cells = {TITLES[method]: values.mean() for method, values in scores}
            yield {"Run": f"`{name} {flags}".rstrip() + "`", **cells, "Time, memory": str(run)}


@table("papers-flower-sizes")
def flower_sizes(data: Path) -> Rows:
    """IoU by the size of the flower.

    The model of `flowers`, on all the other flowers of both parts. Size is the square root of a mask's area,
    over the template's mean.
    """
    protocol, train, test = (
        SEGMENTATION_PROTOCOLS["flowers"],
        *(load(data, "flowers", p) for p in ("train", "test")),
    )
    images, masks = np.array(train.images + test.images), np.array(train.masks + test.masks)
    sizes = np.sqrt((masks == OBJECT).mean(axis=(1, 2)))
    chosen = template(sizes[: len(train.masks)] ** 2, TEMPLATE_IMAGES)
    model = MSSLSegmenter.paper(**protocol.method).fit(list(images[chosen]), list(masks[chosen]))
    sizes, others = sizes / sizes[chosen].mean(), np.setdiff1d(np.flatnonzero(sizes), chosen)
    for low, high in ((0, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 2)):
        rows = others[(low <= sizes[others]) & (sizes[others] < high)]
        part = Part(list(images[rows]), list(masks[rows]))
        yield {"Size": f"{sizes[rows].min():.2f} to {sizes[rows].max():.2f}", "Images": len(rows)} | {
            TITLES[method]: pooled_overlap("flowers", part, model.predict(part.images, shift))
            for method, shift in (("mssl", 0), ("mssl-shift", protocol.shifts))
        }
