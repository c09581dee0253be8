"""A cascade of classifiers, each of which reads the likelihood maps of the one before."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from msmodels.boosting.trees import Trees
from msmodels.model_file.records import record
from msmodels.pretrained.guide import guide_planes
from msmodels.scale_space.boxes import Box, extent, overlap, strips, whole
from msmodels.stacking.context import Context, as_map
from msmodels.stacking.lattice import Layer, Lookup, sample_table
from msmodels.stacking.learners import Learner
from msmodels.stacking.scene import Scene
from msmodels.stacking.storage import allocate, release
from msmodels.threads import thread_map

_STRIP_PIXELS = 2**14


@record("segmenter.cascade")
@dataclass(frozen=True)
class Cascade:
    """A ``framed`` cascade also knows where in the picture a pixel lies."""

    learner: Learner
    context: Context
    n_classes: int
    framed: bool = False
    stages: tuple[Trees, ...] = ()

    def likelihood_maps(
        self,
        scene: Scene,
        n_jobs: int | None,
        start: int = 0,
        maps: np.ndarray | None = None,
        stop: int | None = None,
    ) -> np.ndarray:
        """The maps that ``stages[start:stop]`` make, given the ``maps`` of the stage before them."""
        for trees in self.stages[start:stop]:
            result = allocate((self.n_classes, *scene.shape), np.uint16)
            self.classify(scene, maps, [(whole(scene.shape), trees)], result, n_jobs)
            maps = result
        assert maps is not None
        return maps

    def classify(
        self,
        scene: Scene,
        maps: np.ndarray | None,
        regions: Sequence[tuple[Box, Trees]],
        result: np.ndarray,
        n_jobs: int | None,
    ) -> None:
        """Fill ``result`` with the likelihoods that follow ``maps``, each region by its own classifier."""
        layers_in = self._reader(scene, maps)

        def classify_tile(tile: Box) -> None:
            layers = layers_in(tile)
            jobs = []
            for region, trees in regions:
                if box := overlap(region, tile):
                    used, compact = trees.compacted
                    lookup = Lookup(layers, used)
                    jobs += [(strip, lookup, compact) for strip in strips(box, _STRIP_PIXELS)]
            thread_map(classify_strip, jobs, n_jobs)
            release(scene.pixels, maps, result)

        def classify_strip(job: tuple[Box, Lookup, Trees]) -> None:
            strip, lookup, trees = job
            likelihoods = self.learner.likelihoods(trees.margins(lookup.table(strip)))
            result[:, *strip] = as_map(likelihoods).reshape(-1, *extent(strip))

        thread_map(classify_tile, scene.tiles, n_jobs)

    def table(
        self, scene: Scene, maps: np.ndarray | None, positions: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        """The features that follow ``maps`` at flat ``positions``, (features, samples)."""
        points = np.array(np.unravel_index(positions, scene.shape))
        layers_in = self._reader(scene, maps)

        def inside(tile: Box) -> np.ndarray:
            lows, highs = np.transpose([(side.start, side.stop) for side in tile])[..., None]
            return np.flatnonzero(((lows <= points) & (points < highs)).all(axis=0))

        def read(job: tuple[Box, np.ndarray]) -> np.ndarray:
            part = sample_table(layers_in(job[0]), points.take(job[1], axis=1))
            release(scene.pixels, maps)
            return part

        jobs = [(tile, found) for tile in scene.tiles if len(found := inside(tile))]
        parts = thread_map(read, jobs, n_jobs)
        if len(parts) == 1:
            return parts[0]
        return np.hstack(parts).take(np.argsort(np.concatenate([found for _, found in jobs])), axis=1)

    def _reader(self, scene: Scene, maps: np.ndarray | None) -> Callable[[Box], list[Layer]]:
        def layers_in(box: Box) -> list[Layer]:
            layers = [Layer(scene.planes(box), box)]
            if scene.guide is not None:  # It comes first, where `leaning_on_guide` reads it.
                layers.insert(0, Layer(guide_planes(scene.guide, scene.shape, box), box))
            if self.framed:
                layers.append(_positions(scene, box))
            return layers if maps is None else layers + self.context.layers(scene, maps, box)

        return layers_in


def _positions(scene: Scene, box: Box) -> Layer:
    """Row and column as shares of the image's height and width."""
    planes = np.empty((2, *extent(box)), np.uint8)
    _, rows, columns = np.ogrid[box]
    planes[0], planes[1] = (rows + 0.5) * 256 / scene.shape[1], (columns + 0.5) * 256 / scene.shape[2]
    return Layer(planes, box)
