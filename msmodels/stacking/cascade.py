"""A cascade of classifiers, each of which reads the likelihood maps of the one before."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np

from msmodels.errors import InputError
from msmodels.model_file.records import record
from msmodels.scale_space.boxes import Box, extent, intersection, strips, whole, within
from msmodels.stacking.blend import Blend
from msmodels.stacking.context.colours import ColourModel, colour_layer
from msmodels.stacking.context.lattice import Layer, Lookup, lattice, sample_table
from msmodels.stacking.context.maps import Context, as_map
from msmodels.stacking.features import PlaneSelection
from msmodels.stacking.learners import Learner
from msmodels.stacking.score_sources import Stage, score_planes
from msmodels.stacking.tiling.storage import release
from msmodels.stacking.tiling.tile_files import discard, fill_tiles, gathered, is_finished, tiled_array
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.threads import thread_map

_STRIP_PIXELS = 2**14
_UNBLENDED = Blend()

Described = tuple[tuple[np.ndarray, ...], Box]
"""What `TiledImage.planes` gives."""

SpatialView = Literal["isotropic", "centred", "upright", "framed"]
"""What a cascade knows of a pixel's place.

That is nothing, how near it lies to the middle of the frame, which way is up, or also its row and column.
"""


@record("segmenter.cascade")
@dataclass(frozen=True)
class Cascade:
    """The classifiers of the ``stages``, how each gets its features, and the ``blend`` that follows them."""

    learner: Learner
    context: Context
    n_classes: int
    view: SpatialView = "upright"
    stages: tuple[Stage, ...] = ()
    blend: Blend = field(default_factory=Blend)

    def __post_init__(self) -> None:
        outputs = 1 if self.n_classes == 2 else self.n_classes
        if any(trees.n_outputs != outputs for trees in self.stages):
            raise ValueError("a cascade's trees do not fit its classes")

    @property
    def upright(self) -> bool:
        return self.view in ("upright", "framed")

    @property
    def uses_frame(self) -> bool:
        return self.view in ("centred", "framed")

    def likelihood_maps(
        self, image: TiledImage, n_jobs: int | None, n_stages: int | None = None
    ) -> np.ndarray:
        """The maps after ``n_stages``, or after all."""
        stages, maps = self.stages[:n_stages], None
        image = image.with_planes(
            lambda selection: len(stages) > 1 and (selection.serves(1, self.upright) or selection.stages == 0)
        )
        tiles, shape = image.tiles(self.n_classes), (self.n_classes, *image.shape)
        for stage, trees in enumerate(stages):
            name = self.view, self.context, stage
            result = tiled_array(image.pixels, name, shape, np.uint16, tiles, axis=1)
            blend = self.blend if stage == len(self.stages) - 1 else _UNBLENDED
            if not is_finished(result):
                self.classify(image, stage, maps, [(whole(image.shape), trees)], result, n_jobs, blend)
            discard(maps)
            maps = result
        return gathered(maps, tiles)

    def classify(
        self,
        image: TiledImage,
        stage: int,
        maps: np.ndarray | None,
        regions: Sequence[tuple[Box, Stage]],
        result: np.ndarray,
        n_jobs: int | None,
        blend: Blend = _UNBLENDED,
    ) -> None:
        """Fill ``result`` with the likelihoods that follow ``maps``, each region by its own classifier."""
        layers_in = self._reader(image, stage, maps, n_jobs)

        def classify_tile(tile: Box) -> None:
            described, outer = features = image.planes(tile)
            layers = layers_in(tile, features)
            jobs = []
            for region, trees in regions:
                if box := intersection(region, tile):
                    used, compact = trees.compacted
                    lookup = Lookup(layers, used)
                    jobs += [
                        (strip, lookup, compact, described[-1][:, *within(strip, outer)])
                        for strip in strips(box, _STRIP_PIXELS)
                    ]
            thread_map(classify_strip, jobs, n_jobs)
            release(image.pixels, maps, result)

        def classify_strip(job: tuple[Box, Lookup, Stage, np.ndarray]) -> None:
            strip, lookup, trees, network = job

            def stage_at(pixels: np.ndarray | None) -> np.ndarray:
                table = lookup.table(strip)
                return self.learner.likelihoods(
                    trees.margins(table if pixels is None else table.take(pixels, 1))
                )

            likelihoods = blend(stage_at, None if maps is None else maps[:, *strip], network)
            result[:, *strip] = as_map(likelihoods).reshape(-1, *extent(strip))

        fill_tiles(result, classify_tile, image.tiles(self.n_classes), n_jobs, f"stage {stage + 1}")

    def table(
        self, image: TiledImage, maps: np.ndarray | None, positions: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        """The features for one more stage after ``maps``, at flat ``positions``, (features, samples)."""
        layers_in = self._reader(image, len(self.stages), maps, n_jobs)
        return table_at(image, layers_in, positions, n_jobs, self.n_classes, maps)

    def _reader(
        self, image: TiledImage, stage: int, maps: np.ndarray | None, n_jobs: int | None
    ) -> Callable[[Box, Described], list[Layer]]:
        """What a ``stage``, counted from 0, reads in a box. Statistics of the whole image are taken first."""
        context, upright, colour_model = self.context, self.upright, None
        if maps is not None and context.extended:
            colour_model = ColourModel.of(image, lambda grid: _copied(maps, grid), n_jobs)
        elif self.uses_frame:
            colour_model = ColourModel.of_centre(image, n_jobs)

        def layers_in(box: Box, features: Described) -> list[Layer]:
            # Class scores come first, where `TreesAndVotes` reads them.
            layers = [Layer(score_planes(own, image.shape, box), box) for own in image.class_scores]
            layers += _feature_layers(image, stage, upright, *features)
            if self.uses_frame:
                layers.append(_positions(image, box) if upright else _distances_from_middle(image, box))
            if maps is None:
                return [*layers, Layer(colour_model.planes(image, box), box)] if colour_model else layers
            layers += context.layers(image, maps, box, upright)
            if colour_model:
                layers.append(colour_layer(image, colour_model, partial(context.likelihoods, maps), box))
            return layers

        return layers_in


def table_at(
    image: TiledImage,
    layers_in: Callable[[Box, Described], list[Layer]],
    positions: np.ndarray,
    n_jobs: int | None,
    n_classes: int = 0,
    maps: np.ndarray | None = None,
) -> np.ndarray:
    """The layers' features at flat ``positions``, from only those tiles that hold any."""
    points = np.array(np.unravel_index(positions, image.shape))

    def inside(tile: Box) -> np.ndarray:
        lows, highs = np.transpose([(side.start, side.stop) for side in tile])[..., None]
        return np.flatnonzero(((lows <= points) & (points < highs)).all(axis=0))

    def read(job: tuple[Box, np.ndarray]) -> np.ndarray:
        part = sample_table(layers_in(job[0], image.planes(job[0])), points.take(job[1], axis=1))
        release(image.pixels, maps)
        return part

    jobs = [(tile, found) for tile in image.tiles(n_classes) if len(found := inside(tile))]
    parts = thread_map(read, jobs, n_jobs)
    if len(parts) == 1:
        return parts[0]
    return np.hstack(parts).take(np.argsort(np.concatenate([found for _, found in jobs])), axis=1)


