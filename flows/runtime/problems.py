"""How a run ends on bad input: with sentences that name the cause, and no traceback."""

import logging

from prefect import get_run_logger
from prefect.context import FlowRunContext
from prefect.states import Failed, State
from pydantic import BaseModel

from msmodels.errors import InputError
from msmodels.flows.runtime.field_names import with_field_names, with_field_of_path
from msmodels.reading.finding.formats import printable
from msmodels.tasks.reports.artifacts import publish_sentences

_PROBLEMS_IN_STATE = 5


def failed_on(error: InputError, model: type[BaseModel], settings: object) -> State[InputError]:
    """Publish the problems, and give the run's last state, which raises the error to a caller in Python.

    ``settings`` are a ``model`` unless they failed validation.
    """
    # Prefect sends the error to its server, as UTF-8.
    problems = list(map(printable, error.problems))
    context = FlowRunContext.get()
    if has_form := bool(context and context.flow_run and context.flow_run.deployment_id):
        problems = [with_field_names(problem, model) for problem in problems]
        if isinstance(settings, model):
            problems = [with_field_of_path(problem, settings) for problem in problems]
    error.problems = error.args = tuple(problems)
    publish_sentences("problems", problems, "Why the run stopped")
    more = len(problems) - _PROBLEMS_IN_STATE
    message = " ".join(problems[:_PROBLEMS_IN_STATE]) + f" And {more:,} more." * (more > 0)
    if has_form:
        get_run_logger().error("%s", message)
    return Failed(message=message, data=error)


def hide_tracebacks_of_bad_input() -> None:
    """The process of a deployment's run logs whatever error ends it as unexpected."""
    for name in ("prefect.flow_runs", "prefect.engine"):
        logging.getLogger(name).addFilter(_is_no_traceback_of_bad_input)


def _is_no_traceback_of_bad_input(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], InputError))
