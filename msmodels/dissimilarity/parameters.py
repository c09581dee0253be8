"""The parameters of `DissimilarityClassifier`, which are also the flags of ``train classifier``."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, SkipValidation

from msmodels.settings import NO_FLAG, BackboneName, Flag, Options, Orientation, estimator_parameters

if TYPE_CHECKING:
    from msmodels.descriptors.catalogue import Choice
    from msmodels.dissimilarity.space import Learner

DescriptorName = Literal[
    "default",
    "texture",
    "layout",
    "outline",
    "colour",
    "pixels",
    "leung-malik",
    "laplacian",
    "contour-strings",
]
LearnerName = Literal["ridge", "svm", "lda"]
Rule = Literal["auto", "learned", "a", "b", "c", "d", "e", "f"]
Shift = str | int | Sequence[int]

_DESCRIPTORS = Flag(
    type=Annotated[tuple[DescriptorName, ...], Field(min_length=1)],
    default=("default",),
    help="The features. The default is texture, layout, outline and colour. The last four are the paper's.",
)
_MAX_SHIFT = Flag(
    "max_shift",
    Annotated[int, Field(ge=0, le=4)],
    default=2,
    help="Recognise textures up to this many half octaves larger or smaller than in training.",
    to_parameter=lambda most: tuple(range(-most, most + 1)),
)
_CLASS_WEIGHT = Flag(
    type=Literal["balanced", "training"],
    help="Whether classes are taken as equally likely, or as likely as they are in training.",
    to_parameter=lambda word: None if word == "training" else word,
)


@estimator_parameters()
class ClassifierParameters:
    """Arguments may be given by position, so a new parameter goes last."""

    descriptors: Annotated["Choice", SkipValidation, _DESCRIPTORS] = "default"
    """Names from `msmodels.descriptors.catalogue`, instances of `Descriptor`, or a list of both."""

    rule: Rule = "auto"
    """How the scales combine: by learned weights, as cross-validation decides, or by a rule of the paper.
    Those weigh all alike (a), favour fine scales (b, c) or accurate ones (d, e), or take the maximum (f)."""

    learner: Annotated["str | Learner", SkipValidation, Flag(type=LearnerName)] = "ridge"
    """The classifier in the dissimilarity space: kernel ridge, or the paper's linear SVM or PCA + LDA."""

    shift: Annotated[Shift, SkipValidation, _MAX_SHIFT] = "auto"
    """The offset, in half octaves, between an image's scales and the training images'. Of several, or of
    −2 to 2 with "auto", each image takes the one at which it is most like the training images."""

    max_prototypes: Annotated[int, Field(ge=2)] = 3000
    """The most training images that an image is compared with, though every class keeps one."""

    class_weight: Annotated[Literal["balanced", None], _CLASS_WEIGHT] = "balanced"
    """With "balanced" all classes are taken as equally likely, and with None as they are in training."""

    positive: Annotated[Any, Flag(type=str)] = None
    """A class that must rarely be missed, such as a defect."""

    miss_rate: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """The share of the positive class that may be missed."""

    tile: Annotated[int | str | None, SkipValidation, NO_FLAG] = None
    """Cut training images into tiles of this side, or into a grid such as "3x3". A new image is cut into
    tiles of about the same size, and gets the mean of their probabilities."""

    backbone: Annotated[str | os.PathLike[str] | None, SkipValidation, Flag(type=BackboneName)] = None
    """A pretrained network to add: a folder, or a hub name such as facebook/dinov2-small."""

    random_state: Annotated[Any, NO_FLAG] = 0
    """Fixes every random choice."""

    n_jobs: Annotated[int | None, NO_FLAG] = None
    """The number of threads. None uses every core. The result does not depend on it."""

    orientation: Orientation = "auto"
    """With "any" a turned or mirrored image means the same, and with "upright" it need not. With "auto" it
    means the same unless direction clearly helps to tell the training images apart."""


class Tiling(Options):
    """How a map cuts an image into tiles."""

    tile: int | None = Field(None, ge=8)
    """With --map, the side of a tile in the training images' pixels. By default, the size of those images."""

    overlap: float = Field(0.5, ge=0, le=0.9)
    """With --map, the share of a tile's side that the next tile covers too."""

    context: bool = False
    """With --map, let neighbouring tiles correct each other in the mask. It suits large regions."""
