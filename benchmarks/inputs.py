"""What a run spends around its learning: reading files, checking contracts and drawing the report."""

import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from skimage import io

from benchmarks.harness import Rows, Timing, ratio, table, timed
from msmodels.data_contracts.images import LABELLED_IMAGES
from msmodels.reading.datasets import read_dataset
from msmodels.reading.finding.listing import Entry, list_images
from msmodels.reading.settings import ImageReading
from msmodels.tasks.reports.page import Gallery, Page, Section, Table, Thumbnail
from msmodels.threads import thread_count


@table("inputs-reading")
def reading(data: Path) -> Rows:
    """Reading.

    Ours decodes, checks, digests and brings each image to one form. The peer only decodes: scikit-image's
    `imread`, on as many threads. The quickest of three runs, with the files in the system's cache.
    """
    folders = {
        "JPEG, 224×224 (`colon/train`)": "colon/train",
        "PNG, 480×360 (`camvid/train`)": "camvid/train/images",
        "GIF, 640×640 (`brodatz`)": "brodatz",
        "16-bit TIFF, 1100×700 (`hela`)": "hela/img",
    }
    for name, folder in folders.items():
        entries = list_images(data / folder)
        ours, peer = timed(partial(_read, entries), 3), timed(partial(_read_by_peer, entries), 3)
        yield {"Files": name, "Count": len(entries), "Ours": ours, "Peer": peer} | {
            "Speed": ratio(peer.seconds, ours.seconds)
        }


@table("scaling-inputs")
def growth(data: Path) -> Rows:
    """Reading, contracts and reports at ten times the size.

    The images are noise in 128×128 PNG files, the contract is the one on the manifest of labelled images, and
    the report has a table row for each item and a picture for every tenth.
    """
    noise = np.random.default_rng(0).integers(0, 256, (3000, 128, 128, 3), np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        for number, pixels in enumerate(noise):
            Image.fromarray(pixels).save(Path(folder, f"{number}.png"), compress_level=0)
        entries = list_images(Path(folder))
        yield _tenfold("Reading, images", 300, lambda count: partial(_read, entries[:count]))
    yield _tenfold("A contract, rows", 10_000, lambda count: partial(LABELLED_IMAGES.check, _manifest(count)))
    yield _tenfold("A report, items", 300, lambda count: _page(noise[:count]).html)


def _tenfold(work: str, count: int, prepare: Callable[[int], Callable[[], Any]]) -> dict[str, Any]:
    runs: list[Timing[Any]] = [timed(prepare(size), 3) for size in (count, 10 * count)]
    cost = ratio(runs[1].seconds, runs[0].seconds)
    return {"Work": work, "Size": f"{count:,}", "Usual": runs[0], "Ten times": runs[1], "Cost": cost}


def _read(entries: list[Entry]) -> None:
    read_dataset(entries, ImageReading(), keep=lambda arrays: list(map(np.shape, arrays)))


def _read_by_peer(entries: list[Entry]) -> None:
    with ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(lambda entry: io.imread(entry.path).shape, entries))


def _manifest(count: int) -> pd.DataFrame:
    names = dict.fromkeys(
        ("name", "digest", "pixels", "group", "source", "label"), np.arange(count).astype(str)
    )
    return pd.DataFrame(names | dict.fromkeys(("depth", "height", "width", "channels"), 3)).assign(
        within_image=False
    )


def _page(images: np.ndarray) -> Page:
    blocks = [Table(_manifest(len(images))), Gallery([[Thumbnail(pixels)] for pixels in images[::10]])]
    return Page("Report", "", sections=[Section("Items", blocks)])
