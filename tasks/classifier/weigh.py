"""The stage that finds α, the learned weights and the best rule, inside the training images."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from msmodels.data_contracts.dissimilarities import WEIGHTS
from msmodels.dissimilarity.features import Sources
from msmodels.dissimilarity.space import Learner
from msmodels.dissimilarity.weighing import Weighing, weigh
from msmodels.model_file.records import record
from msmodels.tasks.classifier.compare import Matrices
from msmodels.tasks.classifier.describe import Described
from msmodels.tasks.runtime.store import Ref, put_table
from msmodels.tasks.runtime.task import task


@record("weighed")
@dataclass(frozen=True)
class Weighed:
    weighing: Weighing
    table: Ref


@task("weights")
def weigh_scales(matrices: Matrices, described: Described, learner: Learner, seed: int = 0) -> Weighed:
    """Cross-validate every matrix alone and every rule, so that a change of rule reuses all of it."""
    stack, rows, sources = matrices.stack(), matrices.rows, described.sources
    weighing = weigh(stack, described.labels[rows], described.groups[rows], sources, learner, seed)
    table = weights_table(weighing, sources, stack.mean(axis=(0, 1), dtype=float))
    return Weighed(weighing, put_table(WEIGHTS.check(table)))


def weights_table(weighing: Weighing, sources: Sources, means: np.ndarray) -> pd.DataFrame:
    """A row for each rule and matrix. ``share`` is the matrix's part in the mean of the weighted sum."""
    common = {
        "descriptor": sources.names,
        "scale": sources.scales,
        "accuracy": weighing.accuracies,
        "alpha": weighing.alpha,
    }
    table = pd.concat(
        [
            pd.DataFrame({"rule": rule, **common, "maximum": found.maxima, "weight": found.weights})
            for rule, found in weighing.combinations.items()
        ]
    )
    sizes = table["weight"] * (means[table.index] / table["maximum"]).clip(lower=1e-30)
    table = table.assign(share=sizes).reset_index(drop=True)
    return table.assign(share=table["share"] / table.groupby("rule")["share"].transform("sum"))
