"""The three-level taxonomy, and the many ways in which people spell its labels."""

import re
import string
import unicodedata
from collections.abc import Mapping

from pydantic import BaseModel

from kairos_datasets.errors import InvalidInput, unknown_choice
from kairos_datasets.schema._labels import LABELS, PROVISIONAL_CATEGORIES

UNLABELED = "unlabeled"


class Category(BaseModel, frozen=True):
    code: str
    name: str
    domain: str
    scenarios: tuple[str, ...]
    name_is_provisional: bool


class Domain(BaseModel, frozen=True):
    code: str
    slug: str
    name: str
    categories: tuple[Category, ...]


DOMAINS = tuple(
    Domain(
        code=letter,
        slug=slug,
        name=name,
        categories=tuple(
            Category(
                code=f"{letter}.{number}",
                name=category,
                domain=slug,
                scenarios=tuple(scenarios.split("; ")),
                name_is_provisional=f"{letter}.{number}" in PROVISIONAL_CATEGORIES,
            )
            for number, (category, scenarios) in enumerate(categories.items(), 1)
        ),
    )
    for letter, ((slug, name), categories) in zip(string.ascii_uppercase, LABELS.items(), strict=False)
)
DOMAIN_SLUGS = (*(domain.slug for domain in DOMAINS), UNLABELED)
CATEGORIES = {category.name: category for domain in DOMAINS for category in domain.categories}
CATEGORY_OF_SCENARIO = {scenario: category for category in CATEGORIES.values() for scenario in category.scenarios}


def _fold(name: str) -> str:
    """Drop case, accents, spaces and punctuation, so that ``arts_and_crafts`` meets ``Arts & Crafts``."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold().replace("&", "and"))


_DOMAINS = {_fold(key): d.slug for d in DOMAINS for key in (d.code, d.slug, d.name, d.code + d.name)}
_DOMAINS |= {UNLABELED: UNLABELED, "unlabelled": UNLABELED}
_CATEGORIES = {_fold(key): c.name for c in CATEGORIES.values() for key in (c.code, c.name, c.code + c.name)}
_SCENARIOS = {_fold(name): name for name in CATEGORY_OF_SCENARIO}


def _find(what: str, name: str, spellings: Mapping[str, str]) -> str:
    if (found := spellings.get(_fold(str(name)))) is None:
        raise unknown_choice(what, name, dict.fromkeys(spellings.values()))
    return found


def find_domain(name: str) -> str:
    """The slug for a domain's letter, slug or name, in any case."""
    return _find("domain", name, _DOMAINS)


def find_category(name: str) -> str:
    """The name for a category's code or name, in any case."""
    return _find("category", name, _CATEGORIES)


def find_scenario(name: str) -> str:
    return _find("scenario", name, _SCENARIOS)


def resolve_labels(
    domain: str | None = None, category: str | None = None, scenario: str | None = None
) -> dict[str, str]:
    """Spell the given labels properly and add the levels above them."""
    labels = {}
    if scenario:
        labels["scenario"] = find_scenario(scenario)
        labels["category"] = CATEGORY_OF_SCENARIO[labels["scenario"]].name
    if category and labels.setdefault("category", name := find_category(category)) != name:
        raise InvalidInput(f"Scenario {scenario!r} belongs to category {labels['category']!r}, not {category!r}.")
    if labels:
        labels["domain"] = CATEGORIES[labels["category"]].domain
    if domain and labels.setdefault("domain", slug := find_domain(domain)) != slug:
        raise InvalidInput(f"Category {labels['category']!r} belongs to domain {labels['domain']!r}, not {domain!r}.")
    return labels
