import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import AdaBoostClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from msmodels import InputError, StumpBoostClassifier, load
from msmodels.boosting.binning import bin_edges, bin_table

TABLE, LABELS = load_breast_cancer(return_X_y=True)


@parametrize_with_checks([StumpBoostClassifier(n_estimators=20)])
def test_follows_scikit_learns_conventions(estimator, check):
    check(estimator)


def test_is_as_accurate_as_scikit_learns_adaboost():
    ours, theirs = (
        kind(n_estimators=50).fit(TABLE[::2], LABELS[::2]).score(TABLE[1::2], LABELS[1::2])
        for kind in (StumpBoostClassifier, AdaBoostClassifier)
    )
    assert ours >= theirs - 0.015


def test_a_bin_counts_the_edges_below_a_value():
    table = np.column_stack([TABLE[:, :3], np.ones(len(TABLE)), np.arange(len(TABLE)) % 3]).astype(np.float32)
    edges = bin_edges(table, np.ones(len(table)))
    np.testing.assert_array_equal(bin_table(table, edges), (table[..., None] > edges).sum(axis=-1))
    assert edges[4, :3].tolist() == [0.5, 1.5, np.inf]


def test_reloaded_equals_fitted_on_any_number_of_threads(tmp_path):
    names = np.array(["a", "b", "c"])[LABELS + (TABLE[:, 0] > 15)]
    StumpBoostClassifier(10, n_jobs=1).fit(TABLE, names).save(tmp_path / "model.msm")
    threaded = StumpBoostClassifier(10, n_jobs=3).fit(TABLE, names)
    np.testing.assert_array_equal(
        load(tmp_path / "model.msm").predict_proba(TABLE), threaded.predict_proba(TABLE)
    )


def test_no_rounds_are_refused():
    with pytest.raises(InputError, match="n_estimators"):
        StumpBoostClassifier(0).fit(TABLE, LABELS)
