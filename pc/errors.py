"""The ways in which a command ends early without a traceback."""

from pydantic_core import ValidationError


class UserError(Exception):
    """A cause that the user can fix. Commands print its message without a traceback."""


def describe(error: ValidationError) -> str:
    """Name each bad key and what is wrong with it, on one line."""
    problems = []
    for problem in error.errors():
        key = ".".join(map(str, problem["loc"]))
        message = "unknown setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        problems.append(f"{key}: {message}" if key else message)
    return "; ".join(problems)


class Stopped(BaseException):
    """A signal ended the work early. Like KeyboardInterrupt, it passes through `except Exception`."""

    def __init__(self, signal: int) -> None:
        self.signal = signal
