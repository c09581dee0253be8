"""Train a pixel segmenter, score it on held-out images, and report."""

from typing import Any

from sklearn.base import clone

from msmodels.flows.runtime.pipeline import pipeline
from msmodels.flows.segmenter_settings import SegmenterSettings
from msmodels.reading.masks.coding import MaskCoding
from msmodels.stacking.config import SegmenterConfig
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.tasks.hold_out import (
    Split,
    has_few_groups,
    hold_out,
    hold_out_blocks,
    hold_out_each,
    keep_apart,
)
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.ingest import ingest_masked
from msmodels.tasks.normalize import normalize
from msmodels.tasks.outputs.run_folder import RunSummary
from msmodels.tasks.reports.segmenter import Trial, report
from msmodels.tasks.runtime.store import Ref
from msmodels.tasks.segmenter.add_context import add_context, without_context
from msmodels.tasks.segmenter.backbone import guide
from msmodels.tasks.segmenter.describe_pixels import describe_pixels, pixel_batches
from msmodels.tasks.segmenter.fit import TrainingState, assemble, fit_classifiers, fold_batches, judge
from msmodels.tasks.segmenter.sample_pixels import present_classes, sample_pixels
from msmodels.tasks.segmenter.segment import Scores, segment
from msmodels.tasks.segmenter.shift_test import SIZES, shift_test, shift_test_images


@pipeline("train-segmenter")
def train_segmenter(settings: SegmenterSettings) -> RunSummary:
    """Train a pixel segmenter, score it on held-out images, and report."""
    return train(settings, segmenter_from(settings))


def train(settings: SegmenterSettings, segmenter: MSSLSegmenter) -> RunSummary:
    """The flow's body, for any unfitted segmenter, such as one with pixel features of your own."""
    inputs = [ingest_masked(settings.images, settings.masks, settings.reading)]
    images, coding = inputs[0].images, inputs[0].coding
    segmenter = with_positive(segmenter, settings, coding)
    if settings.test:
        inputs.append(ingest_masked(*settings.test, settings.reading, "test", coding, _labelled(images).spec))
        splits = [keep_apart(images, inputs[1].images)]
    else:
        splits = _set_aside(_labelled(images), settings.holdout, settings.seed, segmenter.positive)
    trials = [
        try_on(fit(split.train, segmenter, coding), split.test, at_other_sizes=split is splits[0])
        for split in splits
        if split.test
    ]
    final = trials[0].model if settings.test else fit(images, segmenter, coding)
    return report(final, splits, trials, inputs, settings.output, settings.as_json())


def fit(images: ImageSet, segmenter: MSSLSegmenter, coding: MaskCoding | None = None) -> Ref:
    """`MSSLSegmenter.fit`, stage by stage. With ``coding`` the model writes masks as it read them."""
    recipe = SegmenterConfig.of(segmenter.get_params(deep=False))
    images = normalize(_labelled(images))
    sampled = sample_pixels(images, recipe, segmenter.positive_number(present_classes(images)))
    probe, batches = guide(describe_pixels(images, sampled), images, sampled)
    parts = without_context(batches)
    grown = TrainingState.start(sampled)
    while grown.growing:
        parts = add_context.map(parts, sampled, grown.tracks)
        fits = fit_classifiers.map(fold_batches(sampled, grown.depth + 1), parts, sampled, grown.depth + 1)
        grown = judge(fits, parts, sampled, grown)
    assert images.normalization is not None
    return assemble(grown, sampled, images.normalization, segmenter, coding, probe)


def try_on(model: Ref, images: ImageSet, *, at_other_sizes: bool = True) -> Trial:
    """Score the first classifier, and the cascade without and with its shift, then again at other sizes."""
    first, unshifted, shifted = score(model, images, 0, 1), score(model, images, 0), score(model, images)
    flat = images.table["depth"].isna().all()
    quick = model.value().model_.probe is None  # A backbone would have to run again at every size.
    sizes = (
        shift_test.map(SIZES, shift_test_images(images), model) if at_other_sizes and flat and quick else []
    )
    return Trial(model, first, unshifted, shifted, tuple(sizes))


def score(model: Ref, images: ImageSet, shift: Any = None, n_stages: int | None = None) -> Scores:
    """Any stored segmenter's results on images with masks. Without a ``shift`` it uses its own.

    Its ``classes_`` are taken as the masks' class numbers, as they are in any model that `fit` makes.
    """
    return Scores(tuple(segment.map(pixel_batches(images), model, shift, n_stages)))


def segmenter_from(settings: SegmenterSettings) -> MSSLSegmenter:
    """All but the positive class, whose number `with_positive` finds once the masks are read."""
    make: Any = MSSLSegmenter.paper if settings.model.method == "paper" else MSSLSegmenter
    return make(**settings.model.parameters() | {"positive": None}, random_state=settings.seed)


def with_positive(
    segmenter: MSSLSegmenter, settings: SegmenterSettings, coding: MaskCoding | None
) -> MSSLSegmenter:
    if coding is None or settings.model.positive is None:
        return segmenter
    return clone(segmenter).set_params(positive=coding.index(settings.model.positive))


def _set_aside(images: ImageSet, share: float, seed: int, positive: int | None) -> list[Split]:
    """Whole images if the rest still have the classes to tell apart, each in turn if few, and else blocks."""
    if not share:
        return [Split(images, None)]
    few, needed = has_few_groups(images), min(2, len(present_classes(images)))

    def is_usable(split: Split) -> bool:
        left = present_classes(split.train).tolist()
        return split.test is not None and len(left) >= needed and positive in (None, *left)

    splits = list(filter(is_usable, hold_out_each(images) if few else [hold_out(images, share, seed)]))
    # If only one of a few images can be spared, it is the one that shows least.
    return splits if len(splits) >= (2 if few else 1) else [hold_out_blocks(images, share, seed)]


def _labelled(images: ImageSet) -> ImageSet:
    labelled = images.table["labelled_pixels"].to_numpy() > 0
    return images if labelled.all() else images.take(labelled)
