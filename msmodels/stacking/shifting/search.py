"""One model applied to one image at any shift, and the choice of that shift.

The evidence for a size is the IoU that the model's own probabilities predict. Other sizes are tried only if
it is clearly less sure than it usually was in training. Searching over sizes can create false positives,
so another size must be clearly more confident than the native one, and mark mostly the same pixels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from msmodels.evaluation.segmentation import expected_overlap
from msmodels.imaging.conforming.input_spec import SIZE_TOLERANCE
from msmodels.scale_space.boxes import Box
from msmodels.stacking.learners import Stumps
from msmodels.stacking.model import Model
from msmodels.stacking.score_sources import score_planes
from msmodels.stacking.segmentation import most_likely
from msmodels.stacking.shifting.shifts import (
    nearest_shift,
    resized_maps,
    shifted_scales,
    shrunk,
    size_factor,
)
from msmodels.stacking.tiling.storage import release
from msmodels.stacking.tiling.tiled_image import TiledImage

_OCTAVES = (0.5, 1.0)
_UNUSUAL = 0.15  # The share of the training images whose confidence counts as unusually low.
_CLEAR_GAIN = 0.03
_SHRINKING_ALLOWANCE = 0.06  # A shrunk image loses confidence, as more of its pixels lie on uncertain edges.
_LEAST_IOU = 0.5  # Between what two sizes mark.
_AGREEMENT = 0.7
_WHOLE_PIXELS = 2**17  # Sizes are tried on all of an image up to this large, and else on a window.
_WINDOW_SIDE = 160
_JUDGED_PIXELS = 2**12
_ROWS_AT_ONCE = 64


@dataclass
class _Outcome:
    """Likelihood maps at the size that they were made at, by the model's cascade of this number."""

    maps: np.ndarray
    cascade: int
    subsampled: np.ndarray | None = None


