"""The error that a user can fix, and how its messages are put together."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class InputError(ValueError):
    """A file, path or setting is wrong.

    It is a `ValueError`. The command line prints it without a traceback, and flows never retry it.

    Parameters
    ----------
    *problems : str
        For each problem, a sentence that names the cause. They are kept as ``problems``.
    """

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Put ``subject`` before each problem of an `InputError` in this block."""
    try:
        yield
    except InputError as error:
        raise InputError(*(f"{subject}: {problem}" for problem in error.problems)) from error.__cause__


@contextmanager
def collecting(problems: list[str]) -> Iterator[None]:
    """Catch an `InputError` in this block and add its problems to a list, to be reported together."""
    try:
        yield
    except InputError as error:
        problems.extend(error.problems)


def some(names: Sequence[str], shown: int = 5) -> str:
    """The first few of ``names``, for a sentence."""
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more
