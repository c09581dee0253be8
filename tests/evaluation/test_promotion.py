import math

import numpy as np
import pandas as pd
import pytest

from msmodels.evaluation.promotion import (
    Comparison,
    Evidence,
    decide,
    in_whole_groups,
    next_baselines,
    permanently_held,
)


def test_a_key_keeps_its_side_whatever_else_arrives():
    keys = [f"patient{n}" for n in range(4000)]
    held = permanently_held(keys, 0.25)
    assert held.mean() == pytest.approx(0.25, abs=0.02)
    assert (permanently_held(keys[::-7], 0.25) == held[::-7]).all()


def test_sides_are_the_same_in_every_version():
    """The SHA-256 of "abc" begins ba78, which is 0.7284 of its range."""
    assert permanently_held(["abc"], 0.729)[0]
    assert not permanently_held(["abc"], 0.728)[0]


def test_copies_stay_on_the_side_of_the_first_to_arrive():
    groups = np.repeat(list("abcde"), 2)
    held = np.array([1, 0, 0, 1, 1, 0, 0, 1, 1, 1], bool)
    was_trained, was_held = np.isin(range(10), [5, 8]), np.isin(range(10), [7])
    sides = in_whole_groups(held, groups, was_trained, was_held)
    assert sides.reshape(5, 2).tolist() == [[side] * 2 for side in (True, False, False, True, True)]


def compared(new, baseline, size=100, positive=None):
    classes = pd.DataFrame({"new": np.atleast_1d(new), "baseline": baseline, "size": size})
    return Comparison(classes.rename(index=lambda number: f"c{number}"), positive)


def outcome(current, *earlier, tolerance=0.02):
    decision = decide(current, earlier, tolerance=tolerance, min_groups=10)
    return decision.promoted, decision.reason


@pytest.mark.parametrize(
    ("new", "groups", "promoted", "reason"),
    [
        (0.95, 10, True, "scores 0.950 and the current one 0.900"),
        (0.88, 10, True, "tolerance of 0.02"),
        (0.87, 10, False, "worse by more than the tolerance of 0.02"),
        (1.00, 9, False, "too small to tell"),
        (math.nan, 10, False, "too small to tell"),
    ],
)
def test_decisions(new, groups, promoted, reason):
    decided, why = outcome(Evidence(1, compared(new, 0.90), groups))
    assert decided == promoted
    assert reason in why


@pytest.mark.parametrize(
    ("evidence", "reason"),
    [
        ({"lost": ("crack",)}, "the class crack, which is lost"),
        ({"obstacle": "It takes three channels."}, "cannot be compared with the current one. It takes"),
        ({"established": compared(0.74, 0.996)}, "established holdout, as it was labelled for version 1"),
        ({"then_and_now": (0.99, 0.6)}, "The new labels cannot be checked"),
    ],
)
def test_a_better_score_today_is_not_enough(evidence, reason):
    promoted, why = outcome(Evidence(1, compared(0.9, 0.6), 50, **evidence), tolerance=0.1)
    assert not promoted
    assert reason in why


@pytest.mark.parametrize(
    ("comparison", "promoted"),
    [
        (compared([1, 1, 0.4], [0.7, 0.7, 1]), False),
        (compared([1, 0.1], [1, 0.9], positive="c0"), False),
        (compared([1, 1, 0], [0.5, 0.5, 1], size=1), False),
        (compared([1, 1, 0.5], [0.7, 0.7, 1], size=2), True),
        (compared([1, 1, 0.8], [0.9, 0.9, 1]), True),
        (compared([1, 0.01], [0.9, 0.05]), True),
    ],
)
def test_a_class_may_not_collapse_while_the_mean_holds(comparison, promoted):
    assert comparison.loss <= 0
    assert outcome(Evidence(1, comparison, 50))[0] == promoted


def test_small_losses_do_not_add_up():
    scores, baselines = {1: 0.995}, (1,)
    for version, score in enumerate([0.99, 0.984, 0.977, 0.97, 0.963], 2):
        evidence = [Evidence(old, compared(score, scores[old]), 50) for old in baselines]
        if outcome(*evidence)[0]:
            scores[version] = score
            baselines = (version, *next_baselines(evidence, {}))
    assert min(scores.values()) == 0.977
    assert "the earlier version 1 0.995" in outcome(*evidence)[1]


def test_a_beaten_version_stays_a_baseline_only_for_its_record():
    evidence = [Evidence(version, compared(0.95, 0.9), 50) for version in (1, 2, 3)]
    assert next_baselines(evidence, {1: (1.0, 3), 2: (0.97, 80), 3: (0.8, 200)}) == (2,)
