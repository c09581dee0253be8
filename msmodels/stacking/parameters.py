"""The parameters of `MSSLSegmenter`, which are also the flags of ``train segmenter``."""

import os
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, Field, SkipValidation

from msmodels.settings import NO_FLAG, BackboneName, Count, Flag, Orientation, estimator_parameters

if TYPE_CHECKING:
    from msmodels.stacking.features import PixelFeatures

MAX_SCALE = 256
MAX_LATTICE_RADIUS = 5


def _rising(scales: Sequence[float]) -> tuple[float, ...]:
    if not scales or any(a >= b for a, b in pairwise(scales)):
        raise ValueError("it should be rising numbers")
    return tuple(scales)


Scales = Annotated[Sequence[Annotated[float, Field(gt=0, le=MAX_SCALE)]], AfterValidator(_rising)]
LatticeRadius = Annotated[int, Field(ge=0, le=MAX_LATTICE_RADIUS)]
Shift = float | Sequence[float] | Literal["auto"]
ShiftFlag = Literal["auto"] | tuple[int, ...] | tuple[float, ...]

_POSITIVE = Flag(
    type=str,
    help="The class whose IoU counts, by name or value. By default the rarer of two, and the mean of more.",
)


@estimator_parameters(kw_only=True)
class SegmenterParameters:
    """A flag is empty by default if `MSSLSegmenter.paper` has another default for its parameter."""

    method: Literal["extended", "paper"] = "extended"
    """A filter bank and a small network with boosted trees, or as published: colours with boosted stumps."""

    features: Annotated["Sequence[PixelFeatures] | None", SkipValidation, NO_FLAG] = None
    """`PixelFeatures` to use in place of the filter bank, or of the paper's colours."""

    backbone: Annotated[str | os.PathLike[str] | None, SkipValidation, Flag(type=BackboneName)] = None
    """A pretrained network to add: a folder, or a hub name such as facebook/dinov2-small."""

    network: bool = False
    """Also train a larger network on a pretrained encoder, which is downloaded on first use. Needs torch."""

    encoder: Annotated[str | os.PathLike[str] | None, SkipValidation, Flag(type=BackboneName)] = None
    """Its encoder, if not timm/resnet18.a1_in1k: the folder or hub name of a ResNet-18, or 'none'."""

    scales: Annotated[Scales, Flag(default=None)] = (1, 2, 4, 8, 16)
    """The rising σ of the context, in pixels."""

    n_stages: Annotated[Count | Literal["auto"], Flag("stages", Count, default=None)] = "auto"
    """How many classifiers to stack. By default there are two."""

    orientation: Orientation = "auto"
    """'any' if a turned or mirrored image means the same, or 'upright' if images have a top and a bottom.
    'auto' takes 'upright' only if held-out images clearly do worse upside down."""

    network_steps: Annotated[int | None, Field(ge=0)] = None
    """The network's training steps, or 0 for no network. By default they follow the size of the images, up
    to 600 for the small network and 400 for the larger one."""

    n_estimators: Annotated[Count | None, Flag("trees")] = None
    """Trees or stumps in each stage, if not the method's own number."""

    samples_per_image: Count | None = None
    """Training pixels drawn from each image. By default a fixed total is shared out."""

    lattice_radius: Annotated[LatticeRadius, NO_FLAG] = 1
    """The lattice has (2 radius + 1)ᵈ points at each scale."""

    padding: Annotated[Literal["edge", "zero"], NO_FLAG] = "edge"
    """The likelihood outside the image: "edge" repeats the border, and "zero" shows where the border is."""

    hard_labels: Annotated[bool, NO_FLAG] = False
    """Whether context is made of predicted labels instead of likelihoods."""

    shift: Annotated[Shift, SkipValidation, Flag(type=ShiftFlag, default=None)] = "auto"
    """Steps along the scales from training size to test size, negative for smaller objects: one, several
    (each class takes its maximum), 0 for none, or 'auto' to choose for each image."""

    shift_scales: Annotated[Scales | None, NO_FLAG] = None
    """For the paper's method, a longer list that holds ``scales``, for shifts to move along."""

    positive: Annotated[int | None, SkipValidation, _POSITIVE] = None
    """The class whose IoU counts. By default it is the rarer of two, and the mean of more."""

    random_state: Annotated[Any, NO_FLAG] = 0
    """Fixes every random choice."""

    n_jobs: Annotated[int | None, NO_FLAG] = None
    """The number of threads. None uses every core. The result does not depend on it."""
