"""The classifiers that a stage can use. Both give `Trees`, so one predictor serves them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import ClassVar

import numpy as np

from msmodels.boosting.adaboost import fit_stumps_without_each_fold, margin_likelihoods
from msmodels.boosting.gradient import CANDIDATES, RIDGE, Binned, fit_trees
from msmodels.boosting.trees import Trees
from msmodels.model_file.records import record
from msmodels.stacking.training.sampling import Samples
from msmodels.threads import thread_map

Folds = Sequence[int]
"""Folds to leave out, one at a time. No sample is in fold −1, so that one stands for a fit on all."""


@record("learner.stumps")
@dataclass(frozen=True)
class Stumps:
    """The paper's AdaBoost: classes sampled equally, and a full refit without each image."""

    n_rounds: int = 100

    balance: ClassVar[float] = 1.0
    max_folds: ClassVar[int | None] = None

    def fit(
        self,
        tables: Sequence[np.ndarray],
        samples: Samples,
        n_classes: int,
        folds: Folds,
        depth: int,
        seed: int,
        n_jobs: int | None,
    ) -> list[list[Trees]]:
        """For each table (features, samples) and each of ``folds``, trees from the rest of the table."""
        return [
            fit_stumps_without_each_fold(
                table.T, samples.labels, samples.folds, folds, n_classes, self.n_rounds, n_jobs
            )
            for table in tables
        ]

    def likelihoods(self, margins: np.ndarray) -> np.ndarray:
        """(classes, samples), from 0 to 1."""
        return margin_likelihoods(margins, self.n_rounds)


@record("learner.trees")
@dataclass(frozen=True)
class BoostedTrees:
    """Oblivious trees. Classes are weighted halfway, on a log scale, between their shares and equality."""

    n_rounds: int = 160
    learning_rate: float = 0.25
    n_candidates: int = CANDIDATES
    ridge: float = RIDGE

    balance: ClassVar[float] = 0.5
    max_folds: ClassVar[int | None] = 4

    def for_few_labels(self, count: int) -> "BoostedTrees":
        """Many weak trees on random features, as in a forest.

        A few features already tell a few strokes apart, and which ones do is largely chance.
        """
        return replace(self, learning_rate=0.12, n_candidates=4, ridge=min(100.0, count / 25))

    def fit(
        self,
        tables: Sequence[np.ndarray],
        samples: Samples,
        n_classes: int,
        folds: Folds,
        depth: int,
        seed: int,
        n_jobs: int | None,
    ) -> list[list[Trees]]:
        """For each table (features, samples) and each of ``folds``, trees from the rest of the table."""
        rate = self.learning_rate / math.sqrt(depth)  # Later stages have less to learn, and more to overfit.

        def without(binned: Binned, fold: int) -> Trees:
            kept, rng = (
                samples.weights * (samples.folds != fold),
                np.random.default_rng([seed, depth, fold + 1]),
            )
            kept = kept / np.bincount(samples.labels, kept).clip(min=1)[samples.labels] ** self.balance
            return fit_trees(
                binned,
                samples.labels,
                kept,
                n_classes,
                self.n_rounds,
                rate,
                rng,
                self.n_candidates,
                self.ridge,
            )

        jobs = product(thread_map(Binned.of, tables, n_jobs), folds)
        fits = iter(thread_map(lambda job: without(*job), jobs, n_jobs))
        return [list(islice(fits, len(folds))) for _ in tables]

    def likelihoods(self, margins: np.ndarray) -> np.ndarray:
        """Probabilities, (classes, samples)."""
        if len(margins) == 1:
            half = np.tanh(margins / 2) / 2
            return np.concatenate([0.5 - half, 0.5 + half])
        powers = np.exp(margins - margins.max(axis=0))
        return powers / powers.sum(axis=0)


Learner = Stumps | BoostedTrees
