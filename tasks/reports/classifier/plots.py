"""The pictures in a classifier's report."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from msmodels.tasks.reports.page import COLOURS, PHONE_INCHES, Plot

MOST_NAMED_CLASSES = 30

_LONGEST_NAME = 20
_FINEST_SCALE = 0.5


def weights_plot(weights: pd.DataFrame) -> Plot:
    """From one rule's rows of the weights table."""
    plot = Plot(
        "Each descriptor has a matrix for each scale. On the left are their shares of the combined "
        "dissimilarity, and on the right the accuracy of each alone, cross-validated in the training images."
    )
    rows, names = pd.factorize(weights["descriptor"])
    starts = weights.groupby("descriptor")["share"].cumsum() - weights["share"]
    scales = weights["scale"].clip(lower=_FINEST_SCALE)
    colours = mpl.cm.ScalarMappable(mpl.colors.LogNorm(_FINEST_SCALE, max(scales.max(), 2)), "viridis")
    with plot.drawing(height=1.5 + 0.36 * len(names)) as figure:
        left, right = figure.subplots(1, 2, sharey=True)
        left.barh(rows, weights["share"], left=starts, color=colours.to_rgba(scales.to_numpy()))
        right.scatter(weights["accuracy"], rows, s=18, c=colours.to_rgba(scales.to_numpy()), clip_on=False)
        words = names.str.replace(r"(?<=[a-z])(?=[A-Z])", " ", regex=True)
        left.set_yticks(range(len(names)), words.str.wrap(_LONGEST_NAME))
        left.set(xlabel="share", ylim=(len(names) - 0.5, -0.5))
        right.set(xlabel="accuracy alone", xlim=(0, 1))
        bar = figure.colorbar(colours, ax=[left, right], location="top", aspect=30, label="scale in pixels")
        ticks = _FINEST_SCALE * 4.0 ** np.arange(8)
        bar.set_ticks(ticks[ticks <= colours.norm.vmax].tolist())
        bar.ax.xaxis.set_major_formatter("{x:g}")
        bar.minorticks_off()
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
    plot, names = Plot(caption), list(map(_short, counts.index))
    side = max(1.7 + 0.26 * len(counts), min(2.9 + 0.25 * len(counts), PHONE_INCHES))
    with plot.drawing(side, side - 0.3) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set(xlabel="predicted", ylabel="true")
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
        for row, column in np.argwhere(counts.to_numpy()):
            ink = "white" if shares.iat[row, column] > 0.55 else "black"
            axes.text(column, row, counts.iat[row, column], ha="center", va="center", color=ink, fontsize=8)
    return plot


def curve_plot(curve: list[tuple[int, int, float]], with_threshold: float | None = None) -> Plot:
    """``with_threshold`` is the model's accuracy, if it has a threshold for a positive class."""
    plot = Plot(
        "Held-out accuracy when the learner gets only some of the training images, with the weights found on "
        "all of them. If it still rises on the right, more images will help."
        + " The curve takes the likeliest class. The headline accuracy includes the false alarms that keep "
        "misses rare." * (with_threshold is not None)
    )
    points = pd.DataFrame(curve, columns=["images", "repeat", "accuracy"])
    means = points.groupby("images")["accuracy"].mean()
    with plot.drawing() as figure:
        axes = figure.subplots()
        axes.plot(means.index, means, marker="o", label="without threshold")
        if with_threshold is not None:
            axes.axhline(with_threshold, color=COLOURS[1], linestyle="--", label="headline, with threshold")
            figure.legend(loc="outside upper center", ncols=2)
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
    with plot.drawing() as figure:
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
    named = len(classes) <= len(palette)
    with plot.drawing(height=3.8 + 0.11 * len(classes) * named) as figure:
        axes = figure.subplots()
        axes.scatter("x", "y", data=places[~held], s=10, c=colours[~held], linewidths=0, alpha=0.7)
        axes.scatter(
            "x", "y", data=places[held], s=20, facecolors="none", edgecolors=colours[held], linewidths=0.7
        )
        axes.scatter("x", "y", data=places[wrong], s=16, c="black", marker="x", linewidths=0.7)
        axes.set(xticks=[], yticks=[])
        if named:
            keys = [axes.scatter([], [], color=colour) for colour in palette[: len(classes)]]
            figure.legend(keys, list(map(_short, classes)), loc="outside lower center", ncols=2)
    return plot


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
