"""Choosing the evidence to ask about, so that quotas are met and samplers and videos take turns."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kairos_datasets.bench.generate.evidence import Evidence, draw_evidence, has_evidence
from kairos_datasets.bench.generate.quotas import Quotas
from kairos_datasets.bench.questions import QuestionRow
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import locate
from kairos_datasets.corpus.views.timed_text import TimedText, read_timed_text
from kairos_datasets.hashing import text_hash
from kairos_datasets.schema.records import VideoRecord

_MOST_CALLS_A_QUESTION = 4
# This is fixed, so that the questions do not depend on the concurrency.
_CALLS_A_ROUND = 256
_VIDEOS_A_READ = 16


class PlannedQuestion(NamedTuple):
    video: VideoRecord
    question_id: str
    evidence: Evidence


class Planner:
    """Counts each planned question against the quotas at once. ``give_up`` frees its room for another."""

    def __init__(
        self, selection: Selection, existing: Sequence[QuestionRow], quotas: Quotas, samplers: Sequence[str], seed: int
    ) -> None:
        self._reader = selection.reader
        self._quotas = quotas
        self._samplers = samplers
        self._seed = seed
        self._domain_of: dict[str, str] = {}
        for shard_slice in selection.shard_slices():
            self._domain_of |= dict.fromkeys(shard_slice.video_ids, shard_slice.shard.domain)
        self._used_ids = {question.question_id for question in existing}
        self._sampler_uses = Counter(question.source_type for question in existing)
        self._exhausted_videos: set[str] = set()
        for question in existing:
            quotas.count(question.video_id, question.domain, question.tier, question.source_type)
        room_in_videos = sum(quotas.lacking_in_video(video_id) for video_id in self._domain_of)
        self.wanted = min(quotas.lacking, room_in_videos)
        self.skipped_videos: dict[str, set[str]] = {sampler: set() for sampler in samplers}
        """For each sampler, the videos in which it finds no evidence."""

    def give_up(self, planned: PlannedQuestion) -> None:
        evidence = planned.evidence
        self._quotas.count(planned.video.video_id, planned.video.domain, evidence.tier, evidence.sampler, -1)

    def rounds(self) -> Iterator[list[PlannedQuestion]]:
        """Batches to ask for. Each is planned only when it is needed, so it makes up for what was given up."""
        calls_left = self.wanted * _MOST_CALLS_A_QUESTION
        video_ids = sorted(self._domain_of, key=lambda video_id: text_hash(f"{self._seed} {video_id}"))
        while video_ids and calls_left:
            calls_before = calls_left
            planned = self._pass_through(video_ids)
            while batch := list(itertools.islice(planned, min(calls_left, _CALLS_A_ROUND))):
                calls_left -= len(batch)
                yield batch
            if calls_left == calls_before:
                return
            video_ids = [name for name in video_ids if name not in self._exhausted_videos and self._room(name)]
            video_ids.sort(key=lambda video_id: self._quotas.video_counts[video_id])

    def _room(self, video_id: str) -> int:
        return self._quotas.room(video_id, self._domain_of[video_id])

    def _pass_through(self, video_ids: Sequence[str]) -> Iterator[PlannedQuestion]:
        videos_to_come = Counter(self._domain_of[video_id] for video_id in video_ids)
        for group in itertools.batched(video_ids, _VIDEOS_A_READ, strict=False):
            full = {video_id for video_id in group if not self._room(video_id)}
            videos_to_come.subtract(self._domain_of[video_id] for video_id in full)
            for timed_text in read_timed_text(locate(self._reader, self._reader.manifest(), set(group) - full)):
                video = timed_text.video
                count = min(self._fair_share(video.domain, videos_to_come), self._room(video.video_id))
                videos_to_come[video.domain] -= 1
                planned = list(itertools.islice(self._plan_video(timed_text), count))
                # Evidence that a quota kept out may be wanted later, once some drafts are refused.
                if len(planned) < count and not (self._quotas.tiers or self._quotas.samplers):
                    self._exhausted_videos.add(video.video_id)
                yield from planned

    def _fair_share(self, domain: str, videos_to_come: Counter[str]) -> int:
        """What is still wanted is spread over the videos still to come."""
        if self._quotas.domains:
            return max(0, math.ceil(self._quotas.lacking_in_domain(domain) / videos_to_come[domain]))
        return math.ceil(self._quotas.lacking / videos_to_come.total())

    def _plan_video(self, timed_text: TimedText) -> Iterator[PlannedQuestion]:
        """New questions, each from the sampler that has been used least."""
        video = timed_text.video
        for sampler in self._samplers:
            if not has_evidence(sampler, timed_text):
                self.skipped_videos[sampler].add(video.video_id)
        supplies = {sampler: draw_evidence(sampler, timed_text, self._seed) for sampler in self._samplers}
        fruitful = set()
        while supplies:
            sampler = min(supplies, key=lambda name: self._sampler_uses[name])
            evidence = next(supplies[sampler], None)
            if evidence is None:
                if sampler not in fruitful:
                    self.skipped_videos[sampler].add(video.video_id)
                del supplies[sampler]
                continue
            fruitful.add(sampler)
            digest = text_hash(repr((video.video_id, evidence.spans, evidence.subject)), 8)
            question_id = f"{video.video_id[:200]}_{sampler}_{digest}"
            if question_id not in self._used_ids and self._quotas.takes(evidence.tier, sampler):
                self._used_ids.add(question_id)
                self._sampler_uses[sampler] += 1
                self._quotas.count(video.video_id, video.domain, evidence.tier, sampler)
                yield PlannedQuestion(video, question_id, evidence)
