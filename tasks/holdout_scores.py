"""The one figure on which two versions of a model are compared. Their classes are matched by name."""

import numpy as np

from msmodels.evaluation.classification import class_scores, confusion
from msmodels.evaluation.segmentation import overlap
from msmodels.tasks.segmentation_files import coding_of
from msmodels.tasks.store import Ref


def balanced_accuracy(predictions: Ref) -> float:
    table = predictions.table()
    counts = confusion(table["label"].to_numpy(str), table["predicted"].to_numpy(str))
    return float(class_scores(counts)["recall"].mean())


def overlap_by_name(confusions: np.ndarray, scored: Ref, newest: Ref) -> float:
    """The overlap that counts for the ``newest`` model, from another's counts (images, true, predicted).

    True classes are numbered as the newest model numbers them, and predicted ones as ``scored`` does.
    """
    judge, theirs = newest.value(), coding_of(scored.value()).classes
    ours = coding_of(judge).classes
    names = list(dict.fromkeys([*ours, *theirs]))
    found, counts = confusions.sum(axis=0)[: len(ours), : len(theirs)], np.zeros((len(names),) * 2, np.int64)
    counts[: len(ours), [names.index(name) for name in theirs[: found.shape[1]]]] = found
    positive = judge.model_.positive
    return float(overlap(counts, None if positive is None else int(judge.classes_[positive])))
