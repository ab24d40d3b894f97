"""Rows whose fields are found by meaning, however a file names its columns."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.values import is_blank, means_unknown, to_text
from kairos_datasets.schema.records import Label


@functools.lru_cache(maxsize=4096)
def fold_key(key: object) -> str:
    """``Video ID`` and ``duration (s)`` become ``video_id`` and ``duration_s``."""
    return re.sub(r"[\W_]+", "_", str(key).casefold()).strip("_")


@dataclass(frozen=True)
class Fields:
    """The fields that a format reads."""

    aliases: Mapping[str, str]
    """For each field, its other usual names, separated by spaces, best first."""
    required: tuple[str, ...] = ()
    """``a|b`` is met by either field."""
    mapped: Mapping[str, str] = field(default_factory=dict)
    """The user's own names for fields. An empty name switches the field off."""
    is_one_table: bool = True
    """False where a mapped key may rightly be absent from some files."""
    can_be_mapped: bool = True
    _bound: dict[tuple[str, ...], dict[str, str]] = field(default_factory=dict, init=False)

    def bind(self, keys: Iterable[str]) -> dict[str, str]:
        """For each field that is present, the key that holds it."""
        keys = tuple(keys)
        if keys not in self._bound:
            folded = {fold_key(key): key for key in reversed(keys)}
            claimed = {fold_key(key) for key in self.mapped.values()}
            bound = {}
            for name, aliases in self.aliases.items():
                usual = [alias for alias in (name, *aliases.split()) if alias not in claimed]
                usual += [alias.replace("_", "") for alias in usual]
                wanted = [fold_key(self.mapped[name])] if name in self.mapped else usual
                if key := next((folded[alias] for alias in wanted if alias and alias in folded), None):
                    bound[name] = key
            self._bound[keys] = bound
        return self._bound[keys]

    def missing(self, keys: Iterable[str]) -> list[str]:
        bound = self.bind(keys)
        return [names for names in self.required if not any(name in bound for name in names.split("|"))]

    def require(self, keys: Iterable[str], place: object) -> None:
        keys = list(keys)
        mistyped = [name for name, key in self.mapped.items() if key and name not in self.bind(keys)]
        if missing := self.missing(keys) or (mistyped if self.is_one_table else []):
            found = ", ".join(repr(key)[:40] for key in keys[:40]) or "none"
            first = missing[0].split("|")[0]
            remedy = f"map a name with --key {first}=YOUR_NAME" if self.can_be_mapped else f"rename yours to {first}"
            raise InvalidInput(
                f"{place} has no key or column for: {', '.join(names.replace('|', ' or ') for names in missing)}. "
                f"Found: {found}. Check the format, or {remedy}."
            )


def _label_text(value: Any) -> str:
    """The same for 600 and 600.0, and for an accent however it was typed."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return unicodedata.normalize("NFC", to_text(str(int(value) if is_whole else value)))


class Row:
    __slots__ = ("keys", "place", "values")

    def __init__(self, place: str, values: Mapping[str, Any], fields: Fields) -> None:
        self.place, self.values, self.keys = place, values, fields.bind(values)

    def raw(self, name: str) -> Any:
        return self.values[self.keys[name]] if name in self.keys else None

    def need[T](self, name: str, convert: Callable[[Any], T]) -> T:
        value = self.values[self.keys[name]] if name in self.keys else None
        if type(value) is not int and is_blank(value):
            raise InvalidInput(f"its {name} is missing")
        try:
            return convert(value)
        except InvalidInput as error:
            raise self._named(name, error) from None

    def get[T](self, name: str, convert: Callable[[Any], T]) -> T | None:
        # An import comes here for most of its values, so numbers and nulls are spared a call.
        if name not in self.keys or (value := self.values[self.keys[name]]) is None:
            return None
        if value != value or (type(value) is str and means_unknown(value)):
            return None
        try:
            return convert(value)
        except InvalidInput as error:
            raise self._named(name, error) from None

    def _named(self, name: str, error: InvalidInput) -> InvalidInput:
        return InvalidInput(f"{self.keys[name]}: {error}")

    def labels(self, keys: Iterable[str]) -> list[Label]:
        """The values under these keys, as the origin's own labels."""
        pairs = ((fold_key(key), self.values[key]) for key in keys if not is_blank(self.values[key]))
        return [Label(name=name, value=_label_text(value)) for name, value in sorted(pairs, key=lambda p: p[0]) if name]

    def labels_of(self, *names: str) -> list[Label]:
        return self.labels(self.keys[name] for name in names if name in self.keys)

    @property
    def unread_keys(self) -> list[str]:
        return (
            [key for key in self.values if key not in self.keys.values()] if len(self.keys) < len(self.values) else []
        )
