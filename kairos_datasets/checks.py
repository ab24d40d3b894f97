"""Checking the names and numbers that users give."""

from collections.abc import Collection, Iterable
from numbers import Integral

from kairos_datasets.errors import InvalidInput, unknown_choice


def check_names(what: str, names: Iterable[str], choices: Collection[str]) -> None:
    """Raise an error that lists the choices, unless every name is one of them."""
    for name in names:
        if name not in choices:
            raise unknown_choice(what, name, choices)


def one_of(what: str, name: str, choices: Collection[str]) -> str:
    """The choice that a name means, in any case."""
    folded = str(name).lower()
    check_names(what, [folded], choices)
    return folded


def skips_missing(on_missing: str) -> bool:
    return one_of("on_missing", on_missing, ["raise", "skip"]) == "skip"


def whole_number(what: str, value: object, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InvalidInput(f"{what} must be a whole number from 1 to {most:,}, not {value!r}.")
    return int(value)
