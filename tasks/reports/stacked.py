"""The report on a stacked-learning experiment, after the tables and figures of its paper."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from msmodels.evaluation.segmentation import overlap, six_metrics
from msmodels.reproduction.published import PUBLISHED_METRICS, SIX_METRICS, object_share
from msmodels.reproduction.segmentation_protocols import SEGMENTATION_PROTOCOLS
from msmodels.reproduction.stacked import LEAST_LIKELIHOOD, OBJECT, log_likelihoods, methods
from msmodels.stacking.overlays import visible
from msmodels.tasks.ingest import Ingested
from msmodels.tasks.outputs.output_folder import OutputFolder
from msmodels.tasks.outputs.run_folder import Findings, RunSummary, metrics_table, write_run
from msmodels.tasks.reports.page import Gallery, Page, Section, Table, Thumbnail
from msmodels.tasks.reproduction.stacked import Repeat
from msmodels.tasks.runtime.task import task

TITLES = {"adaboost": "AdaBoost", "crf": "CRF", "mssl": "MSSL", "mssl-shift": "MSSL, shifted"}

_IMAGES_SHOWN = 6


@task("report", cached=False)
def report_repeats(
    name: str,
    repeats: Sequence[Repeat],
    notes: Sequence[str],
    ingested: Ingested,
    out: OutputFolder,
    settings: dict[str, Any],
) -> RunSummary:
    """Write the run folder. It keeps the first repeat's model, and shows that repeat's images."""
    protocol, first = SEGMENTATION_PROTOCOLS[name], repeats[0]
    metrics = metrics_table(
        {"method": method, "metric": metric, "value": value, "n_train": repeat.n_train, "repeat": number}
        for number, repeat in enumerate(repeats)
        for method, confusion in repeat.confusions.items()
        for metric, value in six_metrics(confusion, OBJECT).items()
        if np.isfinite(value)
    )
    ious = metrics[metrics["metric"] == "overlap"].groupby("method", sort=False)["value"].mean()
    summary = (
        f"{protocol.summary} {first.n_train} training and {len(first.test)} test images. Scores pool the "
        "labelled test pixels" + (f", and are means of {len(repeats)} draws." if len(repeats) > 1 else ".")
    )
    outside = {"zero": "are zero", "edge": "repeat its edge"}[first.model.value().padding]
    notes = [f"Outside an image, likelihoods {outside}. --padding changes that.", *notes]
    if first.crf_weight is not None:
        notes = [
            *notes,
            f"The CRF's pairwise weight, chosen on the training images, is {first.crf_weight:g}.",
        ]
    sections = [
        Section(
            "The six metrics", [_metrics_table(metrics, name), _object_share_note(repeats, name), *notes]
        ),
        Section("Each method", [_methods_gallery(first, protocol.shifts)]),
        Section("Each shift", [_shifts_gallery(first, protocol.shifts)]),
    ]
    headline = {f"IoU, {TITLES[method]}": value for method, value in ious.items()}
    page = Page(f"Puertas, Escalera and Pujol: {name}", summary, headline, sections)
    return write_run(Findings(page, metrics, model=first.model), out, settings, [ingested])


def _metrics_table(metrics: pd.DataFrame, name: str) -> Table:
    rows = []
    for method, measured in metrics.groupby("method", sort=False):
        values = measured.groupby("metric")["value"]
        rows.append({"method": TITLES[method], "source": "ours", **values.mean()})
        if measured["repeat"].any():
            rows.append({"method": "", "source": "± over draws", **values.std()})
        if published := PUBLISHED_METRICS[name].get(method):
            rows.append({"method": "", "source": "the paper", **published})
    return Table(
        pd.DataFrame(rows, columns=["method", "source", *SIX_METRICS]),
        "The object is positive throughout. The paper's last four columns take the background as positive, "
        "so they are exchanged here: sensitivity with specificity, and precision with npv.",
    )


def _object_share_note(repeats: Sequence[Repeat], name: str) -> str:
    """IoU rises with the object's share of the pixels. The paper's share follows from its metrics."""
    confusion = np.sum([repeat.confusions["mssl-shift"] for repeat in repeats], axis=0)
    ours, theirs = (
        confusion[OBJECT].sum() / confusion.sum(),
        object_share(PUBLISHED_METRICS[name]["adaboost"]),
    )
    rates = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    adjusted = overlap(rates * [[1 - theirs], [theirs]], OBJECT)
    return (
        f"The object covers {ours:.1%} of our test pixels, and {theirs:.1%} of the paper's. At that share, "
        f"our sensitivity and specificity would give shifted MSSL an IoU of {adjusted:.3f}."
    )


def _shown(repeat: Repeat) -> list[int]:
    return list(range(min(_IMAGES_SHOWN, len(repeat.test))))


def _methods_gallery(repeat: Repeat, shifts: tuple[int, ...]) -> Gallery:
    segmenter, rows = repeat.model.value(), []
    for row in _shown(repeat):
        image, truth = repeat.test.images[row], repeat.test.masks[row]
        found = methods(segmenter, image, shifts, repeat.crf_weight)
        rows.append(
            [
                Thumbnail(visible(image, segmenter.model_.normalization), repeat.test.table["name"].iat[row]),
                Thumbnail(np.where(truth < 0, 0.5, truth), "truth"),
                *(Thumbnail(numbers.astype(float), TITLES[method]) for method, numbers in found.items()),
            ]
        )
    return Gallery(rows, "Test images taken at random. The object is white, and unlabelled pixels are grey.")


def _shifts_gallery(repeat: Repeat, shifts: tuple[int, ...]) -> Gallery:
    segmenter, rows = repeat.model.value(), []
    for row in _shown(repeat)[: _IMAGES_SHOWN // 2]:
        image = repeat.test.images[row]
        maps = {
            shift: 1 - log_likelihoods(segmenter, image, shift=shift) / np.log(LEAST_LIKELIHOOD)
            for shift in sorted({*shifts, 0})
        }
        picture = Thumbnail(
            visible(image, segmenter.model_.normalization), repeat.test.table["name"].iat[row]
        )
        rows += [
            [picture, *(Thumbnail(found[..., number], f"{kind}, shift {n}") for n, found in maps.items())]
            for kind, number in (("object", OBJECT), ("background", 1 - OBJECT))
        ]
    return Gallery(
        rows, f"Likelihoods at each shift, on a log scale from black at {LEAST_LIKELIHOOD} to white at 1."
    )
