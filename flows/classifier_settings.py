"""The settings of ``train classifier``."""

from typing import ClassVar, Literal

from pydantic import Field

from msmodels.errors import InputError, some
from msmodels.flows.settings import AbsolutePath, BackboneName, FlowSettings, Options, check_backbone
from msmodels.reading.labels import list_labelled
from msmodels.reading.settings import LabelReading
from msmodels.tasks.outputs.output_folder import RUN_FILES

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


class ClassifierMethod(Options):
    """How the classifier is built. The defaults work out from the training images what matters."""

    descriptors: tuple[DescriptorName, ...] = Field(("default",), min_length=1)
    """What to look at. The default is texture, layout, outline and colour; the last four are the paper's."""

    backbone: BackboneName = None

    rule: Literal["auto", "learned", "a", "b", "c", "d", "e", "f"] = "auto"
    """How matrices combine: by learned weights, by a rule of the paper, or as cross-validation decides."""

    learner: Literal["ridge", "svm", "lda"] = "ridge"
    """The classifier in the dissimilarity space: kernel ridge, or the paper's linear SVM or PCA + LDA."""

    max_shift: int = Field(2, ge=0, le=4)
    """Recognise textures up to this many half octaves larger or smaller than in training."""

    max_prototypes: int = Field(3000, ge=2)
    """The most training images that an image is compared with."""

    class_weight: Literal["balanced", "training"] = "balanced"
    """Whether classes are taken as equally likely, or as likely as they are in training."""

    positive: str | None = None
    """A class that must rarely be missed, such as a defect."""

    miss_rate: float = Field(0.05, gt=0, lt=1)
    """The share of the positive class that may be missed."""


class ClassifierSettings(FlowSettings):
    command: ClassVar = "train classifier"
    positional: ClassVar = ("data",)
    outputs: ClassVar = (
        *RUN_FILES,
        "model.msm",
        "matrices.parquet",
        "weights.parquet",
        "predictions.parquet",
    )

    data: AbsolutePath
    """The training images: a folder for each class, a table of paths and labels, or MNIST's IDX files."""

    test: AbsolutePath | None = None
    """Images to score on, in place of a held-out share."""

    holdout: float = Field(0.25, ge=0, lt=1)
    """The share of the images that is held out for scoring, before the final fit on all."""

    seed: int = Field(0, ge=0)
    """Fixes every random choice."""

    reading: LabelReading = LabelReading()
    method: ClassifierMethod = ClassifierMethod()

    def check(self) -> None:
        super().check()
        check_backbone(self.method.backbone)
        self.check_data()

    def check_data(self) -> None:
        entries = list_labelled(self.data, self.reading)
        if self.test:
            list_labelled(self.test, self.reading)
        classes = sorted({entry.label for entry in entries if entry.label is not None})
        if classes and self.method.positive not in (None, *classes):
            raise InputError(f"--positive is {self.method.positive}, but the classes are {some(classes)}.")
