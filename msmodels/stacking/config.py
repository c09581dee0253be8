"""Everything that decides how a segmenter is trained."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from msmodels.errors import InputError
from msmodels.evaluation.splits import seed_of
from msmodels.model_file.records import record
from msmodels.pretrained.backbone import Backbone
from msmodels.stacking.context.maps import MAX_LATTICE_RADIUS, MAX_SCALE, Context
from msmodels.stacking.features import Channels, PixelFeatures
from msmodels.stacking.filter_bank import FilterBank
from msmodels.stacking.learners import BoostedTrees, Learner, Stumps

MAX_STAGES = 4


@record("segmenter.recipe")
@dataclass(frozen=True)
class SegmenterConfig:
    """With ``choose_stages`` the count is at most ``n_stages``, and out-of-fold scores settle it.

    With ``tuned`` they also settle the thresholds, and whether a pixel's place in the frame is used.
    """

    features: tuple[PixelFeatures, ...]
    learner: Learner
    context: Context
    n_stages: int
    choose_stages: bool
    tuned: bool
    samples_per_image: int | None
    seed: int
    backbone: Backbone | None = None

    @property
    def scored(self) -> bool:
        return self.tuned or self.choose_stages

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> "SegmenterConfig":
        """From the parameters of `MSSLSegmenter`, or an `InputError` for each one that is wrong."""
        if problems := _problems(parameters):
            raise InputError(*problems)
        extended, stages = parameters["method"] != "paper", parameters["n_stages"]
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
            n_stages=MAX_STAGES if stages == "auto" else int(stages),
            choose_stages=stages == "auto",
            tuned=extended,
            samples_per_image=parameters["samples_per_image"],
            seed=seed_of(parameters["random_state"]),
            backbone=None if parameters["backbone"] is None else Backbone.open(parameters["backbone"]),
        )


def _problems(given: Mapping[str, Any]) -> list[str]:
    scales, ladder, features = given["scales"], given["shift_scales"], given["features"]
    rules = {
        "method": (given["method"] in ("extended", "paper"), '"extended" or "paper"'),
        "padding": (given["padding"] in ("edge", "zero"), '"edge" or "zero"'),
        "scales": (_are_scales(scales), f"rising numbers above 0 and up to {MAX_SCALE}"),
        "n_stages": (_is_count(given["n_stages"], "auto"), '"auto" or a whole number from 1 up'),
        "n_estimators": (_is_count(given["n_estimators"], None), "None or a whole number from 1 up"),
        "samples_per_image": (
            _is_count(given["samples_per_image"], None),
            "None or a whole number from 1 up",
        ),
        "lattice_radius": (
            given["lattice_radius"] in range(MAX_LATTICE_RADIUS + 1),
            f"a whole number from 0 to {MAX_LATTICE_RADIUS}",
        ),
        "features": (
            features is None
            or (isinstance(features, list | tuple) and all(isinstance(f, PixelFeatures) for f in features)),
            "a list of PixelFeatures",
        ),
        "shift_scales": (
            ladder is None or (given["method"] == "paper" and _holds(ladder, scales)),
            "rising scales that hold `scales` in a row, for the paper's method only",
        ),
    }
    return [f"{name} must be {rule}, not {given[name]!r}." for name, (met, rule) in rules.items() if not met]


def _is_count(value: Any, alternative: str | None) -> bool:
    return value == alternative or (isinstance(value, Integral) and int(value) >= 1)


def _are_scales(value: Any) -> bool:
    scales = np.asarray(value)
    if scales.dtype.kind not in "iuf" or scales.ndim != 1 or not len(scales):
        return False
    return all(a < b for a, b in pairwise([0, *scales])) and scales[-1] <= MAX_SCALE


def _holds(ladder: Any, scales: Any) -> bool:
    if not (_are_scales(ladder) and _are_scales(scales)):
        return False
    return [sigma for sigma in ladder if scales[0] <= sigma <= scales[-1]] == list(scales)
