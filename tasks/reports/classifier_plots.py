"""The pictures in a classifier's report."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from msmodels.tasks.reports.page import COLOURS, Plot

MOST_NAMED_CLASSES = 30

_LONGEST_NAME = 24


def weights_plot(weights: pd.DataFrame) -> Plot:
    """From one rule's rows of the weights table."""
    plot = Plot(
        "Above, each matrix's share of the combined dissimilarity. Below, its accuracy alone, "
        "cross-validated inside the training images. Within a descriptor, scales grow from left to right."
    )
    families = pd.factorize(weights["descriptor"])[0]
    # A descriptor with few scales still needs room for its name.
    room = np.maximum(np.bincount(families), 3.5) + 1
    starts = np.cumsum(room) - (room + np.bincount(families)) / 2
    places = starts[families] + weights.groupby("descriptor").cumcount().to_numpy()
    colours = [COLOURS[family % len(COLOURS)] for family in families]
    with plot.drawing(9, 4.2) as figure:
        above, below = figure.subplots(2, sharex=True)
        above.bar(places, weights["share"], color=colours)
        below.bar(places, weights["accuracy"], color=colours, alpha=0.55)
        above.set(ylabel="share")
        below.set(ylabel="accuracy alone", ylim=(0, 1))
        below.set_xticks(places, [f"{scale:.2g}" for scale in weights["scale"]], fontsize=6.5)
        names = below.secondary_xaxis(-0.16)
        words = weights["descriptor"].drop_duplicates().str.replace(r"(?<=[a-z])(?=[A-Z])", "\n", regex=True)
        names.set_xticks(pd.Series(places).groupby(families).mean(), words, fontsize=7.5)
        names.tick_params(length=0)
        names.spines["bottom"].set_visible(False)
    return plot


def confusion_plot(counts: pd.DataFrame) -> Plot:
    """Of many classes, it shows those most often involved in a mistake."""
    caption = "Images by true and predicted class. The shade is the share of the true class."
    shares = counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    if len(counts) > MOST_NAMED_CLASSES:
        mistakes = counts.sum() + counts.sum(axis=1) - 2 * np.diag(counts)
        shown = mistakes.nlargest(MOST_NAMED_CLASSES).index.sort_values()
        caption += f" These are the {len(shown)} most confused of {len(counts)} classes."
        counts, shares = counts.loc[shown, shown], shares.loc[shown, shown]
    plot, side, names = Plot(caption), min(7.0, 2.6 + 0.25 * len(counts)), list(map(_short, counts.index))
    with plot.drawing(side + 0.3, side) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set(xlabel="predicted", ylabel="true")
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
        for row, column in np.argwhere(counts.to_numpy()):
            ink = "white" if shares.iat[row, column] > 0.55 else "black"
            axes.text(column, row, counts.iat[row, column], ha="center", va="center", color=ink, fontsize=8)
    return plot


def curve_plot(curve: list[tuple[int, int, float]]) -> Plot:
    plot = Plot(
        "Held-out accuracy when the learner gets only some of the training images, with the weights found on "
        "all of them. If it still rises on the right, more images will help."
    )
    points = pd.DataFrame(curve, columns=["images", "repeat", "accuracy"])
    means = points.groupby("images")["accuracy"].mean()
    with plot.drawing(6, 2.8) as figure:
        axes = figure.subplots()
        axes.plot(means.index, means, marker="o")
        axes.scatter(points["images"], points["accuracy"], s=8, alpha=0.4)
        axes.set(xscale="log", xlabel="training images", ylabel="accuracy")
        axes.set_xticks(means.index, means.index)
        axes.minorticks_off()
    return plot


def miss_plot(curve: pd.DataFrame, positive: str, reached: tuple[float, float]) -> Plot:
    """``reached`` holds the model's own false-alarm rate and miss rate."""
    plot = Plot(
        f"Missed images of {positive} against false alarms, as the threshold moves. The dot is this model. "
        "Move along the curve with --miss-rate at predict or evaluate, which needs no training."
    )
    with plot.drawing(6, 3.2) as figure:
        axes = figure.subplots()
        axes.plot(curve["false_alarm_rate"], curve["miss_rate"], linewidth=2)
        axes.plot(*reached, "o", clip_on=False)
        # Beyond the first threshold that misses nothing, the curve is flat.
        widest = max(curve["false_alarm_rate"][curve["miss_rate"] == 0].min(), reached[0], 0.04)
        axes.set(xlim=(0, min(1, 1.25 * widest)), ylim=(0, max(0.05, 1.1 * curve["miss_rate"].max())))
        axes.set(xlabel="false alarms, of the other images", ylabel=f"missed, of {_short(positive)}")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    return plot


def map_plot(places: pd.DataFrame, mistaken: pd.Series) -> Plot:
    """``mistaken`` names the images to mark."""
    plot = Plot(
        "The dissimilarity space along its two principal axes, coloured by true class. Dots are training "
        "images, rings held-out images, and crosses mistakes. "
        "Classes that overlap here may part along other axes."
    )
    numbers, classes = pd.factorize(places["label"], sort=True)
    palette = (
        mpl.colors.to_rgba_array(COLOURS)
        if len(classes) <= 6
        else mpl.colormaps["tab20"](np.r_[0:20:2, 1:20:2])
    )
    colours, held = palette[numbers % len(palette)], (places["split"] == "test").to_numpy()
    wrong = held & places["image"].isin(mistaken)
    with plot.drawing(7.5, 4.6) as figure:
        axes = figure.subplots()
        axes.scatter("x", "y", data=places[~held], s=10, c=colours[~held], linewidths=0, alpha=0.7)
        axes.scatter(
            "x", "y", data=places[held], s=20, facecolors="none", edgecolors=colours[held], linewidths=0.7
        )
        axes.scatter("x", "y", data=places[wrong], s=16, c="black", marker="x", linewidths=0.7)
        axes.set(xticks=[], yticks=[])
        if len(classes) <= len(palette):
            keys = [axes.scatter([], [], color=colour) for colour in palette[: len(classes)]]
            figure.legend(keys, list(map(_short, classes)), loc="outside right upper")
    return plot


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
