"""The `head.options` of a built-in method, checked against those that it declares."""

from collections.abc import Mapping

from pc.config.declared import declared_methods
from pc.config.layers import Layer
from pc.config.values import Expected
from pc.util.errors import UserError, choose

MAX_OPTION = 100_000


def checked_options(method: str, options: Mapping[str, object]) -> Layer:
    """Give each option its default's type, so that 10 and 10.0 name one run."""
    declared = choose(declared_methods(), method, "method")
    checked = dict(declared.options)
    for name, value in options.items():
        default = choose(declared.options, name, f"option of {method}")
        try:
            checked[name] = type(default)(Expected.of(type(default)).convert(value))
            _refuse_out_of_range(checked[name], default, positive=name in declared.positive)
        except ValueError as error:
            raise UserError(f"Bad settings for {method}: head.options.{name}: {error}") from error
    return checked


def _refuse_out_of_range(value: object, default: object, positive: bool) -> None:
    if not (isinstance(value, int | float) and isinstance(default, int | float)) or default < 0:
        return
    if not 0 <= value <= MAX_OPTION or (positive and not value):
        raise ValueError(
            f"it must be {'above 0 and' if positive else 'from 0'} up to {MAX_OPTION:,}, not {value}"
        )
