"""The stage that chooses the representation set."""

import pandas as pd

from msmodels.data_contracts.dissimilarities import PROTOTYPES
from msmodels.dissimilarity.representation import select_prototypes
from msmodels.dissimilarity.rules import Combination
from msmodels.tasks.classifier.describe import Described
from msmodels.tasks.runtime.store import Ref, put_value
from msmodels.tasks.runtime.task import task


@task("prototypes")
def represent(described: Described, combination: Combination, limit: int, seed: int = 0) -> Ref:
    """Choose at most ``limit`` images for all the others to be compared with."""
    prototypes = select_prototypes(described.features, described.labels, combination, limit, seed)
    counts = pd.Categorical(described.column("label"))[prototypes.rows].value_counts()
    PROTOTYPES.check(pd.DataFrame({"label": counts.index.astype(str), "prototypes": counts.to_numpy()}))
    return put_value(prototypes)
