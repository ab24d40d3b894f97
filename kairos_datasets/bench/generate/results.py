"""What ``Corpus.generate_questions`` returns."""

from kairos_datasets.bench.axes import Axes
from kairos_datasets.models.results import Usage, UsedSettings


class Generation(Axes[int]):
    """What a run wrote. The breakdowns count its new questions."""

    benchmark: str
    """The name of the set that they belong to."""
    generated: int
    """How many questions were added."""
    existing: int
    """How many the selection already had in this benchmark."""
    wanted: int
    """How many more the quotas called for."""
    calls: int
    """How many drafts were asked for, or in a dry run would be."""
    rejected: dict[str, int]
    """How many drafts were refused, by reason."""
    skipped: dict[str, int]
    """For each sampler, how many videos had no evidence of its kind."""
    shortfall: dict[str, int]
    """How many questions each quota still lacks. The total is called ``all``."""
    failed: int
    """How many calls failed. A rerun retries them."""
    errors: dict[str, int]
    """The commonest errors, with their counts."""
    usage: Usage
    """What the calls cost."""
    settings: UsedSettings
    """The settings that were really used."""
