"""The settings of ``reproduce`` and ``combine``."""

from typing import Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat

from msmodels.dissimilarity.parameters import LearnerName
from msmodels.errors import InputError
from msmodels.flows.settings import AbsolutePath, FlowSettings
from msmodels.reading.finding.listing import Entry
from msmodels.reproduction.protocols import PROTOCOLS
from msmodels.reproduction.segmentation_protocols import SEGMENTATION_PROTOCOLS
from msmodels.settings import Options
from msmodels.stacking.parameters import LatticeRadius


class Stacking(Options):
    """Variations on the stacked-learning paper, for horses and flowers."""

    hard_labels: bool = False
    """Build the context from plain labels, not likelihoods."""

    lattice_radius: LatticeRadius = 1
    """The lattice has (2 radius + 1)² points a scale."""

    padding: Literal["zero", "edge"] | None = None
    """The likelihood outside the image. By default zero for horses and edge for flowers."""

    rounds: int = Field(100, ge=1)
    """Rounds of AdaBoost in each classifier."""

    def parameters(self) -> dict[str, Any]:
        """As `MSSLSegmenter` names them."""
        return self.model_dump(exclude={"rounds"}, exclude_none=True) | {"n_estimators": self.rounds}


class ReproduceSettings(FlowSettings):
    command: ClassVar = "reproduce"
    positional: ClassVar = ("name", "data")

    name: Literal["digits", "textures", "shapes", "colon", "horses", "flowers"]
    """The experiment."""

    data: AbsolutePath
    """Its data, laid out as its authors distribute it."""

    repeats: int | None = Field(None, ge=1)
    """Random draws to average over. The papers take 10, 5 for horses and 1 for flowers."""

    seed: int = Field(0, ge=0)
    """Fixes every random choice."""

    stacking: Stacking = Stacking()

    def entries(self) -> list[Entry]:
        if self.name in PROTOCOLS:
            return PROTOCOLS[self.name].entries(self.data, self.seed)
        return SEGMENTATION_PROTOCOLS[self.name].entries(self.data)

    def check(self) -> None:
        super().check()
        if self.name in PROTOCOLS and self.stacking != Stacking():
            raise InputError(f"The stacking settings are for horses and flowers, not for {self.name}.")
        self.entries()


class CombineSettings(FlowSettings):
    command: ClassVar = "combine"
    positional: ClassVar = ("matrices",)

    matrices: tuple[AbsolutePath, ...] = Field(min_length=1)
    """One square matrix for each scale: Parquet, CSV, .npy or .mat."""

    labels: AbsolutePath | None = None
    """A table with each object's class, unless a matrix carries the classes."""

    scales: tuple[NonNegativeFloat, ...] | None = None
    """Each matrix's scale, for rules b and c. By default, the one number in which the files' names differ, or
    else 1, 2, 3 and so on."""

    learner: LearnerName = "lda"
    """The classifier in the dissimilarity space."""

    repeats: int = Field(10, ge=1)
    """Random draws to average over."""

    seed: int = Field(0, ge=0)
    """Fixes every random choice."""

    def check(self) -> None:
        super().check()
        if missing := [path for path in (*self.matrices, self.labels) if path and not path.is_file()]:
            raise InputError(*(f"{path} is not a file." for path in missing))
