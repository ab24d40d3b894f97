"""Placing a described video in the taxonomy, one level at a time."""

from collections.abc import Callable, Sequence

from kairos_datasets.bench.answers import lettered, parse_answer
from kairos_datasets.models import Prompt
from kairos_datasets.schema.taxonomy import DOMAINS

_DESCRIPTIONS_SHOWN = 12


def classify(descriptions: Sequence[str], ask: Callable[[Prompt], str | None]) -> dict[str, str]:
    """The levels that the model chose, as far as it answered and its replies could be read."""
    step = -(-len(descriptions) // _DESCRIPTIONS_SHOWN)
    scenes = "\n".join(f"- {' '.join(text.split())[:600]}" for text in descriptions[::step])

    def choose(options: list[str]) -> int | None:
        question = (
            f"Scenes of a video:\n{scenes}\n\nWhat kind of video is it?\n{lettered(options)}\n\nReply with the letter."
        )
        return parse_answer(ask(Prompt(question)), options) if options[1:] else 0

    if (index := choose([f"{d.name}: {', '.join(c.name for c in d.categories)}" for d in DOMAINS])) is None:
        return {}
    labels, categories = {"domain": DOMAINS[index].slug}, DOMAINS[index].categories
    if (index := choose([f"{c.name}: {', '.join(c.scenarios)}" for c in categories])) is None:
        return labels
    labels["category"], scenarios = categories[index].name, categories[index].scenarios
    return labels if (index := choose(list(scenarios))) is None else labels | {"scenario": scenarios[index]}
