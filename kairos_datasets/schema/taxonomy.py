"""The three-level taxonomy, and the many ways in which people spell its labels."""

import re
import string
import unicodedata
from collections.abc import Iterator, Mapping

from pydantic import BaseModel

from kairos_datasets.errors import InvalidInput, unknown_choice
from kairos_datasets.schema._labels import LABELS, PROVISIONAL_CATEGORIES

UNLABELED = "unlabeled"


class Category(BaseModel, frozen=True):
    """The taxonomy's second level."""

    code: str
    """Its domain's letter and its number, as in ``A.1``."""
    name: str
    """As it stands in the ``category`` column."""
    domain: str
    """The slug of its domain."""
    scenarios: tuple[str, ...]
    """The names of the third level."""
    name_is_provisional: bool
    """The name was illegible in our copy of the paper, and may change."""


class Domain(BaseModel, frozen=True):
    """The taxonomy's top level."""

    code: str
    """A letter from A to L."""
    slug: str
    """As it stands in the ``domain`` column and in file names."""
    name: str
    """As the paper spells it."""
    categories: tuple[Category, ...]
    """In the paper's order."""


def _domains() -> Iterator[Domain]:
    for letter, (slug, name) in zip(string.ascii_uppercase, LABELS, strict=False):
        categories = []
        for number, (category_name, scenarios) in enumerate(LABELS[slug, name].items(), 1):
            code = f"{letter}.{number}"
            category = Category(
                code=code,
                name=category_name,
                domain=slug,
                scenarios=tuple(scenarios.split("; ")),
                name_is_provisional=code in PROVISIONAL_CATEGORIES,
            )
            categories.append(category)
        yield Domain(code=letter, slug=slug, name=name, categories=tuple(categories))


DOMAINS = tuple(_domains())
DOMAIN_SLUGS = (*(domain.slug for domain in DOMAINS), UNLABELED)
CATEGORIES = {category.name: category for domain in DOMAINS for category in domain.categories}
CATEGORY_OF_SCENARIO = {scenario: category for category in CATEGORIES.values() for scenario in category.scenarios}


def _fold(name: str) -> str:
    """Drop case, accents, spaces and punctuation, so that ``arts_and_crafts`` meets ``Arts & Crafts``."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold().replace("&", "and"))


_DOMAIN_SPELLINGS = {
    _fold(spelling): domain.slug
    for domain in DOMAINS
    for spelling in (domain.code, domain.slug, domain.name, domain.code + domain.name)
}
_DOMAIN_SPELLINGS |= {UNLABELED: UNLABELED, "unlabelled": UNLABELED}
_CATEGORY_SPELLINGS = {
    _fold(spelling): category.name
    for category in CATEGORIES.values()
    for spelling in (category.code, category.name, category.code + category.name)
}
_SCENARIO_SPELLINGS = {_fold(name): name for name in CATEGORY_OF_SCENARIO}


def _find(what: str, name: str, spellings: Mapping[str, str]) -> str:
    folded = _fold(str(name))
    if folded not in spellings:
        raise unknown_choice(what, name, dict.fromkeys(spellings.values()))
    return spellings[folded]


def find_domain(name: str) -> str:
    """The slug for a domain's letter, slug or name, in any case."""
    return _find("domain", name, _DOMAIN_SPELLINGS)


def find_category(name: str) -> str:
    """The name for a category's code or name, in any case."""
    return _find("category", name, _CATEGORY_SPELLINGS)


def find_scenario(name: str) -> str:
    return _find("scenario", name, _SCENARIO_SPELLINGS)


def resolve_labels(
    domain: str | None = None, category: str | None = None, scenario: str | None = None
) -> dict[str, str]:
    """Spell the given labels properly and add the levels above them."""
    labels = {}
    if scenario:
        labels["scenario"] = find_scenario(scenario)
        labels["category"] = CATEGORY_OF_SCENARIO[labels["scenario"]].name
    if category:
        name = find_category(category)
        if scenario and labels["category"] != name:
            raise InvalidInput(f"Scenario {scenario!r} belongs to category {labels['category']!r}, not {category!r}.")
        labels["category"] = name
    if labels:
        labels["domain"] = CATEGORIES[labels["category"]].domain
    if domain:
        slug = find_domain(domain)
        if labels and labels["domain"] != slug:
            raise InvalidInput(
                f"Category {labels['category']!r} belongs to domain {labels['domain']!r}, not {domain!r}."
            )
        labels["domain"] = slug
    return labels
