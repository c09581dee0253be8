import pandas as pd

from msmodels.tasks.reports.predictions import shown_table


def test_failures_come_first_and_the_confidence_is_that_of_the_label():
    rows = pd.DataFrame(
        [
            {"path": "/in/box/a.png", "label": "y", "p(x)": 0.1, "p(y)": 0.9, "novel": False, "status": "ok"},
            {"path": "/in/box2/b.png", "status": "It is damaged."},
        ]
    )
    shown = shown_table(rows)
    assert shown.columns.tolist() == ["image", "status", "label", "confidence", "novel"]
    assert shown["image"].tolist() == ["box2/b.png", "box/a.png"]
    assert shown["confidence"].iloc[1] == 0.9
