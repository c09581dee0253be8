"""What makes a function of its settings one of our flows."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from prefect import Flow, flow
from prefect.task_runners import ThreadPoolTaskRunner

from msmodels.flows.settings import FlowSettings
from msmodels.tasks.ledger import new_ledger

Settings = TypeVar("Settings", bound=FlowSettings)
Result = TypeVar("Result")

# Each task spreads its own work over the cores. A second one fills the gaps that the first leaves.
TASKS_AT_ONCE = 2


def pipeline(name: str) -> Callable[[Callable[[Settings], Result]], Flow[[Settings], Result]]:
    """A Prefect flow that checks its settings first, and keeps a ledger of its stages."""

    def decorate(function: Callable[[Settings], Result]) -> Flow[[Settings], Result]:
        @functools.wraps(function)
        def run(settings: Settings) -> Result:
            settings.check()
            with new_ledger():
                return function(settings)

        runner: Any = ThreadPoolTaskRunner(max_workers=TASKS_AT_ONCE)
        return flow(run, name=name, task_runner=runner, persist_result=False)

    return decorate
