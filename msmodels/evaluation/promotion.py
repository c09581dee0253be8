"""Whether a retrained model should replace the current one, judged on images that no model ever trains on."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np


def permanently_held(keys: Iterable[str], share: float) -> np.ndarray:
    """Which keys are held out: about ``share`` of them, each by its own hash, whatever the others are."""
    tickets = [int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48 for key in keys]
    return np.array(tickets) < share


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str


def decide(new: float, current: float, groups: int, *, tolerance: float, min_groups: int) -> Decision:
    """Compare two scores, of which higher is better, measured on the same ``groups`` independent units."""
    if groups < min_groups or np.isnan(new - current):
        return Decision(
            False,
            f"The holdout is too small to tell which is better: it has {groups} independent images or "
            f"groups, and --min-holdout asks for {min_groups} on which both models have a score.",
        )
    scores = f"On the holdout the new model scores {new:.3f} and the current one {current:.3f}"
    # Rounding keeps a loss of exactly the tolerance, such as 0.90 − 0.88, within it.
    if round(current - new, 9) > tolerance:
        return Decision(False, f"{scores}: worse by more than the tolerance of {tolerance:g}.")
    return Decision(True, f"{scores}, with a tolerance of {tolerance:g}.")
