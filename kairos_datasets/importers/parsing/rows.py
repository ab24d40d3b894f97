"""Rows whose fields are found by meaning, however a file names its columns."""

import functools
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.values import is_blank, is_whole_float, means_unknown, parse_literal
from kairos_datasets.schema.records import Label

_MOST_KEYS_SHOWN = 40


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
    """False where the command has no ``--key``, so that errors do not suggest it."""
    _bindings: dict[tuple[str, ...], dict[str, str]] = field(default_factory=dict, init=False)

    def bind(self, keys: Iterable[str]) -> dict[str, str]:
        """For each field that is present, the key that holds it."""
        keys = tuple(keys)
        if keys not in self._bindings:
            self._bindings[keys] = self._find_keys(keys)
        return self._bindings[keys]

    def _find_keys(self, keys: tuple[str, ...]) -> dict[str, str]:
        # Of two keys that fold alike, the first counts.
        key_of_folded = {fold_key(key): key for key in reversed(keys)}
        binding = {}
        for name in self.aliases:
            for spelling in self.spellings(name):
                if spelling in key_of_folded:
                    binding[name] = key_of_folded[spelling]
                    break
        return binding

    def candidates(self, name: str, keys: Iterable[str]) -> list[str]:
        """All of these keys that could hold a field, best first."""
        left = list(keys)
        found = []
        while key := self.bind(left).get(name):
            found.append(key)
            left.remove(key)
        return found

    def spellings(self, name: str) -> list[str]:
        """The folded keys that may hold a field, best first."""
        if name in self.mapped:
            return [fold_key(self.mapped[name])] if fold_key(self.mapped[name]) else []
        taken = {fold_key(key) for key in self.mapped.values()}
        usual = [alias for alias in (name, *self.aliases[name].split()) if alias not in taken]
        return usual + [alias.replace("_", "") for alias in usual]

    def missing(self, keys: Iterable[str]) -> list[str]:
        """The entries of ``required`` that these keys do not meet."""
        binding = self.bind(keys)
        return [names for names in self.required if binding.keys().isdisjoint(names.split("|"))]

    def require(self, keys: Iterable[str], place: object) -> None:
        keys = list(keys)
        missing = self.missing(keys)
        if not missing and self.is_one_table:
            missing = [name for name, key in self.mapped.items() if key and name not in self.bind(keys)]
        if not missing:
            return
        wanted = ", ".join(names.replace("|", " or ") for names in missing)
        present = ", ".join(f"{key!r:.40}" for key in keys[:_MOST_KEYS_SHOWN]) or "none"
        example = missing[0].partition("|")[0]
        remedy = f"map a name with --key {example}=YOUR_NAME" if self.can_be_mapped else f"rename yours to {example}"
        raise InvalidInput(
            f"{place} has no key or column for: {wanted}. Found: {present}. Check the format, or {remedy}."
        )


def make_labels(name: str, value: Any) -> list[Label]:
    """A value of the origin's as labels. A list of texts gives a label for each, and other structures stay JSON."""
    parsed = parse_literal(value)
    is_list_of_texts = isinstance(parsed, list) and all(isinstance(entry, str) for entry in parsed)
    values = parsed if is_list_of_texts else [value]
    texts = dict.fromkeys(_label_text(entry) for entry in values if not is_blank(entry))
    return [Label(name=name, value=text) for text in texts]


def _label_text(value: Any) -> str:
    """The same for 600 and 600.0, and for an accent however it was typed."""
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    elif is_whole_float(value):
        value = int(value)
    return unicodedata.normalize("NFC", str(value).strip())


class Row:
    """One row of an input file."""

    __slots__ = ("keys", "place", "values")

    def __init__(self, place: str, values: Mapping[str, Any], fields: Fields) -> None:
        self.place = place
        self.values = values
        self.keys = fields.bind(values)
        """For each field that the row has, the key that holds it."""

    def raw(self, name: str) -> Any:
        """A field as the file has it, or None."""
        return self.values[self.keys[name]] if name in self.keys else None

    def need[T](self, name: str, convert: Callable[[Any], T]) -> T:
        """A field that must have a value."""
        value = self.raw(name)
        if type(value) is not int and is_blank(value):
            raise InvalidInput(f"its {name} is missing")
        try:
            return convert(value)
        except InvalidInput as error:
            raise InvalidInput(f"{self.keys[name]}: {error}") from None

    def get[T](self, name: str, convert: Callable[[Any], T]) -> T | None:
        """A field that may be absent or unknown."""
        # An import comes here for most of its values, so absent fields, nulls and integers are spared a call.
        if name not in self.keys:
            return None
        value = self.values[self.keys[name]]
        if value is None or (type(value) is not int and means_unknown(value)):
            return None
        try:
            return convert(value)
        except InvalidInput as error:
            raise InvalidInput(f"{self.keys[name]}: {error}") from None

    def labels(self, keys: Iterable[str]) -> list[Label]:
        """The values under these keys, as the origin's own labels."""
        labels = []
        for key in sorted(keys, key=fold_key):
            value = self.values[key]
            if fold_key(key) == "labels" and isinstance(value, Mapping):
                labels += [
                    label
                    for name, inner in value.items()
                    if fold_key(name)
                    for label in make_labels(fold_key(name), inner)
                ]
            elif fold_key(key):
                labels += make_labels(fold_key(key), value)
        return labels

    def labels_of(self, *names: str) -> list[Label]:
        """These fields as labels, under the file's own names for them."""
        return self.labels(self.keys[name] for name in names if name in self.keys)

    @property
    def unread_keys(self) -> list[str]:
        read = set(self.keys.values())
        return [key for key in self.values if key not in read]
