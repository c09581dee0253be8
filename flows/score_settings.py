"""The settings of ``score``."""

from typing import ClassVar

from msmodels.flows.model_settings import PredictionSettings
from msmodels.flows.settings import AbsolutePath, Settle
from msmodels.reading.listing import find_images
from msmodels.tasks.arrivals import Arrivals, arrivals
from msmodels.tasks.content_digests import content_digests
from msmodels.tasks.score_history import BATCHES, ScoreHistory


class ScoreSettings(PredictionSettings):
    command: ClassVar = "score"
    positional: ClassVar = ("model", "inbox")
    outputs: ClassVar = ()

    inbox: AbsolutePath
    """The folder in which images arrive. They are read, and never moved."""

    settle: Settle = 30

    @property
    def title(self) -> str:
        return f"{self.inbox.name} → {self.out.name}"

    def history(self) -> ScoreHistory:
        settings = self.model_dump_json(
            include={"reading", "shift", "backbone", "extras"}, exclude={"reading": {"skip_unreadable"}}
        )
        model = content_digests([self.model_file]).get(self.model_file, "")
        return ScoreHistory(self.out, self.inbox, model, settings)

    def news(self, history: ScoreHistory) -> Arrivals:
        """The images that the history lacks."""
        entries = find_images(self.inbox, exclude=[self.out / BATCHES])
        found = arrivals(entries, self.settle)
        return Arrivals(history.unscored(found.ready), found.waiting, entries.notes)

    def idle(self) -> str | None:
        news = self.news(self.history())
        return None if news.ready else f"{self.inbox} has no new images.{news.remark()}"
