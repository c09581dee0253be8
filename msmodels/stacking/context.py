"""Context: what the previous stage made of a pixel's surroundings, at several scales."""

import math
from dataclasses import dataclass

import numpy as np

from msmodels.model_file.records import record
from msmodels.scale_space.boxes import Box, Padding, grow
from msmodels.scale_space.gaussian import smooth
from msmodels.stacking.features import as_bytes
from msmodels.stacking.lattice import Layer, lattice
from msmodels.stacking.scene import Scene

CERTAIN = 2**16 - 1
"""Likelihood maps are uint16, (classes, planes, rows, columns), and this stands for 1."""


@record("segmenter.context")
@dataclass(frozen=True)
class Context:
    """Likelihood maps smoothed at each σ of ``scales``, and read on a lattice ⌊stride σ + ½⌋ pixels apart.

    With ``hard_labels`` only the decision is read, as 0 or 1. With ``appearance`` a pixel is also
    compared with the classes found around it, and of two complementary maps only one is read.
    """

    scales: tuple[float, ...]
    radius: int = 1
    stride: float = 3.0
    padding: Padding = "edge"
    hard_labels: bool = False
    appearance: bool = False

    def layers(self, scene: Scene, maps: np.ndarray, box: Box) -> list[Layer]:
        """The multi-scale decomposition of ``maps``, as far as the pixels of ``box`` read it."""
        read = _decisions if self.hard_labels else _all_but_one if self.appearance else np.asarray
        layers = []
        for sigma in self.scales:
            offsets = lattice(math.floor(self.stride * sigma + 0.5), self.radius, scene.depth_spacing)
            reached = grow(box, tuple(offsets.max(axis=0).tolist()), scene.shape)
            level = smooth(maps, sigma, reached, scene.depth_spacing or 1, self.padding, read)
            # The paper's likelihoods mostly lie below a tenth, where the root keeps 80 of the 256 steps.
            planes = level.refine(as_bytes(np.sqrt(level.values / CERTAIN)))
            layers.append(Layer(planes, reached, offsets, self.padding))
        return layers


def as_map(likelihoods: np.ndarray) -> np.ndarray:
    return (likelihoods * np.float32(CERTAIN) + np.float32(0.5)).astype(np.uint16)


def _decisions(maps: np.ndarray) -> np.ndarray:
    return np.equal.outer(np.arange(len(maps)), maps.argmax(axis=0)) * np.uint16(CERTAIN)


def _all_but_one(maps: np.ndarray) -> np.ndarray:
    return maps[1:] if len(maps) == 2 else maps
