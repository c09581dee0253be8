"""Train a pixel segmenter, score it on held-out images, and report."""

from typing import Any, cast

import numpy as np
from sklearn.base import clone

from msmodels.errors import InputError
from msmodels.flows.runtime.pipeline import pipeline
from msmodels.flows.segmenter_settings import SegmenterSettings
from msmodels.reading.masks.coding import MaskCoding
from msmodels.stacking.config import STAGES
from msmodels.stacking.objects import training as object_training
from msmodels.stacking.objects.segmenter import InstanceSegmenter
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.stacking.training import pipeline as training
from msmodels.stacking.training.steps import present_classes
from msmodels.tasks.hold_out import (
    Split,
    has_few_groups,
    hold_out,
    hold_out_blocks,
    hold_out_each,
    keep_apart,
)
from msmodels.tasks.ingest import ingest_masked
from msmodels.tasks.outputs.run_folder import RunSummary
from msmodels.tasks.reports.segmenter.objects import ObjectEvaluation, report_objects
from msmodels.tasks.reports.segmenter.training import SegmenterEvaluation, report
from msmodels.tasks.runtime.store import Ref
from msmodels.tasks.runtime.task_log import expect
from msmodels.tasks.segmenter.instances import INSTANCE_TASKS, object_shift_test, score_objects
from msmodels.tasks.segmenter.segment import Scores, segment
from msmodels.tasks.segmenter.shift_test import SIZES, shift_test, shift_test_images
from msmodels.tasks.segmenter.training import AS_TASKS
from msmodels.tasks.stored_images import StoredImages


@pipeline("train-segmenter")
def train_segmenter(settings: SegmenterSettings) -> RunSummary:
    """Train a pixel segmenter, score it on held-out images, and report."""
    return train(settings, segmenter_from(settings))


def train(settings: SegmenterSettings, segmenter: MSSLSegmenter) -> RunSummary:
    """The flow's body, for any unfitted segmenter, such as one with pixel features of your own."""
    if (numbered := isinstance(segmenter, InstanceSegmenter)) != settings.reading.instances:
        raise InputError(
            "An InstanceSegmenter needs the setting `instances`, which no other segmenter takes."
        )
    expect(["ingest"] * (2 if settings.test else 1) + fit_tasks(segmenter) * 2 + ["report"])
    inputs = [ingest_masked(settings.images, settings.masks, settings.reading)]
    images, coding = inputs[0].images, inputs[0].coding
    segmenter = with_positive(segmenter, settings, coding)
    if settings.test:
        inputs.append(
            ingest_masked(*settings.test, settings.reading, "test", coding, images.with_labels().input_spec())
        )
        splits = [keep_apart(images, inputs[1].images)]
    else:
        splits = _set_aside(images.with_labels(), settings.holdout, settings.seed, segmenter.positive)
    expect(_remaining_tasks(segmenter, splits, refit=not settings.test))
    evaluate, publish = cast(Any, (try_on_objects, report_objects) if numbered else (try_on, report))
    evaluations = [
        evaluate(fit(split.train, segmenter, coding), split.test, at_other_sizes=split is splits[0])
        for split in splits
        if split.test
    ]
    final = evaluations[0].model if settings.test else fit(images, segmenter, coding)
    return cast(RunSummary, publish(final, splits, evaluations, inputs, settings.output, settings.as_json()))


def fit(images: StoredImages, segmenter: MSSLSegmenter, coding: MaskCoding | None = None) -> Ref:
    """The segmenter's ``fit``, with a task for each step. With ``coding`` it writes masks as it read them."""
    if isinstance(segmenter, InstanceSegmenter):
        return cast(Ref, object_training.train(segmenter, images, INSTANCE_TASKS, coding))
    return cast(Ref, training.train(segmenter, images, AS_TASKS, coding))


def try_on(model: Ref, images: StoredImages, *, at_other_sizes: bool = True) -> SegmenterEvaluation:
    """Score the first classifier, and the cascade without and with its shift, then again at other sizes."""
    first = score(model, images, shift=0, n_stages=1)
    unshifted, shifted = score(model, images, shift=0), score(model, images)
    sizes = at_sizes(shift_test, model, images) if at_other_sizes else ()
    return SegmenterEvaluation(model, first, unshifted, shifted, sizes)


