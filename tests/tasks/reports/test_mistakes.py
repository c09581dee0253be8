import pandas as pd

from msmodels.evaluation.classification import confusion
from msmodels.tasks.reports.classifier.mistakes import advice, weakness


def judged(labels, predicted, confidence):
    table = pd.DataFrame({"label": list(labels), "predicted": list(predicted), "confidence": confidence})
    table["image"] = [f"{row}.png" for row in table.index]
    counts = confusion(table["label"].to_numpy(str), table["predicted"].to_numpy(str))
    return weakness(counts), advice(counts, table)


def test_the_commonest_mistake_the_weakest_class_and_doubtful_labels_are_named():
    fails, label_next = judged("aaaaabc", "aaaccac", [0.9, 0.9, 0.9, 0.6, 0.95, 0.5, 0.99])
    assert fails == "It took 2 of 5 images of a for c, and 1 of 1 images of b for a."
    assert label_next.startswith("Add images of b, above all those that look like a. Then add some of a.")
    assert "4.png" in label_next
    assert "3.png" not in label_next


def test_without_mistakes_the_least_sure_class_is_named():
    assert judged("ab", "ab", [0.9, 0.6])[1].startswith("Add images of b,")
