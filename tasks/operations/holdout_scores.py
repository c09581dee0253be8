"""A model's results on the holdout, in a form in which any two versions can be compared."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from msmodels.evaluation.class_matching import match_mask_classes
from msmodels.evaluation.objects import COUNTS, f1_scores
from msmodels.evaluation.promotion import overall
from msmodels.imaging.pixels import digest, mapped
from msmodels.reading.masks.coding import UNLABELLED, MaskCoding
from msmodels.reading.masks.numbered import OBJECT
from msmodels.tasks.outputs.run_folder import Findings
from msmodels.tasks.prediction.kinds import image_model
from msmodels.tasks.prediction.segmenter import coding_of
from msmodels.tasks.reports.score_basis import ScoreBasis
from msmodels.tasks.runtime.store import Ref
from msmodels.tasks.segmenter.instances import scored_images
from msmodels.tasks.segmenter.segment import Scores
from msmodels.tasks.stored_images import StoredImages

_OBJECTS = "objects"
_NOTABLE_LOSS = 0.01


@dataclass(frozen=True)
class Results(ABC):
    """One model's results on ``images``, whose labels were read along with the new model's training data."""

    images: StoredImages
    findings: Callable[[ScoreBasis], Findings]
    """The metrics and the report for these results, if the model is the new one."""

    @property
    def positive(self) -> str | None:
        """The class whose score counts for this model, if the mean does not."""
        return None

    @property
    def chosen_positive(self) -> str | None:
        """`positive`, if the user named it."""
        return None

    def own_score(self, rows: np.ndarray) -> float:
        """The score on those rows, by this model's own classes and positive class."""
        return overall(self.scores(rows, self)["score"], self.positive)

    def worse_than(self, old: Self) -> pd.DataFrame:
        """Each ``image`` on which this model does worse, with the ``new`` and the ``old`` result."""
        rows = np.arange(len(self.images))
        scores = {
            name: [overall(results.scores(rows == row, old)["score"], old.positive) for row in rows]
            for name, results in (("new", self), ("old", old))
        }
        table = pd.DataFrame({"image": self.images.table["name"]} | scores)
        loss = table["old"] - table["new"]
        return table.loc[loss[loss > _NOTABLE_LOSS].sort_values(ascending=False).index]

    @abstractmethod
    def matches(self, new: Self) -> dict[str, str | None]:
        """For each class that this model can predict, what the ``new`` one calls it, if it can too."""

    @abstractmethod
    def scores(self, rows: np.ndarray, classes_of: Self, labels: pd.Series | None = None) -> pd.DataFrame:
        """The ``size`` and ``score`` of those classes of the model ``classes_of`` that the ``rows`` show.

        Images and pixels of other classes do not count. ``labels``, if given, replace today's.
        """

    @abstractmethod
    def established(self, holdout: pd.DataFrame) -> tuple[np.ndarray, pd.Series | None]:
        """The rows whose labels in this model's own ``holdout`` are still known, and the labels."""

    @abstractmethod
    def classes_in(self, holdout: pd.DataFrame) -> set[str]:
        """The classes that this model's own holdout showed."""


@dataclass(frozen=True)
class ClassifierResults(Results):
    """Classes are matched by name."""

    classes: tuple[str, ...]
    predicted: np.ndarray

    @classmethod
    def of(cls, model: Any, images: StoredImages, conformed: StoredImages, predictions: Ref) -> Self:
        findings = partial(image_model(model).findings, conformed, [predictions])
        classes = tuple(model.classes_.astype(str).tolist())
        return cls(images, findings, classes, predictions.table()["predicted"].to_numpy(str))

    def worse_than(self, old: Self) -> pd.DataFrame:
        table = self.images.table[["name", "label"]].rename(columns={"name": "image"})
        return table.assign(new=self.predicted, old=old.predicted).query("old == label and new != label")

    def matches(self, new: Self) -> dict[str, str | None]:
        return {name: name if name in new.classes else None for name in self.classes}

    def scores(self, rows: np.ndarray, classes_of: Self, labels: pd.Series | None = None) -> pd.DataFrame:
        truth = self.images.table["label"] if labels is None else labels
        right = (truth == self.predicted)[rows & truth.isin(classes_of.classes)]
        return right.groupby(truth).agg(size="size", score="mean")

    def established(self, holdout: pd.DataFrame) -> tuple[np.ndarray, pd.Series | None]:
        then = holdout.drop_duplicates("digest").set_index("digest")["label"]
        labels = self.images.table["digest"].map(then)
        return labels.notna().to_numpy(), labels

    def classes_in(self, holdout: pd.DataFrame) -> set[str]:
        return set(holdout["label"]) & set(self.classes)


