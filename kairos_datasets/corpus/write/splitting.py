"""Assigning sources to splits."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from kairos_datasets.checks import one_of
from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.errors import InvalidInput
from kairos_datasets.hashing import text_hash
from kairos_datasets.schema.records import SPLIT_PATTERN, VideoRecord

_STRATA = {
    "domain": ("domain",),
    "category": ("domain", "category"),
    "scenario": ("domain", "category", "scenario"),
    "platform": ("platform",),
    "none": (),
}


def split_name(name: str) -> str:
    folded = name.strip().lower()
    if not re.match(SPLIT_PATTERN, folded) or folded == "all":
        raise InvalidInput(
            f"{name!r} cannot name a split. Use up to 40 letters, digits and underscores, but not 'all'."
        )
    return folded


def assign_splits(
    selection: Selection, corpus: str | os.PathLike[str], shares: Mapping[str, float], *, seed: int, stratify: str
) -> dict[str, int]:
    """Deal the sources of the selected videos into splits, and return the number of videos that each got."""
    stratify = one_of("stratum", stratify, _STRATA)
    fractions = {split_name(name): share for name, share in shares.items()}
    if not math.isclose(sum(fractions.values()), 1, abs_tol=1e-6) or min(fractions.values()) < 0:
        raise InvalidInput(f"The shares {dict(shares)} must be fractions that add up to 1, one for each split.")
    with writing(corpus) as writer:
        groups = _source_groups(writer.base)
        if not (
            chosen := {groups[source] for shard_slice in selection.shard_slices() for source in shard_slice.sources}
        ):
            raise InvalidInput("No video matches the selection, so nothing was written.")
        # All windows on a source move together, selected or not.
        videos: dict[str, list[VideoRecord]] = defaultdict(list)
        for shard in writer.base.shards:
            for video_id, source in zip(shard.video_ids, map(groups.__getitem__, shard.sources), strict=True):
                if source in chosen and (video := writer.stored.get(video_id)):
                    videos[source].append(video)
        strata = defaultdict(list)
        for source, members in videos.items():
            first = min(members, key=lambda video: video.video_id)
            strata[tuple(getattr(first, name) or "" for name in _STRATA[stratify])].append(source)
        counts = dict.fromkeys(fractions, 0)
        for source, split in _deal(strata, fractions, seed).items():
            counts[split] += len(videos[source])
            for video in videos[source]:
                if video.split != split:
                    writer.put(video.model_copy(update={"split": split}))
    return counts


def _source_groups(manifest: Manifest) -> dict[str, str]:
    """For each source key the one that stands for it: the least of those that were imported from the same file."""
    identities = sorted(
        (key, fingerprint or key) for shard in manifest.shards for _, key, fingerprint in shard.identities()
    )
    first_keys = {content: key for key, content in reversed(identities)}
    return {key: first_keys[content] for key, content in identities}


def _deal(strata: Mapping[tuple[str, ...], list[str]], fractions: Mapping[str, float], seed: int) -> dict[str, str]:
    """Give each stratum its shares, rounded down; the sources left over go to the splits furthest behind overall."""
    assigned: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for _, sources in sorted(strata.items()):
        quotas = {name: int(share * len(sources) + 1e-9) for name, share in sorted(fractions.items())}
        lag = {n: fractions[n] * (len(assigned) + len(sources)) - totals[n] - quota for n, quota in quotas.items()}
        short = [name for name, quota in quotas.items() if quota < fractions[name] * len(sources) - 1e-9]
        for name in sorted(short, key=lambda name: -lag[name])[: len(sources) - sum(quotas.values())]:
            quotas[name] += 1
        totals.update(quotas)
        order = sorted(sources, key=lambda source: text_hash(f"{seed}:{source}"))
        assigned |= zip(order, Counter(quotas).elements(), strict=True)
    return assigned
