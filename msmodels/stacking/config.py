"""A segmenter's parameters, checked and resolved into what training uses."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from msmodels.errors import InputError
from msmodels.evaluation.splits import seed_of
from msmodels.model_file.records import record
from msmodels.pretrained.backbone import Backbone
from msmodels.pretrained.encoder import check_encoder
from msmodels.settings import Orientation, parameter_problems
from msmodels.stacking.context.maps import Context
from msmodels.stacking.features import Channels, PixelFeatures
from msmodels.stacking.filter_bank import FilterBank
from msmodels.stacking.learners import BoostedTrees, Learner, Stumps
from msmodels.stacking.parameters import SegmenterParameters

STAGES = 2


@record("segmenter.recipe")
@dataclass(frozen=True)
class SegmenterConfig:
    """With ``tuned``, out-of-fold scores choose the thresholds, and whether position is a feature."""

    features: tuple[PixelFeatures, ...]
    learner: Learner
    context: Context
    n_stages: int
    tuned: bool
    samples_per_image: int | None
    seed: int
    backbone: Backbone | None
    orientation: Orientation
    network_steps: int | None
    large_network: bool
    encoder: str | None

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> "SegmenterConfig":
        """From the parameters of `MSSLSegmenter`, or an `InputError` for each one that is wrong."""
        problems = list(parameter_problems(SegmenterParameters, parameters))
        if problems := problems or list(_other_problems(parameters)):
            raise InputError(*problems)
        if parameters["network"]:
            check_encoder(parameters["encoder"])
        extended, stages = parameters["method"] != "paper", parameters["n_stages"]
        steps = parameters["network_steps"]
        learner = BoostedTrees if extended else Stumps
        context = Context(
            tuple(map(float, parameters["scales"])),
            int(parameters["lattice_radius"]),
            stride=2.0 if extended else 3.0,
            padding=parameters["padding"],
            hard_labels=bool(parameters["hard_labels"]),
            extended=extended,
        )
        return cls(
            features=tuple(parameters["features"] or [FilterBank() if extended else Channels()]),
            learner=learner(int(parameters["n_estimators"] or learner.n_rounds)),
            context=context,
            n_stages=STAGES if stages == "auto" else int(stages),
            tuned=extended,
            samples_per_image=parameters["samples_per_image"],
            seed=seed_of(parameters["random_state"]),
            backbone=None if parameters["backbone"] is None else Backbone.open(parameters["backbone"]),
            orientation=parameters["orientation"] if extended else "upright",
            network_steps=(steps if steps is None else int(steps)) if extended else 0,
            large_network=bool(parameters["network"]),
            encoder=None if parameters["encoder"] is None else os.fspath(parameters["encoder"]),
        )


def _other_problems(given: Mapping[str, Any]) -> Iterator[str]:
    """What the declared types cannot say."""
    features, scales, longer = given["features"], given["scales"], given["shift_scales"]
    if features is not None and not (
        isinstance(features, list | tuple) and all(isinstance(each, PixelFeatures) for each in features)
    ):
        yield f"features must be a list of PixelFeatures, but is {features!r}."
    if given["method"] == "paper" and (
        given["orientation"] == "any" or given["network"] or given["network_steps"]
    ):
        yield "The paper's method is upright and has no network, so omit the settings of those."
    if given["network"] and given["network_steps"] == 0:
        yield "network asks for a network, and network_steps=0 for none. Omit one of them."
    if given["encoder"] is not None and not given["network"]:
        yield f"encoder is {given['encoder']!r}, but only the larger network has one. Add network."
    if longer is not None and (
        given["method"] != "paper" or [s for s in longer if scales[0] <= s <= scales[-1]] != list(scales)
    ):
        yield f"shift_scales must hold `scales` in a row, for the paper's method only, but is {longer!r}."
