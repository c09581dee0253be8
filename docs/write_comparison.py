"""Write the README's comparison from the tables in performance.md. Run this script after a benchmark."""

import re
from collections.abc import Iterator
from pathlib import Path

README = Path(__file__).parents[1] / "README.md"
PERFORMANCE = Path(__file__).with_name("performance.md")

Table = dict[str, dict[str, str]]
"""Cells by the first cell of their row, and by their column."""

OURS = "msmodels"
WITH_TORCH = "With torch"

# For each column of the README, the benchmark and the column that it comes from.
SEGMENTING = {
    "LightGBM": ("segmenter-accuracy", "Two-stage LightGBM"),
    "Small U-Net": ("segmenter-accuracy", "Small U-Net"),
    "Fine-tuned U-Net": ("pretrained-segmenter", "Fine-tuned U-Net"),
    "DINOv2 + linear": ("pretrained-segmenter", "DINOv2 + linear"),
    OURS: ("segmenter-accuracy", "Ours"),
    WITH_TORCH: ("pretrained-segmenter", "Both"),
}
CLASSIFYING = {
    "LBP or HOG + SVM": ("classifier-accuracy", "Its accuracy"),
    "DINOv2 + linear": ("pretrained-classifier", "DINOv2 + linear"),
    OURS: ("classifier-accuracy", "Accuracy"),
    WITH_TORCH: ("pretrained-classifier", "With the backbone"),
}
TITLES = {
    "horses-150": "Horses",
    "camvid": "Streets",
    "magnetic": "Tile defects",
    "dsb": "Fluorescent nuclei",
    "blood": "Blood cells",
    "monuseg": "Nuclei in tissue",
    "brodatz": "Textures",
    "colon": "Colon tissue",
    "steel": "Steel defects",
    "eurosat": "Land cover",
    "pictures": "Crops of photographs",
    "mpeg7": "Shapes",
    "mnist": "Digits",
}


def readme() -> str:
    text = "\n".join(
        [*_scores("Segmenting, IoU", SEGMENTING), *_scores("Classifying, accuracy", CLASSIFYING), *_speeds()]
    )
    block = re.compile("(?<=<!-- comparison -->).*(?=<!-- /comparison -->)", re.DOTALL)
    return block.sub(lambda _: f"\n\n{text}\n\n", README.read_text("utf-8"))


def _measured(name: str) -> Table:
    block = PERFORMANCE.read_text("utf-8").split(f"<!-- {name} -->")[1].split(f"<!-- /{name} -->")[0]
    lines = [line.split("|")[1:-1] for line in block.splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip() for cell in line] for line in lines)
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


def _scores(title: str, columns: dict[str, tuple[str, str]]) -> Iterator[str]:
    """A table with the best of each row in bold, and a sentence on where the default is behind a peer."""
    yield from (_row(title, *columns), _row(*["---"] * (1 + len(columns))))
    losses = []
    for data in _sets(columns[OURS][0]):
        cells = {
            key: _measured(name).get(data, {}).get(column, "") for key, (name, column) in columns.items()
        }
        scores = {key: float(cell or 0) for key, cell in cells.items()}
        best = [f"**{cell}**" if scores[key] == max(scores.values()) else cell for key, cell in cells.items()]
        yield _row(_title(data), *best)
        peer = max((key for key in scores if key not in (OURS, WITH_TORCH)), key=scores.__getitem__)
        if scores[peer] > scores[OURS]:
            losses.append(f"{_title(data).lower()} ({peer})")
    yield from ("", f"The default loses on {', '.join(losses)}.", "") if losses else [""]


def _speeds() -> Iterator[str]:
    yield from (_row("Work", "Peer", "Our speed over the peer's"), _row(*["---"] * 3))
    fitting, predicting = _measured("segmenter-speed"), _measured("segmenter-predicting").values()
    for peer in ("Small U-Net", "Two-stage LightGBM"):
        yield _row("Fitting a segmenter", peer, _ratios([fitting[peer]["Fit"]]))
        yield _row("Segmenting", peer, _ratios([row[peer] for row in predicting]))
    rows = [_measured("classifier-accuracy")[data] for data in _sets("classifier-accuracy")]
    for peer in dict.fromkeys(row["Peer"] for row in rows):
        yield _row("Fitting and classifying", peer, _ratios([r["Speed"] for r in rows if r["Peer"] == peer]))


def _sets(name: str) -> list[str]:
    """The rows that have the default settings."""
    return [data for data in _measured(name) if "," not in data]


def _ratios(cells: list[str]) -> str:
    ratios = sorted(re.findall(r"([\d.]+)×", " ".join(cells)), key=float)
    return " to ".join(dict.fromkeys([ratios[0], ratios[-1]])) + "×"


def _title(data: str) -> str:
    return TITLES.get(data, data.capitalize())


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    README.write_text(readme(), encoding="utf-8")
