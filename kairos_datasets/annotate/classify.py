"""Placing a described video in the taxonomy, one level at a time."""

import math
from collections.abc import Sequence

from kairos_datasets.annotate.calls import VideoCalls
from kairos_datasets.bench.answers import lettered, parse_answer
from kairos_datasets.models import Prompt
from kairos_datasets.schema.taxonomy import DOMAINS

_MOST_DESCRIPTIONS_SHOWN = 12
_LONGEST_DESCRIPTION = 600


def classify(descriptions: Sequence[str], calls: VideoCalls) -> dict[str, str]:
    """The ``domain``, ``category`` and ``scenario``, as far as the model answered and its replies could be read."""
    step = math.ceil(len(descriptions) / _MOST_DESCRIPTIONS_SHOWN)
    one_liners = [" ".join(text.split()) for text in descriptions[::step]]
    scenes = "\n".join(f"- {text[:_LONGEST_DESCRIPTION]}" for text in one_liners)

    def choose[T](choices: Sequence[T], options: list[str]) -> T | None:
        if len(choices) == 1:
            return choices[0]
        question = (
            f"Scenes of a video:\n{scenes}\n\nWhat kind of video is it?\n{lettered(options)}\n\nReply with the letter."
        )
        index = parse_answer(calls.ask(Prompt(question)), options)
        return None if index is None else choices[index]

    options = [_option(domain.name, [category.name for category in domain.categories]) for domain in DOMAINS]
    domain = choose(DOMAINS, options)
    if domain is None:
        return {}
    category = choose(domain.categories, [_option(each.name, each.scenarios) for each in domain.categories])
    if category is None:
        return {"domain": domain.slug}
    scenario = choose(category.scenarios, list(category.scenarios))
    if scenario is None:
        return {"domain": domain.slug, "category": category.name}
    return {"domain": domain.slug, "category": category.name, "scenario": scenario}


def _option(name: str, members: Sequence[str]) -> str:
    return f"{name}: {', '.join(members)}"
