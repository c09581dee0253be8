"""The tasks that measure learning curves."""

import numpy as np
import pandas as pd

from msmodels.data_contracts.curves import CURVES
from msmodels.dissimilarity.space import Learner
from msmodels.reproduction.curves import Point, estimate_alpha, measure
from msmodels.reproduction.geometry import asymmetry, negative_eigenfraction
from msmodels.tasks.reproduction.study import StoredStudy
from msmodels.tasks.runtime.store import Ref, put_table
from msmodels.tasks.runtime.task import task
from msmodels.threads import thread_map


@task("scales")
def survey_scales(stored: StoredStudy, learner: Learner) -> Ref:
    """For each matrix, its geometry, and α as the paper estimates it: with the test images included."""
    study = stored.load(learner)
    matrices = np.moveaxis(study.stack, -1, 0)
    table = {
        "scale": study.scales,
        "alpha_all_data": estimate_alpha(study, np.arange(len(study.labels)))[1],
        "asymmetry": thread_map(asymmetry, matrices),
        "negative_eigenfraction": thread_map(negative_eigenfraction, matrices),
    }
    return put_table(pd.DataFrame(table))


@task("learning curves")
def learning_curve(seed: int, stored: StoredStudy, learner: Learner, survey: Ref) -> list[Point]:
    """One repeat: every method at every size of training set."""
    study, all_data_alpha = stored.load(learner), survey.table()["alpha_all_data"].to_numpy()
    points = [measure(study, size, seed, all_data_alpha) for size in stored.sizes]
    rows = [(method, point.n_train, value) for point in points for method, value in point.methods.items()]
    CURVES.check(pd.DataFrame(rows, columns=CURVES.schema.names))
    return points
