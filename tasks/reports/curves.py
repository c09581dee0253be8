"""The report on learning curves, after Figures 1 and 2 of Li, Duin and Loog."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
import pandas as pd

from msmodels.dissimilarity.rules import RULES, rule_weights
from msmodels.reproduction.curves import ALL_DATA, ONE_SIZE, Point, best_scale
from msmodels.tasks.classifier.stored import StoredStack
from msmodels.tasks.ingest import Ingested
from msmodels.tasks.outputs.output_folder import OutputFolder
from msmodels.tasks.outputs.run_folder import Findings, RunSummary, metrics_table, write_run
from msmodels.tasks.reports.page import COLOURS, Page, Plot, Section, Table
from msmodels.tasks.reports.terms import METHODS, RULES_EXPLAINED
from msmodels.tasks.reproduction.study import StoredStudy
from msmodels.tasks.runtime.store import Ref
from msmodels.tasks.runtime.task import task

MEANINGS = {
    name: METHODS[name] for name in (*RULES, "best-scale", "mean-scale", "selected-scale", "concatenated")
} | {"best-scale": "the one scale with the best test curve"}
_STYLES: dict[str, dict[str, Any]] = {rule: {"color": COLOURS[i]} for i, rule in enumerate(RULES)} | {
    "best-scale": {"color": "black", "linestyle": "--"},
    "mean-scale": {"color": "grey", "linestyle": ":"},
    "selected-scale": {"color": "black", "linestyle": "-."},
    "concatenated": {"color": "saddlebrown"},
}


@dataclass(frozen=True)
class Heading:
    """What a report says before its figures. ``published`` is what the paper says of each method."""

    title: str
    summary: str
    published: dict[str, str] = field(default_factory=dict)


@task("report", cached=False)
def report_curves(
    heading: Heading,
    study: StoredStudy,
    survey: Ref,
    curves: list[list[Point]],
    inputs: Sequence[Ingested],
    out: OutputFolder,
    settings: dict[str, Any],
) -> RunSummary:
    """Write the run folder. ``curves`` holds a list of points for each repeat."""
    objects = study.objects.table()
    within_image = bool(objects["within_image"].any())
    best = best_scale([point for points in curves for point in points])
    metrics = metrics_table(
        {"method": method, "metric": "accuracy", "value": value, "n_train": point.n_train, "repeat": repeat}
        | {"within_image": within_image}
        for repeat, points in enumerate(curves)
        for point in points
        for method, value in _accuracies(point, study.scales, best).items()
    )
    scales = survey.table().assign(
        accuracy=np.mean([points[-1].scales for points in curves], axis=0),
        alpha=np.mean([points[-1].alpha for points in curves], axis=0),
    )
    weights = scales.assign(
        **{rule: rule_weights(rule, study.scales, scales["alpha"].to_numpy()) for rule in RULES}
    )
    final = metrics[metrics["n_train"] == metrics["n_train"].max()].pivot(
        index="repeat", columns="method", values="value"
    )

    winner = final[list(RULES)].mean().idxmax()
    headline = {
        f"best rule ({winner})": final[winner].mean(),
        f"best single scale ({study.scales[best]:.3g})": final["best-scale"].mean(),
        "mean over scales": final["mean-scale"].mean(),
    }
    tested = "the given test set" if objects["given_test"].any() else "the rest"
    summary = (
        f"{heading.summary} {len(objects):,} objects in {objects['label'].nunique()} classes. "
        f"Accuracy is the mean of {len(curves)} draws of {study.sizes[-1]} a class, tested on {tested}."
        + " Tiles of one image are on both sides, so these are within-image scores."
        * within_image
    )
    sections = [
        Section(
            "Learning curves",
            [RULES_EXPLAINED, *_curve_plots(metrics, study.sizes), _methods_table(final, heading, study)],
        ),
        Section("Weights", [*_weight_plots(weights), _variants_table(final)]),
        Section("Each scale", [_scales_table(scales)]),
    ]
    tables = {
        "weights": weights,
        "matrices": cast(StoredStack, study.matrices.stack).file,
        "objects": study.objects,
    }
    findings = Findings(Page(heading.title, summary, headline, sections), metrics, tables)
    return write_run(findings, out, settings, inputs)


def _accuracies(point: Point, scales: Sequence[float], best: int) -> dict[str, float]:
    singles = {f"scale-{scale:g}": value for scale, value in zip(scales, point.scales.tolist(), strict=True)}
    return point.methods | {"best-scale": float(point.scales[best])} | singles


def _curve_plots(metrics: pd.DataFrame, sizes: list[int]) -> Iterator[Plot]:
    errors = (
        (1 - metrics.set_index(["method", "n_train"])["value"]).groupby(level=[0, 1]).agg(["mean", "std"])
    )
    panels = {
        "the six rules (the paper's Figure 2)": [*RULES, "best-scale", "mean-scale"],
        "rule e and the baselines that it argues against": [
            "e",
            "best-scale",
            "selected-scale",
            "concatenated",
        ],
    }
    for subject, methods in panels.items():
        plot = Plot(f"The test error of {subject}, with bands of one standard deviation over the repeats.")
        with plot.drawing(height=4) as figure:
            axes = figure.subplots()
            for method in methods:
                mean, spread = errors.loc[method].fillna(0).to_numpy().T
                axes.plot(sizes, mean, marker=".", label=method, **_STYLES[method])
                axes.fill_between(
                    sizes, mean - spread, mean + spread, color=_STYLES[method]["color"], alpha=0.1, lw=0
                )
            axes.set(xscale="log", xlabel="training objects a class", ylabel="error")
            axes.set_xticks(sizes, list(map(str, sizes)))
            axes.minorticks_off()
            axes.legend(ncols=2)
        yield plot


def _methods_table(final: pd.DataFrame, heading: Heading, study: StoredStudy) -> Table:
    joined = "features" if study.features else "dissimilarities"
    meanings = MEANINGS | {"concatenated": f"all scales' {joined}, side by side"}
    shown = final[list(meanings)]
    leads = shown.sub(final["best-scale"], axis=0)
    table = pd.DataFrame(
        {"method": list(meanings), "uses": meanings.values(), "accuracy": shown.mean(), "±": shown.std()}
        | {"lead on best scale": leads.mean(), "its standard error": leads.sem()}
    )
    singles = final.filter(regex="^scale-").mean()
    caption = (
        f"With {study.sizes[-1]} training objects a class. At this size alone, the best scale is "
        f"{float(singles.idxmax().removeprefix('scale-')):.3g}, with {singles.max():.3f}."
    )
    if len(final) > 1 and not table["±"].round(9).any():
        caption += " Every draw of this size takes all the training objects, so there is no spread."
    if heading.published:
        table["in the paper"] = table["method"].map(heading.published)
        caption += (
            " The paper draws curves and gives no numbers, so its column holds the rankings in its text."
        )
    return Table(table, caption)


def _weight_plots(weights: pd.DataFrame) -> Iterator[Plot]:
    shares = weights[list(RULES[:-1])]
    names = {"accuracy": "test accuracy", "alpha": "α", "alpha_all_data": "α, all data"}
    panels = {
        "Each rule's weights, as shares of their sum (the paper's Figure 1).": shares / shares.sum(),
        "Each scale's test accuracy, and its α from the largest training sets and from all the data.": (
            weights[list(names)].rename(columns=names)
        ),
    }
    places = np.arange(len(weights))
    ticks = places[:: -(-len(places) // 7)]
    for caption, curves in panels.items():
        plot = Plot(caption)
        with plot.drawing() as figure:
            axes = figure.subplots()
            axes.plot(places, curves, marker=".", label=curves.columns.tolist())
            axes.set(xlabel="scale", ylim=(0, None))
            axes.set_xticks(ticks, [f"{scale:.3g}" for scale in weights["scale"][ticks]])
            axes.legend()
        yield plot


def _variants_table(final: pd.DataFrame) -> Table:
    variants = {"as in Eq. 3": "", "α from all data": ALL_DATA, "brought to one size": ONE_SIZE}
    means = final.mean()
    table = pd.DataFrame({"rule": RULES})
    for name, ending in variants.items():
        table[name] = (table["rule"] + ending).map(means)
    caption = "Accuracy. α from all the data is the paper's way, and has seen the test labels."
    if table["brought to one size"].notna().any():
        caption += (
            " A larger matrix regularises an SVM less, so the last column divides each combined matrix by "
            "its maximum, like a single scale's: it shows what combining itself is worth."
        )
    return Table(table.dropna(axis=1, how="all"), caption)


def _scales_table(scales: pd.DataFrame) -> Table:
    names = {
        "scale": "scale",
        "accuracy": "test accuracy",
        "alpha": "α",
        "alpha_all_data": "α, all data",
        "asymmetry": "asymmetry",
        "negative_eigenfraction": "negative eigenfraction",
    }
    return Table(
        scales[list(names)].rename(columns=names),
        "Asymmetry is ‖D − Dᵀ‖ / ‖D + Dᵀ‖. The negative eigenfraction says how far a matrix is from "
        "Euclidean: it is the negative eigenvalues' share of the spectrum in classical scaling, and 0 for "
        "distances between points.",
    )
