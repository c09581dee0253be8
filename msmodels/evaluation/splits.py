"""Splits that keep each group on one side, and each class on both."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from sklearn.utils import check_random_state

from msmodels.imaging.groups import Column, linked_groups


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def fold_ids(
    n_folds: int, n: int, labels: Column | None = None, groups: Column | None = None, seed: int = 0
) -> np.ndarray:
    """A fold number for each of ``n`` items. With fewer groups than folds, each group is a fold.

    Groups are assigned largest first, each to the fold that has least of its classes so far. Unlike
    scikit-learn's ``StratifiedGroupKFold``, this accepts fewer groups or class members than folds.
    """
    group_of, class_sizes, contents = _group_contents(n, labels, groups)
    sizes = np.bincount(group_of)
    order = np.random.default_rng(seed).permutation(len(sizes))
    assigned = np.zeros((min(n_folds, len(sizes)), len(class_sizes)))
    fold_of = np.empty(len(sizes), int)
    for group in order[np.argsort(-sizes[order], kind="stable")]:
        present, counts = contents[group]
        crowding = assigned[:, present] @ (counts / class_sizes[present] ** 2)
        fold_of[group] = np.lexsort((assigned.sum(axis=1), crowding))[0]
        assigned[fold_of[group], present] += counts
    return fold_of[group_of]


def holdout(
    n: int, share: float, labels: Column | None = None, groups: Column | None = None, seed: int = 0
) -> np.ndarray:
    """Which of ``n`` items to hold out: about ``share`` of each class, in whole groups.

    A group stays in training if a class would otherwise be left without training items, so the result
    may hold nothing.
    """
    group_of, class_sizes, contents = _group_contents(n, labels, groups)
    wanted, held = np.maximum(1, share * class_sizes), np.zeros(len(class_sizes))
    chosen = np.zeros(group_of.max() + 1, bool)
    for group in np.random.default_rng(seed).permutation(len(chosen)):
        present, counts = contents[group]
        before, after = held[present], held[present] + counts
        closer = np.abs(after - wanted[present]).sum() < np.abs(before - wanted[present]).sum()
        if (closer or not before.any()) and (after < class_sizes[present]).all():
            chosen[group], held[present] = True, after
    return chosen[group_of]


def _group_contents(
    n: int, labels: Column | None, groups: Column | None
) -> tuple[np.ndarray, np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
    """Each item's group, each class's size, and for each group its classes and how many it has of each."""
    classes = np.zeros(n, int) if labels is None else np.unique(np.asarray(labels), return_inverse=True)[1]
    group_of = np.arange(n) if groups is None else linked_groups(groups)
    table = coo_array((np.ones(n), (group_of, classes))).tocsr()
    bounds = table.indptr[1:-1]
    contents = zip(np.split(table.indices, bounds), np.split(table.data, bounds), strict=True)
    return group_of, np.bincount(classes), list(contents)
