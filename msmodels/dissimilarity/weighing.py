"""The weight of each matrix, found by cross-validation on a bounded sample of the training images."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from msmodels.dissimilarity.features import Sources
from msmodels.dissimilarity.learned_weights import backbone_share, learned_weights, similarity_groups
from msmodels.dissimilarity.learners.linear import LinearSVM, PcaLda
from msmodels.dissimilarity.learners.ridge import KernelRidge
from msmodels.dissimilarity.rules import (
    RULES,
    Combination,
    relative_accuracies,
    rule_weights,
    scale_accuracies,
    stack_maxima,
)
from msmodels.dissimilarity.space import Learner, Space, testable
from msmodels.errors import InputError
from msmodels.model_file.records import record
from msmodels.threads import serial_blas, thread_map

SAMPLE_SIZE = 800
LEARNERS: dict[str, Learner] = {"ridge": KernelRidge(), "svm": LinearSVM(), "lda": PcaLda()}
CHOICES = ("auto", "learned", *RULES)

_FEWEST_PER_CLASS = 4
_REQUIRED_MARGIN = 3.0  # Standard errors by which one of six rules must beat the learned weights.


@record("weighing")
@dataclass(frozen=True)
class Weighing:
    """Each source's cross-validated accuracy and α, each rule's combination and accuracy, and the best."""

    sources: Sources
    accuracies: np.ndarray
    alpha: np.ndarray
    combinations: dict[str, Combination]
    rule_accuracies: dict[str, float]
    best: str

    def combination(self, rule: str) -> Combination:
        return self.combinations[self.best if rule == "auto" else rule]


def chosen_learner(learner: str | Learner) -> Learner:
    if not isinstance(learner, Learner) and learner not in list(LEARNERS):
        raise InputError(f"The learner is {learner!r}. Expected one of {', '.join(LEARNERS)}.")
    return learner if isinstance(learner, Learner) else LEARNERS[learner]


def check_rule(rule: str) -> None:
    if rule not in CHOICES:
        raise InputError(f"The rule is {rule!r}. Expected one of {', '.join(CHOICES)}.")


def equal_quotas(sizes: np.ndarray, total: int) -> np.ndarray:
    """As equal a number from each class as its size allows, at least one, and up to ``total`` in all."""
    ascending = np.sort(sizes)
    levels = (total - np.cumsum(ascending) + ascending) // np.arange(len(sizes), 0, -1)
    return np.minimum(sizes, max(1, levels.max()))


def weighing_sample(labels: np.ndarray, seed: int = 0, size: int | None = None) -> np.ndarray:
    """The rows of at most ``size`` images, ascending. Of very many classes it takes only some."""
    sizes, random, size = np.bincount(labels), np.random.default_rng(seed), size or SAMPLE_SIZE
    order = random.permutation(len(sizes))
    classes = order[np.cumsum(np.minimum(sizes[order], _FEWEST_PER_CLASS)) <= size]
    quotas = zip(classes, equal_quotas(sizes[classes], size), strict=True)
    return np.sort(np.concatenate([random.permutation(np.flatnonzero(labels == c))[:n] for c, n in quotas]))


@serial_blas()
def weigh(
    stack: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    sources: Sources,
    learner: Learner,
    seed: int = 0,
    n_jobs: int | None = None,
    choose: Callable[..., np.ndarray] | None = None,
    pretrained: np.ndarray | None = None,
) -> Weighing:
    """Try every source alone and every rule on a square stack, by cross-validation.

    ``choose(stack, labels, groups, alpha)`` marks the sources that may have any weight. The others'
    learned weights do not depend on the ``pretrained`` sources, which are then added by `backbone_share`.
    """
    labels, groups = (np.unique(column, return_inverse=True)[1] for column in (labels, groups))
    maxima = stack_maxima(stack)
    accuracies = scale_accuracies(stack, labels, learner, groups, seed, n_jobs)
    alpha = relative_accuracies(accuracies, labels, groups)
    own = np.ones(len(alpha), bool) if pretrained is None or pretrained.all() else ~pretrained
    used = np.ones(len(alpha), bool) if choose is None else choose(stack, labels, groups, alpha * own)

    def by_rule(rule: str, among: np.ndarray) -> Combination:
        weights = np.zeros(len(among))
        weights[among] = rule_weights(rule, sources.scales[among], alpha[among])
        return Combination(rule, weights, maxima)

    clusters = similarity_groups(by_rule("e", used & own)(stack), labels, groups)
    tested = testable(labels, clusters)

    def learn(among: np.ndarray) -> Combination:
        weights = learned_weights(stack, labels, (groups, clusters), sources, alpha, among)
        return Combination("learned", weights * maxima, maxima)

    def learn_all() -> Combination:
        if own.all():
            return learn(used)
        ours, theirs = learn(used & own), learn(~own)
        share = backbone_share(ours(stack), theirs(stack), labels, groups)
        return Combination("learned", (1 - share) * ours.weights + share * theirs.weights, maxima)

    def evaluate(rule: str) -> tuple[Combination, np.ndarray]:
        """A rule's combination, and which of the tested images it gets right."""
        combination = learn_all() if rule == "learned" else by_rule(rule, used)
        scores = learner.held_out_scores(Space.square(combination(stack), labels, clusters), seed)
        return combination, (scores.argmax(axis=1) == labels)[tested]

    # Learning takes longest, so the rules are evaluated meanwhile.
    learned, *others = thread_map(evaluate, ["learned", *RULES], n_jobs)
    combinations = {combination.rule: combination for combination, _ in (*others, learned)}
    right = {combination.rule: hits for combination, hits in (*others, learned)}
    rule_accuracies = {rule: float(found.sum() / max(len(found), 1)) for rule, found in right.items()}
    return Weighing(
        sources, accuracies, alpha, combinations, rule_accuracies, _best_rule(right, clusters[tested])
    )


def weights_table(weighing: Weighing, stack: np.ndarray) -> pd.DataFrame:
    """A row for each rule and matrix. ``share`` is the matrix's part in the mean of the weighted sum."""
    sources, rules = weighing.sources, weighing.combinations
    maxima, weights = np.stack([(found.maxima, found.weights) for found in rules.values()], axis=1)
    sizes = weights * (stack.mean(axis=(0, 1), dtype=float) / maxima).clip(1e-30)
    columns = {
        "rule": np.array(list(rules))[:, None],
        "descriptor": sources.names,
        "scale": sources.scales,
        "accuracy": weighing.accuracies,
        "alpha": weighing.alpha,
        "maximum": maxima,
        "weight": weights,
        "share": sizes / sizes.sum(axis=1, keepdims=True),
    }
    return pd.DataFrame({name: np.broadcast_to(own, sizes.shape).ravel() for name, own in columns.items()})


def _best_rule(right: dict[str, np.ndarray], groups: np.ndarray) -> str:
    """The learned weights, unless a rule does clearly better on the same groups of images."""
    best_fixed = max(RULES, key=lambda rule: right[rule].sum())
    gains = np.bincount(groups, right[best_fixed].astype(float) - right["learned"])
    return best_fixed if gains.sum() > _REQUIRED_MARGIN * np.linalg.norm(gains) else "learned"
