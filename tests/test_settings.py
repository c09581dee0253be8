"""One declaration gives an estimator its constructor, its help, its validation and its flags."""

import dataclasses
import inspect
import subprocess
import sys
from typing import Annotated, Literal, get_args

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone

from msmodels.descriptors.catalogue import CATALOGUE
from msmodels.dissimilarity import weighing
from msmodels.dissimilarity.parameters import DescriptorName, LearnerName, Rule
from msmodels.settings import (
    NO_FLAG,
    Count,
    Flag,
    document_parameters,
    estimator_parameters,
    flags_of,
    parameter_problems,
)
from msmodels.stacking.parameters import Scales


@estimator_parameters()
class Parameters:
    side: Literal["left", "right"] = "left"
    """Which side."""

    n_rounds: Annotated[Count | Literal["auto"], Flag("rounds", Count, default=None)] = "auto"
    """How many rounds."""

    scales: Annotated[Scales, NO_FLAG] = (1, 2)
    """The scales."""


@document_parameters
class Estimator(Parameters, BaseEstimator):
    """An estimator.

    Attributes
    ----------
    classes_
    """


def problems(**parameters):
    return list(parameter_problems(Parameters, Estimator(**parameters).get_params()))


def test_the_constructor_stores_its_arguments_in_the_declared_order():
    assert list(inspect.signature(Estimator).parameters) == ["side", "n_rounds", "scales"]
    assert clone(Estimator("up", 3)).get_params() == {"side": "up", "n_rounds": 3, "scales": (1, 2)}
    assert not dataclasses.is_dataclass(Estimator)


def test_the_docstring_lists_the_parameters_before_the_attributes():
    assert "\n\nParameters\n----------\nside : 'left' or 'right', default='left'\n" in Estimator.__doc__
    assert "scales : Scales, default=(1, 2)\n    The scales.\n\nAttributes\n" in Estimator.__doc__


def test_every_wrong_parameter_is_named_with_its_value():
    assert problems(side="up", n_rounds="3", scales=2) == [
        "side must be 'left' or 'right', but is 'up'.",
        "n_rounds must be a whole number or 'auto', but is '3'.",
        "scales must be a list, but is 2.",
    ]
    assert problems(n_rounds=0, scales=(0, 300)) == [
        "n_rounds must be at least 1 or 'auto', but is 0.",
        "scales must be greater than 0 and at most 256, but is (0, 300).",
    ]


@pytest.mark.parametrize("scales", [np.array([1.0, 2.0]), range(1, 3), [np.float32(1), np.int64(2)]])
def test_the_values_of_a_grid_search_are_valid(scales):
    assert not problems(side=np.str_("left"), n_rounds=np.int64(3), scales=scales)


def test_flags_have_their_own_names_and_an_empty_one_is_not_passed_on():
    flags = flags_of(Parameters)
    assert list(flags.model_fields) == ["side", "rounds"]
    assert flags().parameters() == {"side": "left"}
    assert flags(side="right", rounds="3").parameters() == {"side": "right", "n_rounds": 3}


def test_the_flags_offer_every_descriptor_learner_and_rule():
    assert get_args(DescriptorName) == tuple(CATALOGUE)
    assert get_args(LearnerName) == tuple(weighing.LEARNERS)
    assert get_args(Rule) == weighing.CHOICES


def test_the_declarations_import_nothing_heavy():
    code = (
        "import sys, msmodels.dissimilarity.parameters, msmodels.stacking.parameters;"
        "assert not {'numpy', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