@dataclass(frozen=True)
class ShiftSearch:
    """``shift_scales`` holds the scales that the paper's shifts move along, if they are not a progression."""

    model: Model
    image: TiledImage
    shift_scales: Sequence[float] | None
    n_stages: int | None
    n_jobs: int | None
    _outcomes: dict[float, _Outcome] = field(default_factory=dict, init=False)

    def maximum(self, shifts: Sequence[float]) -> np.ndarray:
        """Each class's largest likelihood over the ``shifts``, on the image's own grid."""
        maps = self._take(shifts[0])
        for shift in shifts[1:]:
            more = self._take(shift)
            for tile in self.image.tiles(len(maps)):
                np.maximum(maps[:, *tile], more[:, *tile], out=maps[:, *tile])
                release(maps, more)
        return maps

    def choose(self, magnification: float | None) -> tuple[float, ...]:
        """The shifts for this image. A known ``magnification`` decides, as size is then often the label."""
        if magnification is not None:
            matching = 1 / SIZE_TOLERANCE <= magnification <= SIZE_TOLERANCE
            return (0.0 if matching else self._shift(magnification),)
        # The paper's likelihoods are no measure of confidence, so it takes their maximum over three sizes.
        if isinstance(self.model.cascades[0].learner, Stumps):
            return tuple(sorted({self._shift(factor) for factor in (0.5, 1, 2)}))
        return (self._best_shift() if self.image.depth_spacing is None else 0.0,)

    def _best_shift(self) -> float:
        geometry, by_frame = self.model.geometry, len(self.model.cascades) > 1
        if self.model.shift_rule > 1:
            by_frame = self.model.framed_alike and geometry.has_one_size
            if by_frame and geometry.frames_like(self.image.shape):
                return 0.0
        framing = geometry.enlargement(self.image.shape) if by_frame else None
        if framing and (shift := self._shift(framing)) and self._is_credible(shift, fits_frame=True):
            return shift
        if self._confidence(0.0) >= self._usual(0.0) - _CLEAR_GAIN:
            return 0.0
        if self.model.shift_rule > 1 and not self._marked(0.0).any():
            return 0.0  # Only a size that marks nothing could agree.
        # A window only proposes a size, which must then be credible on the whole image.
        shift = (self if math.prod(self.image.shape) <= _WHOLE_PIXELS else self._window())._search()
        return shift if shift and self._is_credible(shift) else 0.0

    def _search(self) -> float:
        """Try half an octave and a whole one, in the direction in which confidence rises."""
        ways = ([self._shift(2 ** (sign * octaves)) for octaves in _OCTAVES] for sign in (-1, 1))
        way = max(ways, key=lambda shifts: self._confidence(shifts[0]))
        if self._confidence(way[0]) < self._confidence(0.0):
            return 0.0
        credible = [shift for shift in way if self._is_credible(shift)]
        return max(credible, key=self._confidence, default=0.0)

    def _is_credible(self, shift: float, fits_frame: bool = False) -> bool:
        """A shift must agree with no shift and raise confidence. Less is asked of a training image's size.

        Models of ``shift_rule`` 1 hold every shift against their usual confidence instead.
        """
        unshifted, confidence, usual = self._confidence(0.0), self._confidence(shift), self._usual(shift)
        native, marked = self._marked(0.0), self._marked(shift)
        shared = int((marked & native).sum())
        if self.model.shift_rule > 1:
            agrees = shared >= _LEAST_IOU * int((marked | native).sum())
            if fits_frame and agrees and shift > 0:
                return confidence >= unshifted - _SHRINKING_ALLOWANCE
            return (agrees or fits_frame) and confidence >= unshifted + _CLEAR_GAIN
        if confidence < unshifted + (-_CLEAR_GAIN if fits_frame else _CLEAR_GAIN):
            return False
        if marked.sum() <= native.sum():
            return confidence >= min(usual, (unshifted + usual) / 2)
        if fits_frame:
            return shared > _AGREEMENT * int(native.sum()) and confidence >= usual
        if self._outcome(0.0).cascade:  # The image has the size of a training image.
            return False
        return shared > _AGREEMENT * int(marked.sum()) and confidence >= self._usual(shift, share=0.5)

    def _marked(self, shift: float) -> np.ndarray:
        """Where the subsampled maps show the positive class, or else any but the commonest one."""
        numbers = most_likely(self._subsampled(shift))
        if self.model.positive is not None:
            return numbers == self.model.positive
        return numbers != np.bincount(most_likely(self._subsampled(0.0)).ravel()).argmax()

    def _window(self) -> "ShiftSearch":
        """The same for the part of the image where most is marked."""
        step = self._step
        cells = max(1, _WINDOW_SIDE // step)
        density = cv2.blur(
            self._marked(0.0).astype(np.float32), (cells, cells), borderType=cv2.BORDER_CONSTANT
        )
        starts = (
            max(0, min(int(centre) * step - _WINDOW_SIDE // 2, size - _WINDOW_SIDE))
            for centre, size in zip(
                np.unravel_index(density.argmax(), density.shape), self.image.shape[1:], strict=True
            )
        )
        box = tuple(
            slice(a, min(a + _WINDOW_SIDE, size))
            for a, size in zip((0, *starts), self.image.shape, strict=True)
        )
        # A window has no frame of its own.
        model = replace(self.model, cascades=self.model.cascades[:1])
        return replace(self, model=model, image=_cropped(self.image, box))

    def _shift(self, factor: float) -> float:
        return nearest_shift(self.model.cascades[0].context.scales, factor, self.shift_scales)

    def _usual(self, shift: float, share: float = _UNUSUAL) -> float:
        return float(np.quantile(self.model.confidences[self._outcome(shift).cascade], share))

    def _confidence(self, shift: float) -> float:
        maps = self._subsampled(shift)
        return expected_overlap(maps.reshape(len(maps), -1), self.model.positive)

    @property
    def _step(self) -> int:
        """Large images are judged on more pixels, but not in proportion."""
        return max(1, round((math.prod(self.image.shape) / _JUDGED_PIXELS) ** 0.4))

    def _subsampled(self, shift: float) -> np.ndarray:
        """A flat image's maps at the same few of its pixels, whatever the shift."""
        outcome = self._outcome(shift)
        if outcome.subsampled is None:
            rows, columns = (
                ((np.arange(0, size, self._step) + 0.5) * own / size).astype(int)
                for size, own in zip(self.image.shape[1:], outcome.maps.shape[2:], strict=True)
            )
            lines = []
            for part in np.array_split(rows, -(-len(rows) // _ROWS_AT_ONCE)):
                lines.append(outcome.maps[:, 0, part[:, None], columns])
                release(outcome.maps)
            outcome.subsampled = np.concatenate(lines, axis=1)
        return outcome.subsampled

    def _take(self, shift: float) -> np.ndarray:
        maps = self._outcome(shift).maps
        del self._outcomes[shift]
        return resized_maps(maps, self.image.shape, self.n_jobs)

    def _outcome(self, shift: float) -> _Outcome:
        if shift not in self._outcomes:
            self._outcomes[shift] = self._apply(shift)
        return self._outcomes[shift]

    def _apply(self, shift: float) -> _Outcome:
        cascades, image, number = self.model.cascades, self.image, 0
        cascade, scales = cascades[0], cascades[0].context.scales
        if isinstance(cascade.learner, Stumps):
            context = replace(cascade.context, scales=shifted_scales(scales, shift, self.shift_scales))
            cascade = replace(cascade, context=context)
        else:
            image = shrunk(image, size_factor(scales, shift), self.n_jobs)
            number = len(cascades) - 1 if self.model.geometry.frames_like(image.shape) else 0
            cascade = cascades[number]
        return _Outcome(cascade.likelihood_maps(image, self.n_jobs, self.n_stages), number)


def _cropped(image: TiledImage, box: Box) -> TiledImage:
    scores = tuple(score_planes(own, image.shape, box) for own in image.class_scores)
    return replace(image, pixels=image.region(box), class_scores=scores, described=None)
