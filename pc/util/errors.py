"""The ways in which a command ends early without a traceback."""

import reprlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches

from pydantic_core import ErrorDetails, ValidationError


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


def shown(value: object) -> str:
    """Spell a value for a message as YAML would, and shorten a long one."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    return reprlib.Repr(maxstring=80, maxother=80).repr(value)


def describe(error: ValidationError) -> str:
    """Name each bad key and what is wrong with it, on one line."""
    problems = []
    for problem in error.errors():
        key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
        message = _message(problem)
        problems.append(f"{key}: {message}" if key else message)
    return "; ".join(problems)


def _message(problem: ErrorDetails) -> str:
    kind, message, value = problem["type"], problem["msg"], problem["input"]
    if kind in ("value_error", "missing", "too_short", "too_long"):
        return message.removeprefix("Value error, ")
    if kind in ("model_type", "dict_type"):
        return f"it is a section of `key: value` lines, so it cannot be {shown(value)}"
    return f"{message}, not {shown(value)}"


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


def choose[T](named: Mapping[str, T], name: str, kind: str) -> T:
    if name not in named:
        raise UserError(unknown(kind, name, named))
    return named[name]
