"""How far each kernel is from what one core can do."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from skimage.data import gravel

from benchmarks.harness import Rows, table, timed
from benchmarks.machine import bandwidth, flops
from msmodels.boosting.adaboost import _recount
from msmodels.boosting.gradient import _best_split
from msmodels.boosting.trees import Trees
from msmodels.descriptors.catalogue import CATALOGUE
from msmodels.descriptors.filter_histograms import _count_bins
from msmodels.descriptors.outline import POINTS, _spread
from msmodels.descriptors.pyramid import pyramid
from msmodels.distances.precision import in_single
from msmodels.scale_space.boxes import whole
from msmodels.scale_space.derivatives import derivatives, oriented_edges, steered, structure
from msmodels.scale_space.edge_aware import Edges
from msmodels.scale_space.gaussian import smooth
from msmodels.scale_space.ragged import Planes
from msmodels.stacking.context.lattice import Layer, Lookup, lattice, sample_table
from msmodels.stacking.features import compand

_OPERATIONS_IN_AN_INSTRUCTION = 16


class Kernel(NamedTuple):
    """``work`` handles ``count`` of a ``unit``, and each must cost so many instructions, or bytes moved."""

    name: str
    work: Callable[[], object]
    count: int
    unit: str
    instructions: float = 0
    traffic: int = 0


@table("kernels-limits")
def limits(data: Path) -> Rows:
    """The other kernels against the machine's limits.

    One core, on a photograph of gravel or on random values, with each kernel's allocations included. The cost
    is a count of the least that its method needs for each item: instructions, of which one handles 8 floats
    or 32 bytes where they can be, or else bytes read and written. Instructions are held against the matrix
    product's rate, and bytes against the copy's. A kernel can pass that if the caches hold its data.
    """
    cv2.setNumThreads(0)
    for kernel in (*_trees(), *_pixel_features(), *_descriptors()):
        rate = kernel.count / timed(kernel.work, 20).seconds
        arithmetic = _OPERATIONS_IN_AN_INSTRUCTION * kernel.instructions / flops()
        yield {
            "Kernel": kernel.name,
            "Rate": f"{rate / 1e9:.2f} G {kernel.unit}/s",
            "Cost": f"{kernel.traffic} bytes"
            if kernel.traffic
            else f"{kernel.instructions:.3g} instructions",
            "Of the limit": f"{rate * (arithmetic + kernel.traffic / bandwidth()):.0%}",
        }


def _trees() -> Iterator[Kernel]:
    random, count = np.random.default_rng(0), 2**14
    rows, leaves = random.integers(256, size=(128, count), dtype=np.uint8), random.random((160, 64, 1), "f4")
    trees = Trees(random.integers(128, size=(160, 6), dtype=np.int32), rows[:6, :160].T.copy(), leaves)
    yield Kernel(
        "Oblivious trees of depth 6", partial(trees.margins, rows), 160 * count, "leaves", 2 + 18 / 32
    )
    slopes, nodes = random.random((4000, 8), np.float32), rows[0] // 32
    split = partial(_best_split, rows // 8, 0, np.arange(128), nodes, 8, slopes, 5.0)
    yield Kernel("A tree's best split", split, 128 * len(slopes), "values", 4)
    members, weights, histogram = np.arange(count, dtype=np.uint32), np.ones(count), np.empty((128, 256))
    recount = partial(_recount, rows.T.copy(), members, weights, histogram)
    yield Kernel("Stumps' histograms", recount, rows.size, "values", 3)


def _pixel_features() -> Iterator[Kernel]:
    maps = gravel()[None, None] / np.float32(255)
    level, size, box = smooth(maps, 1), maps.size, whole(maps.shape[1:])
    responses = derivatives(level, 1)
    yield Kernel("Gaussian, σ = 2", partial(smooth, maps, 2), size, "pixels", 2 * 13 / 8)
    yield Kernel("Gaussian, σ = 16", partial(smooth, maps, 16), size, "pixels", traffic=4)
    yield Kernel("Derivatives", partial(derivatives, level, 1), size, "pixels", traffic=28)
    yield Kernel("Structure tensor", partial(structure, responses), size, "pixels", traffic=40)
    yield Kernel("Oriented edges", partial(oriented_edges, level), size, "pixels", traffic=20)
    directions = level.refine(structure(responses)[1:3])
    yield Kernel("Steered pairs", partial(steered, gravel()[None], *directions), size, "pixels", 36)
    yield Kernel(
        "Smoothing up to edges", partial(Edges(maps).smooth, maps, 30, 0.15), size, "pixels", traffic=128
    )
    yield Kernel("Floats to bytes", partial(compand, responses), responses.size, "values", traffic=5)
    layers = [Layer(gravel()[None, None].repeat(8, axis=0), box, lattice(8, 1, None))]
    strip = partial(Lookup(layers, np.arange(72)).table, (box[0], slice(0, 32), box[2]))
    yield Kernel("The lattice, for a strip", strip, 72 * 32 * 512, "values", traffic=2)
    points = np.array(np.unravel_index(np.arange(0, size, 17), maps.shape[1:]))
    yield Kernel(
        "The lattice, at samples", partial(sample_table, layers, points), 72 * points[0].size, "values", 3
    )


def _descriptors() -> Iterator[Kernel]:
    images = list(gravel().reshape(4, 128, 4, 128).swapaxes(1, 2).reshape(16, 128, 128, 1) / np.float32(255))
    (planes,), (level,), size = Planes.of_channels(images), pyramid(images, 1), 512**2
    yield Kernel("Standardising a batch", partial(planes.standardised, 1e-3), size, "pixels", traffic=12)
    yield Kernel("Blurring a batch, 19 taps", partial(planes.blurred, 19, 3.2), size, "pixels", 2 * 19 / 8)
    yield Kernel("Halving a batch", partial(planes.shrunk, 2), size, "pixels", traffic=5)
    for descriptor, instructions in zip(CATALOGUE["texture"][:3], (27, 12, 20), strict=True):
        totals = np.zeros((len(images), *descriptor.tally_shape), descriptor.tally_type)
        yield Kernel(descriptor.name, partial(descriptor.tally, level, totals), size, "pixels", instructions)
    random = np.random.default_rng(0)
    responses, counts = random.normal(0, 0.05, (7, 128, 256)).astype(np.float32), np.zeros((7, 32), np.int32)
    binning = partial(_count_bins, responses, 128, 128, counts)
    yield Kernel("Histograms of filter responses", binning, responses.size, "values", 3 + 6 / 8)
    angles, lengths = (
        random.uniform(4, 12, (2, 320, POINTS)).astype("f4"),
        random.uniform(0, 4, (320, POINTS)),
    )
    chords = partial(_spread, angles, lengths, np.zeros((320, 8, 8, 5), np.float32))
    yield Kernel("Histograms of chords", chords, lengths.size, "chords", 24)
    yield Kernel(
        "Half to single precision", partial(in_single, planes.values.astype("f2")), size, "values", 3
    )
