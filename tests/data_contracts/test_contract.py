from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from msmodels.data_contracts.contract import Contract, ContractError, schema
from msmodels.data_contracts.metrics import METRICS
from msmodels.tasks.outputs.run_folder import metrics_table

SHARES = Contract(
    "shares",
    schema(name="string", share="float64"),
    ("name",),
    lambda expect: [
        expect.ExpectColumnValuesToBeBetween(column="share", min_value=0, description="share >= 0")
    ],
)


def shares(*values):
    return pd.DataFrame({"name": [f"row{n}" for n in range(len(values))], "share": values}).set_axis(
        range(10, 10 + len(values))
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (shares(0.5, -1.0), "share >= 0, which fails for row1."),
        (shares(np.nan, 0.5), "share is never missing, which fails for row0."),
        (shares(0.5, np.inf), "share is finite, which fails for row1."),
        (shares(0.5).iloc[:0], "the table has rows, but found 0"),
        (shares(0.5).drop(columns="share"), "the column share is missing"),
        (shares("half"), "share is not of type double"),
        (shares(*[-1.0] * 14), "row9 and 4 more"),
    ],
)
def test_a_breach_is_named(table, message):
    with pytest.raises(ContractError, match=message):
        SHARES.check(table)


def test_verdicts_are_right_when_threads_check_at_once():
    def passes(value):
        try:
            return SHARES.check(shares(value)) is not None
        except ContractError:
            return False

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(passes, [1.0, -1.0] * 8)) == [True, False] * 8


def test_metrics_bound_accuracy_but_not_counts():
    METRICS.check(metrics_table([{"method": "a", "metric": "images", "value": 7}]))
    with pytest.raises(ContractError, match="at most 1, which fails for b accuracy"):
        METRICS.check(metrics_table([{"method": "b", "metric": "accuracy", "value": 7}]))
