"""The error that the user can put right."""


class InputError(ValueError):
    """A file, path or setting is wrong. Each problem is a sentence that names the cause.

    The command line prints these without a traceback, and flows never retry them.
    """

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)
