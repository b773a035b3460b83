"""The ways in which a command ends early without a traceback."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from pydantic_core import ValidationError


class UserError(Exception):
    """A cause that the user can fix. Commands print its message without a traceback."""


class UnreadableImage(UserError):
    def __init__(self, image: str, cause: str) -> None:
        super().__init__(f"Cannot read {image}: {cause}.")
        self.cause = cause


def unknown(kind: str, name: str, known: Collection[str]) -> str:
    nearest = "".join(f" Did you mean '{match}'?" for match in get_close_matches(name.lower(), known, 1, 0.5))
    return f"Unknown {kind} '{name}'.{nearest} Choose from: {', '.join(known)}."


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def describe(error: ValidationError) -> str:
    """Name each bad key and what is wrong with it, on one line."""
    problems = []
    for problem in error.errors():
        key = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{key}: {message}" if key else message)
    return "; ".join(problems)


@contextmanager
def validating() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise UserError(describe(error)) from error


class Stopped(BaseException):
    """A signal ended the work early. Like KeyboardInterrupt, it passes through `except Exception`."""

    def __init__(self, signal: int) -> None:
        self.signal = signal