def try_on_objects(model: Ref, images: StoredImages, *, at_other_sizes: bool = True) -> ObjectEvaluation:
    """Score an instance segmenter by its objects, then again at other sizes."""
    sizes = at_sizes(object_shift_test, model, images) if at_other_sizes else ()
    return ObjectEvaluation(model, score_objects(model, images), sizes)


def at_sizes(test: Any, model: Ref, images: StoredImages) -> tuple[np.ndarray, ...]:
    """The result of a shift test at each of the `SIZES`, if the images are flat."""
    if not _has_shift_test(model.value(), images):
        return ()
    return tuple(test.map(SIZES, shift_test_images(images), model))


def score(model: Ref, images: StoredImages, shift: Any = None, n_stages: int | None = None) -> Scores:
    """Any stored segmenter's results on images with masks. Without a ``shift`` it uses its own.

    Its ``classes_`` are taken as the masks' class numbers, as they are in any model that `fit` makes.
    """
    return Scores(tuple(segment.map(training.pixel_batches(images, AS_TASKS), model, shift, n_stages)))


def segmenter_from(settings: SegmenterSettings) -> MSSLSegmenter:
    """All but the positive class, whose number `with_positive` finds once the masks are read."""
    kind = InstanceSegmenter if settings.reading.instances else MSSLSegmenter
    make: Any = kind.paper if settings.model.method == "paper" else kind
    return make(**settings.model.parameters() | {"positive": None}, random_state=settings.seed)


def with_positive(
    segmenter: MSSLSegmenter, settings: SegmenterSettings, coding: MaskCoding | None
) -> MSSLSegmenter:
    if coding is None or settings.model.positive is None:
        return segmenter
    return clone(segmenter).set_params(positive=coding.index(settings.model.positive))


def fit_tasks(segmenter: MSSLSegmenter) -> list[str]:
    """What `fit` usually calls. It serves only to show progress."""
    stages = segmenter.n_stages if isinstance(segmenter.n_stages, int) else STAGES
    tasks = ["normalize", "samples", "orientation", "pixel features", "model"]
    tasks += ["context", "classifiers", "out-of-fold scores"] * stages
    if segmenter.method != "paper" and segmenter.network_steps != 0:
        tasks += ["network start", "network", "network vote"]
    if segmenter.backbone:
        tasks += ["backbone", "probe"]
    if "network" in tasks and (segmenter.network or segmenter.backbone):  # It trains in two halves.
        tasks += ["network scores", "network"]
    return tasks + ["cores", "context", "separation"] * isinstance(segmenter, InstanceSegmenter)


def _remaining_tasks(segmenter: MSSLSegmenter, splits: list[Split], *, refit: bool) -> list[str]:
    tests = [split.test for split in splits if split.test]
    scoring = ["segment"] * (1 if isinstance(segmenter, InstanceSegmenter) else 3)
    sizes = ["shift test" for images in tests[:1] if _has_shift_test(segmenter, images)]
    return fit_tasks(segmenter) * (len(tests) + refit) + scoring * len(tests) + [*sizes, "report"]


def _has_shift_test(segmenter: MSSLSegmenter, images: StoredImages) -> bool:
    """A pretrained network would have to run again at every size."""
    return bool(images.table["depth"].isna().all()) and not (segmenter.backbone or segmenter.network)


def _set_aside(images: StoredImages, share: float, seed: int, positive: int | None) -> list[Split]:
    """Hold out whole images, each in turn if they are few, or blocks if training would lose a class."""
    if not share:
        return [Split(images, None)]
    few, needed = has_few_groups(images), min(2, len(present_classes(images)))

    def is_usable(split: Split) -> bool:
        left = present_classes(split.train).tolist()
        return split.test is not None and len(left) >= needed and positive in (None, *left)

    splits = list(filter(is_usable, hold_out_each(images) if few else [hold_out(images, share, seed)]))
    # If only one of a few images can be spared, it lacks a class, and so is a poor test.
    return splits if len(splits) >= (2 if few else 1) else [hold_out_blocks(images, share, seed)]
