"""Decision thresholds, as a bias on each class's margin that is chosen on out-of-fold samples."""

import numpy as np

from msmodels.evaluation.segmentation import overlap

_STEP = 0.1
_BIASES = np.arange(-30, 31) * _STEP
_COST = 0.002  # IoU that a bias of 1 must gain, so that noise on a flat curve moves nothing.
_MAX_SAMPLES = 50_000


def tune_bias(
    margins: np.ndarray, labels: np.ndarray, weights: np.ndarray, positive: int | None, fixed: bool = False
) -> tuple[np.ndarray, float]:
    """The bias for each row of ``margins`` (outputs, samples) that gives the best IoU, and that IoU.

    One class is tuned at a time: each sample goes either to it or to the best of the others. A ``fixed``
    bias stays 0, and is only scored.
    """
    outputs = len(margins)
    if outputs == 1:
        margins = np.concatenate([np.zeros_like(margins), margins])
    step = -(-len(labels) * outputs // (4 * _MAX_SAMPLES))
    margins, labels, weights = margins[:, ::step].T.copy(), labels[::step], weights[::step]
    n_classes = margins.shape[1]
    bias = np.zeros(n_classes, np.float32)
    for k in [1] if outputs == 1 else [*range(n_classes)] * 2:
        others = margins + bias
        others[:, k] = -np.inf
        rivals = others.argmax(axis=1)
        wins_from = np.searchsorted(_BIASES, others[np.arange(len(labels)), rivals] - margins[:, k])
        cells = (wins_from * n_classes + labels) * n_classes + rivals
        counts = np.bincount(cells, weights, (len(_BIASES) + 1) * n_classes**2)
        won = counts.reshape(-1, n_classes, n_classes).cumsum(axis=0)
        confusions = won[-1] - won[:-1]
        confusions[:, :, k] += won[:-1].sum(axis=2)
        scores = np.nan_to_num(overlap(confusions, positive))
        best = np.argmin(_BIASES**2) if fixed else np.argmax(scores - _COST * _BIASES**2)
        bias[k] = _BIASES[best]
    return bias[-outputs:], float(scores[best])
