"""Labels, which are compared and merged name by name. A name may have several values."""

from collections.abc import Iterable, Mapping

# The values of each name, in the order given.
LabelGroups = dict[str, list[str]]


def grouped(labels: Iterable[Mapping[str, str]]) -> LabelGroups:
    groups: LabelGroups = {}
    for label in labels:
        groups.setdefault(label["name"], []).append(label["value"])
    return groups


def ungrouped(groups: LabelGroups) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, values in groups.items() for value in values]


def differing_names(one: LabelGroups, other: LabelGroups) -> list[str]:
    """The names for which the two have different values. Their order does not count."""
    return [name for name in one if name in other and set(one[name]) != set(other[name])]


def overlaid(stored: LabelGroups, incoming: LabelGroups, overwritten: Iterable[str] = ()) -> LabelGroups:
    """The stored labels, with the incoming ones of new names and of those that are to be ``overwritten``."""
    added = {name: values for name, values in incoming.items() if name not in stored}
    return stored | added | {name: incoming[name] for name in overwritten}
