"""How many questions are wanted: in all, for each video, and in each tier, sampler and domain."""

import math
from collections import Counter
from collections.abc import Mapping

from kairos_datasets.bench.generate.samplers import SAMPLERS
from kairos_datasets.checks import whole_number
from kairos_datasets.errors import unknown_choice
from kairos_datasets.schema.records import TIER_LIMITS_S
from kairos_datasets.schema.taxonomy import find_domain

_MOST_QUESTIONS = 100_000_000
_TOTAL = "all"


class Quotas:
    """Counts the questions that are stored or being asked for, against those that are wanted."""

    def __init__(self, count: int | None, per_video: int, named: Mapping[str, int]) -> None:
        self._per_video = whole_number("The number of questions a video", per_video, _MOST_QUESTIONS)
        self._total = None if count is None else whole_number("The count", count, _MOST_QUESTIONS)
        self.tiers: dict[str, int] = {}
        self.samplers: dict[str, int] = {}
        self.domains: dict[str, int] = {}
        for name, given in named.items():
            amount = whole_number(f"The quota of {name}", given, _MOST_QUESTIONS)
            if name.upper() in TIER_LIMITS_S:
                self.tiers[name.upper()] = amount
            elif name.lower() in SAMPLERS:
                self.samplers[name.lower()] = amount
            elif name[:1] in "Tt" and name[1:].isdecimal():
                raise unknown_choice("tier", name, TIER_LIMITS_S)
            else:
                self.domains[find_domain(name)] = amount
        self._counts = Counter[str | None]()
        self.video_counts = Counter[str]()

    def count(self, video_id: str, domain: str, tier: str | None, sampler: str | None, amount: int = 1) -> None:
        self.video_counts[video_id] += amount
        for name in (_TOTAL, domain, tier, sampler):
            self._counts[name] += amount

    @property
    def lacking(self) -> int:
        """How many more questions the total, the tiers, the samplers and the domains all allow."""
        limits = [(self._total or _MOST_QUESTIONS) - self._counts[_TOTAL]]
        for quotas in (self.tiers, self.samplers, self.domains):
            if quotas:
                limits.append(sum(self._gaps(quotas).values()))
        return max(0, min(limits))

    def lacking_in_domain(self, domain: str) -> float:
        if not self.domains:
            return math.inf
        return self.domains.get(domain, 0) - self._counts[domain]

    def lacking_in_video(self, video_id: str) -> int:
        return max(0, self._per_video - self.video_counts[video_id])

    def room(self, video_id: str, domain: str) -> int:
        """How many more questions a video may get."""
        return max(0, int(min(self.lacking_in_video(video_id), self.lacking, self.lacking_in_domain(domain))))

    def takes(self, tier: str, sampler: str) -> bool:
        return self._has_room(self.tiers, tier) and self._has_room(self.samplers, sampler)

    def _has_room(self, quotas: Mapping[str, int], name: str) -> bool:
        return not quotas or self._counts[name] < quotas.get(name, 0)

    def shortfall(self) -> dict[str, int]:
        total = {_TOTAL: self._total} if self._total else {}
        return self._gaps(self.tiers | self.samplers | self.domains | total)

    def _gaps(self, quotas: Mapping[str, int]) -> dict[str, int]:
        return {name: amount - self._counts[name] for name, amount in quotas.items() if amount > self._counts[name]}
