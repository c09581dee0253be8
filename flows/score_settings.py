"""The settings of ``score``."""

from typing import ClassVar

from msmodels.flows.model_settings import PredictionSettings
from msmodels.flows.settings import AbsolutePath, Settle
from msmodels.reading.listing import find_images
from msmodels.tasks.arrivals import Arrivals, arrivals
from msmodels.tasks.score_history import HISTORY_FILES, ScoreHistory


class ScoreSettings(PredictionSettings):
    command: ClassVar = "score"
    positional: ClassVar = ("model", "inbox")
    outputs: ClassVar = HISTORY_FILES

    inbox: AbsolutePath
    """The folder in which images arrive. They are read, and never moved."""

    settle: Settle = 30

    @property
    def title(self) -> str:
        return f"{self.inbox.name} → {self.out.name}"

    def news(self) -> Arrivals:
        """The images that the history lacks."""
        found = arrivals(find_images(self.inbox), self.settle)
        return Arrivals(ScoreHistory(self.out).unscored(found.ready, self.reading), found.waiting)

    def idle(self) -> str | None:
        news = self.news()
        return None if news.ready else f"{self.inbox} has no new images.{news.remark()}"
