"""Assigning sources to splits."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from kairos_datasets.checks import one_of
from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.write.writer import Writer, writing
from kairos_datasets.errors import InvalidInput
from kairos_datasets.hashing import text_hash
from kairos_datasets.schema.records import SPLIT_PATTERN, VideoRecord

# A share that floating point makes 2.9999999999 is 3.
_ROUNDING = 1e-9
_STRATUM_COLUMNS = {
    "domain": ("domain",),
    "category": ("domain", "category"),
    "scenario": ("domain", "category", "scenario"),
    "platform": ("platform",),
    "none": (),
}


def split_name(name: str) -> str:
    """A split's name as it is stored."""
    folded = name.strip().lower()
    if not re.match(SPLIT_PATTERN, folded) or folded == "all":
        raise InvalidInput(
            f"{name!r} cannot name a split. Use up to 40 letters, digits and underscores, but not 'all'."
        )
    return folded


def assign_splits(
    selection: Selection, corpus: CorpusName, shares: Mapping[str, float], *, seed: int, stratify: str
) -> dict[str, int]:
    """Deal the sources of the selected videos into splits, and return the number of videos that each got."""
    stratum_columns = _STRATUM_COLUMNS[one_of("stratum", stratify, _STRATUM_COLUMNS)]
    fractions = {split_name(name): share for name, share in shares.items()}
    if not math.isclose(sum(fractions.values()), 1, abs_tol=1e-6) or min(fractions.values()) < 0:
        raise InvalidInput(f"The shares {dict(shares)} must be fractions that add up to 1, one for each split.")
    with writing(corpus) as writer:
        videos_by_source = _videos_of_selected_sources(selection, writer)
        strata = defaultdict(list)
        for source, videos in videos_by_source.items():
            first = min(videos, key=lambda video: video.video_id)
            stratum = tuple(getattr(first, column) or "" for column in stratum_columns)
            strata[stratum].append(source)
        counts = dict.fromkeys(fractions, 0)
        for source, split in _deal(strata, fractions, seed).items():
            counts[split] += len(videos_by_source[source])
            for video in videos_by_source[source]:
                if video.split != split:
                    writer.put(video.model_copy(update={"split": split}))
    return counts


def _videos_of_selected_sources(selection: Selection, writer: Writer) -> dict[str, list[VideoRecord]]:
    """All videos of a source move together, whether they are selected or not."""
    representatives = _representative_sources(writer.base)
    selected = {representatives[key] for shard_slice in selection.shard_slices() for key in shard_slice.sources}
    if not selected:
        raise InvalidInput("No video matches the selection, so nothing was written.")
    videos = defaultdict(list)
    for identity in writer.base.identities():
        source = representatives[identity.source_key]
        video = writer.stored.get(identity.video_id) if source in selected else None
        if video:
            videos[source].append(video)
    return videos


def _representative_sources(manifest: Manifest) -> dict[str, str]:
    """For each source key the one that stands for it: the least of those that were imported from the same file."""
    keys_and_contents = [(video.source_key, video.fingerprint or video.source_key) for video in manifest.identities()]
    least_keys: dict[str, str] = {}
    representatives = {}
    for key, content in sorted(keys_and_contents):
        representatives[key] = least_keys.setdefault(content, key)
    return representatives


def _deal(strata: Mapping[tuple[str, ...], list[str]], fractions: Mapping[str, float], seed: int) -> dict[str, str]:
    """Each source's split."""
    assigned: dict[str, str] = {}
    dealt: Counter[str] = Counter()
    for _, sources in sorted(strata.items()):
        quotas = _quotas(len(sources), fractions, dealt)
        dealt.update(quotas)
        shuffled = sorted(sources, key=lambda source: text_hash(f"{seed}:{source}"))
        assigned |= zip(shuffled, quotas.elements(), strict=True)
    return assigned


def _quotas(source_count: int, fractions: Mapping[str, float], dealt: Counter[str]) -> Counter[str]:
    """A stratum's shares, rounded down. The sources left over go to the splits that are furthest behind overall."""
    exact = {split: fractions[split] * source_count for split in sorted(fractions)}
    quotas = Counter({split: int(share + _ROUNDING) for split, share in exact.items()})
    total = dealt.total() + source_count
    lag = {split: fractions[split] * total - dealt[split] - quotas[split] for split in exact}
    rounded_down = [split for split in exact if quotas[split] < exact[split] - _ROUNDING]
    rounded_down.sort(key=lambda split: -lag[split])
    left_over = source_count - quotas.total()
    quotas.update(rounded_down[:left_over])
    return quotas