def _feature_layers(
    image: TiledImage, stage: int, upright: bool, described: tuple[np.ndarray, ...], outer: Box
) -> Iterator[Layer]:
    for source, planes in zip(image.features, described, strict=True):
        selections = image.selections(source)
        if (farthest := max((selection.distance for selection in selections), default=0)) > source.reach:
            raise InputError(f"{source!r} is read {farthest} pixels away, so its reach must cover that.")
        for selection in _merged(selection for selection in selections if selection.serves(stage, upright)):
            offsets = lattice(selection.distance, min(selection.distance, 1), None)
            yield Layer(planes[selection.planes], outer, offsets)


def _merged(selections: Iterable[PlaneSelection]) -> list[PlaneSelection]:
    """Adjacent slices are merged, to reduce contention for the GIL."""
    merged: list[PlaneSelection] = []
    for selection in selections:
        if merged and merged[-1].precedes(selection):
            selection = PlaneSelection(slice(merged.pop().planes.start, selection.planes.stop))
        merged.append(selection)
    return merged


def _copied(maps: np.ndarray, box: Box) -> np.ndarray:
    part = maps[:, *box].copy()
    release(maps)
    return part


def _positions(image: TiledImage, box: Box) -> Layer:
    """Row and column as shares of the image's height and width."""
    planes = np.empty((2, *extent(box)), np.uint8)
    _, rows, columns = np.ogrid[box]
    planes[0], planes[1] = (rows + 0.5) * 256 / image.shape[1], (columns + 0.5) * 256 / image.shape[2]
    return Layer(planes, box)


def _distances_from_middle(image: TiledImage, box: Box) -> Layer:
    """The larger and the smaller of those down and across, which no turn of the image changes."""
    down, across = np.abs(2 * _positions(image, box).planes.astype(np.int16) - 255).astype(np.uint8)
    return Layer(np.stack([np.maximum(down, across), np.minimum(down, across)]), box)