@dataclass(frozen=True)
class SegmenterResults(Results):
    """``confusions`` is (images, true class in ``today``'s coding, predicted class in the model's own)."""

    model: Any
    today: MaskCoding
    confusions: np.ndarray

    @classmethod
    def of(
        cls, model: Any, images: StoredImages, conformed: StoredImages, scores: Scores, today: MaskCoding
    ) -> Self:
        findings = partial(image_model(model).findings, conformed, scores)
        return cls(images, findings, model, today, scores.confusions())

    @property
    def positive(self) -> str | None:
        number = self.model.model_.positive
        return None if number is None else coding_of(self.model).classes[self.model.classes_[number]]

    @property
    def chosen_positive(self) -> str | None:
        return None if self.model.positive is None else self.positive

    def matches(self, new: Self) -> dict[str, str | None]:
        learned = {number: self.today.classes[number] for number in new.model.classes_.tolist()}
        return {name: learned.get(number) for name, number in self._numbers_today().items()}

    def scores(self, rows: np.ndarray, classes_of: Self, labels: pd.Series | None = None) -> pd.DataFrame:
        counts, numbers = self.confusions[rows].sum(axis=0), classes_of._numbers_today()
        true = list(numbers.values())
        own = {today: own for own, today in self._matching().items()}
        shared = counts[np.ix_(true, [own[number] for number in true])]
        size, hits = counts[true].sum(axis=1), shared.diagonal()
        table = pd.DataFrame({"size": size, "hits": hits, "marked": shared.sum(axis=0)}, list(numbers))
        table["score"] = table["hits"] / (table["size"] + table["marked"] - table["hits"])
        return table.loc[size > 0, ["size", "score"]]

    def established(self, holdout: pd.DataFrame) -> tuple[np.ndarray, pd.Series | None]:
        """Earlier masks are not kept, so these are the rows whose masks, numbered as then, are unchanged."""
        as_then = np.full(
            len(self.today.classes) + 1, UNLABELLED, np.int8
        )  # The label -1 indexes the last entry.
        for own, today in self._matching().items():
            as_then[today] = own
        then = holdout.groupby("digest")["mask_digest"].agg(set).to_dict()
        unchanged = [
            image in then and digest(mapped(as_then.take, self.images.masks[row], np.int8)) in then[image]
            for row, image in enumerate(self.images.table["digest"])
        ]
        return np.array(unchanged), None

    def classes_in(self, holdout: pd.DataFrame) -> set[str]:
        names = coding_of(self.model).classes
        shown = {names[own] for pixels in holdout["class_pixels"] for own in np.flatnonzero(pixels)}
        return shown & set(self._numbers_today())

    def _matching(self) -> dict[int, int]:
        return match_mask_classes(coding_of(self.model), self.today)

    def _numbers_today(self) -> dict[str, int]:
        names, matching = coding_of(self.model).classes, self._matching()
        return {names[own]: matching.get(own, UNLABELLED) for own in self.model.classes_.tolist()}


@dataclass(frozen=True)
class ObjectResults(Results):
    """``counts`` is (images, `COUNTS`). All objects are of one class, whose score is their F1."""

    counts: np.ndarray

    @classmethod
    def of(cls, model: Any, images: StoredImages, conformed: StoredImages, batches: list[Ref]) -> Self:
        findings = partial(image_model(model).findings, conformed, batches)
        return cls(images, findings, np.array([image.counts for image in scored_images(batches)]))

    def matches(self, new: Self) -> dict[str, str | None]:
        return {_OBJECTS: _OBJECTS}

    def scores(self, rows: np.ndarray, classes_of: Self, labels: pd.Series | None = None) -> pd.DataFrame:
        total = self.counts[rows].sum(axis=0)
        table = pd.DataFrame({"size": total[COUNTS.index("true")], "score": f1_scores(total)[0]}, [_OBJECTS])
        return table[table["size"] > 0]

    def established(self, holdout: pd.DataFrame) -> tuple[np.ndarray, pd.Series | None]:
        """The rows whose masks are unchanged, however their objects are numbered."""
        now, then = (
            pd.MultiIndex.from_frame(own[["digest", "mask_digest"]]) for own in (self.images.table, holdout)
        )
        return now.isin(then), None

    def classes_in(self, holdout: pd.DataFrame) -> set[str]:
        return {_OBJECTS} if any(pixels[OBJECT] for pixels in holdout["class_pixels"]) else set()
