"""What a score was measured on, in the words of a report and as columns of the metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from msmodels.evaluation.intervals import Interval
from msmodels.tasks.hold_out import Split
from msmodels.tasks.reports.page import Table


@dataclass(frozen=True)
class ScoreBasis:
    """``split`` is "training" if the model saw some of the images, and "unverified" if it cannot tell."""

    split: Literal["test", "training", "unverified"] = "test"
    n_train: int | None = None
    within_image: bool = False
    in_turn: bool = False

    @classmethod
    def of(cls, splits: Sequence[Split]) -> "ScoreBasis":
        n_train = round(sum(len(split.train) for split in splits) / len(splits))
        return cls("test", n_train, any(split.within_image for split in splits), len(splits) > 1)

    @property
    def adjective(self) -> str:
        return "held-out " if self.split == "test" else ""

    @property
    def columns(self) -> dict[str, Any]:
        return {
            "method": "model",
            "split": self.split,
            "n_train": self.n_train,
            "within_image": self.within_image,
        }

    def images(self, count: int) -> str:
        return f"{count:,} {self.adjective}image{'s' * (count > 1)}"


def interval_rows(metric: str, interval: Interval) -> list[dict[str, Any]]:
    return [
        {"metric": f"{metric}_{end}", "value": value}
        for end, value in zip(("low", "high"), interval, strict=True)
    ]


def interval_text(interval: Interval) -> str:
    return "the 95% interval is {:.3f} to {:.3f}".format(*interval)


def turn_findings(
    images: pd.DataFrame, metric: str, scores: pd.Series
) -> tuple[str, list[dict[str, Any]], Table]:
    """A sentence, rows of metrics and a table for the ``scores`` of a manifest's groups, held out in turn."""
    names = images["given_group"].fillna(images["source"]).groupby(images["group"]).min()
    table = pd.DataFrame({"held out": names, metric: scores}).dropna().sort_values([metric, "held out"])
    unit = "group" if len(names) < len(images) else "image"
    listed = ", ".join(f"{score:.2f}" for score in table[metric])
    rows = [
        {"method": "each-in-turn", "metric": metric, "value": value, "repeat": turn}
        for turn, value in enumerate(table[metric])
    ]
    sentence = f" Each {unit} was held out in turn, and they scored {listed}."
    return sentence, rows, Table(table, f"Each {unit}, scored by a model of the others.")
