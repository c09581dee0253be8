import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from msmodels.evaluation.splits import fold_ids, holdout
from msmodels.imaging.groups import linked_groups

items = st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 9)), min_size=1, max_size=60)


def test_an_identical_image_links_two_patients():
    groups = linked_groups(["x", "y", "y", "z", "w", "v"], ["ann", "ann", "bo", "bo", None, None])
    assert groups.tolist() == [0, 0, 0, 0, 1, 2]


@given(items)
def test_folds_keep_groups_whole_and_none_is_empty(items):
    labels, groups = map(np.array, zip(*items, strict=True))
    folds = fold_ids(4, len(items), labels, groups)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert set(folds) == set(range(min(4, len(set(groups)))))


def test_folds_share_each_class_evenly():
    labels = np.repeat([0, 1, 2], [50, 10, 5])
    folds = fold_ids(5, len(labels), labels)
    assert all(np.bincount(labels[folds == fold]).tolist() == [10, 2, 1] for fold in range(5))


@given(items)
def test_a_holdout_keeps_groups_whole_and_every_class_in_training(items):
    labels, groups = map(np.array, zip(*items, strict=True))
    held = holdout(len(items), 0.25, labels, groups)
    assert not set(groups[held]) & set(groups[~held])
    assert set(labels[~held]) == set(labels)


def test_a_holdout_takes_its_share_of_each_class_that_can_spare_it():
    labels = np.repeat([0, 1, 2], [40, 2, 1])
    assert np.bincount(labels[holdout(len(labels), 0.25, labels)], minlength=3).tolist() == [10, 1, 0]
