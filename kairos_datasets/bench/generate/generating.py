"""Writing questions for a selection, until its quotas are met."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from kairos_datasets import progress
from kairos_datasets.bench.answers import plain
from kairos_datasets.bench.generate.balance import Balance
from kairos_datasets.bench.generate.drafts import PROMPT_VERSION, Unfit, prompt_for, read_draft
from kairos_datasets.bench.generate.samplers import SAMPLERS, Evidence, draw, finds_any
from kairos_datasets.bench.questions import AXES, all_items, store
from kairos_datasets.checks import check_names, whole_number
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import locate
from kairos_datasets.corpus.views.timed_text import TimedText, read_timed_text
from kairos_datasets.corpus.write.transaction import check_writable
from kairos_datasets.defaults import DEFAULT_CONCURRENCY, DEFAULT_MAX_TOKENS, DEFAULT_SEED
from kairos_datasets.errors import InvalidInput, ModelError, unknown_choice
from kairos_datasets.hashing import text_hash
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.subject import VideoSubject
from kairos_datasets.models import Model, NoAnswer, Reply
from kairos_datasets.schema.records import TIER_LIMITS_S, Label, Provenance, Question, Span, VideoRecord
from kairos_datasets.schema.taxonomy import find_domain

_CALLS_A_QUESTION = 4
# Fixed, so that the questions do not depend on the concurrency.
_CALLS_A_ROUND = 256
_VIDEOS_A_READ = 16
_MOST = 100_000_000


class _Job(NamedTuple):
    video: VideoRecord
    question_id: str
    evidence: Evidence


class _Quotas:
    """How many questions are there or being asked for, against how many are wanted."""

    def __init__(self, count: int | None, per_video: int, named: Mapping[str, int]) -> None:
        self.per_video = whole_number("The number of questions a video", per_video, _MOST)
        self.count = math.inf if count is None else whole_number("The count", count, _MOST)
        self.tiers, self.domains = dict[str, int](), dict[str, int]()
        for name, amount in named.items():
            amount = whole_number(f"The quota of {name}", amount, _MOST)
            if name.upper() in TIER_LIMITS_S:
                self.tiers[name.upper()] = amount
            elif name[:1] in "Tt" and name[1:].isdecimal():
                raise unknown_choice("tier", name, TIER_LIMITS_S)
            else:
                self.domains[find_domain(name)] = amount
        self.have, self.of_video = Counter[str | None](), Counter[str]()

    def add(self, video_id: str, domain: str, tier: str | None, amount: int = 1) -> None:
        self.of_video[video_id] += amount
        for name in ("all", domain, tier):
            self.have[name] += amount

    @property
    def lacking(self) -> int:
        groups = filter(None, (self.tiers, self.domains))
        gaps = (sum(max(0, amount - self.have[name]) for name, amount in group.items()) for group in groups)
        return max(0, int(min(self.count - self.have["all"], _MOST, *gaps)))

    def room(self, video_id: str, domain: str) -> float:
        in_domain = self.domains.get(domain, 0) - self.have[domain] if self.domains else math.inf
        return min(self.per_video - self.of_video[video_id], self.lacking, in_domain)

    def takes(self, tier: str) -> bool:
        return not self.tiers or self.have[tier] < self.tiers.get(tier, 0)

    def shortfall(self, have: Counter[str | None]) -> dict[str, int]:
        wanted = self.tiers | self.domains | ({} if self.count == math.inf else {"all": int(self.count)})
        return {name: amount - have[name] for name, amount in wanted.items() if amount > have[name]}


class _Run:
    def __init__(self, selection: Selection, benchmark: str, quotas: _Quotas, samplers: list[str], seed: int) -> None:
        self._selection, self._benchmark, self._quotas = selection, benchmark, quotas
        self._samplers, self._seed, self._balance = samplers, seed, Balance(seed)
        if quotas.domains:
            selection = selection.narrow(domain=list(quotas.domains))
        self._domains = {
            name: shard_slice.shard.domain for shard_slice in selection.shard_slices() for name in shard_slice.video_ids
        }
        self._tried, self._stems, self._uses = set[str](), set[tuple[str, str]](), Counter[str | None]()
        self.existing = 0
        for question in all_items(selection):
            if question.benchmark == benchmark:
                self.existing += 1
                quotas.add(question.video_id, question.domain, question.tier)
                self._tried.add(question.question_id)
                self._stems.add((question.video_id, plain(question.question)))
                self._uses[question.source_type] += 1
                if question.answer_index is not None:
                    self._balance.count(question.question, question.options, question.answer_index)
        self.wanted = min(
            quotas.lacking, sum(max(0, quotas.per_video - quotas.of_video[name]) for name in self._domains)
        )
        self.skipped: dict[str, set[str]] = {name: set() for name in samplers}

    def jobs(self) -> Iterator[_Job | None]:
        """Evidence to ask about, each counted against the quotas at once. None means: settle those first."""
        quotas, reader = self._quotas, self._selection.reader
        order = sorted(self._domains, key=lambda name: text_hash(f"{self._seed} {name}"))
        while order:
            tried, spent = len(self._tried), set[str]()
            left = Counter(self._domains[name] for name in order)
            for group in itertools.batched(order, _VIDEOS_A_READ, strict=False):
                full = [name for name in group if quotas.room(name, self._domains[name]) <= 0]
                left.subtract(self._domains[name] for name in full)
                for timed_text in read_timed_text(locate(reader, reader.manifest(), set(group) - set(full))):
                    name, domain = timed_text.video.video_id, timed_text.video.domain
                    # What is still wanted is spread over the videos still to come.
                    share = quotas.lacking / left.total()
                    if quotas.domains:
                        share = (quotas.domains[domain] - quotas.have[domain]) / left[domain]
                    left[domain] -= 1
                    count = max(0, int(min(math.ceil(share), quotas.room(name, domain))))
                    found = list(itertools.islice(self._of_video(timed_text), count))
                    # A video that had nothing for the quotas as they stood may have, once some replies are refused.
                    is_spent = len(found) < count and not quotas.tiers
                    spent |= {name} if is_spent else set()
                    yield from found
            if len(self._tried) == tried:
                return
            yield None
            order = [name for name in order if name not in spent and quotas.room(name, self._domains[name]) > 0]
            order.sort(key=quotas.of_video.__getitem__)

    def _of_video(self, timed_text: TimedText) -> Iterator[_Job]:
        video, sources = timed_text.video, {name: draw(name, timed_text, self._seed) for name in self._samplers}
        unused = set(sources)
        for name in (name for name in self._samplers if not finds_any(name, timed_text)):
            self.skipped[name].add(video.video_id)
        while sources:
            name = min(sources, key=lambda name: self._uses[name])
            if (evidence := next(sources[name], None)) is None:
                self.skipped[name].update([video.video_id] if name in unused else [])
                del sources[name]
                continue
            unused.discard(name)
            digest = text_hash(repr((video.video_id, evidence.spans, evidence.subject)), 8)
            question_id = f"{video.video_id[:200]}_{name}_{digest}"
            if question_id not in self._tried and self._quotas.takes(evidence.tier):
                self._tried.add(question_id)
                self._uses[name] += 1
                self._quotas.add(video.video_id, video.domain, evidence.tier)
                yield _Job(video, question_id, evidence)

    def accept(self, job: _Job, reply: Reply | NoAnswer, maker: str) -> Question:
        if isinstance(reply, NoAnswer):
            # The same evidence would most likely end the same way, so other evidence takes its place.
            raise Unfit(f"reply was {reply.kind}")
        draft = read_draft(reply.text, job.evidence)
        if (stem := (job.video.video_id, plain(draft.question))) in self._stems:
            raise Unfit("repeated question")
        options, place = self._balance.arrange(draft)
        self._stems.add(stem)
        return Question(
            video_id=job.video.video_id,
            domain=job.video.domain,
            question_id=job.question_id,
            benchmark=self._benchmark,
            question=draft.question,
            options=options,
            answer_index=place,
            answer=draft.answer,
            reasoning=draft.reasoning,
            evidence=[Span(start=start, end=end) for start, end in job.evidence.spans],
            tier=job.evidence.tier,
            capability=job.evidence.capability,
            source_type=job.evidence.sampler,
            labels=[Label(name="made_by", value=f"model-labelled by {maker}")],
        )


def generate(
    selection: Selection,
    resolver: VideoResolver,
    corpus: CorpusName,
    model: str | Model,
    *,
    benchmark: str = "generated",
    count: int | None = None,
    per_video: int = 10,
    quotas: Mapping[str, int] | None = None,
    samplers: str | Sequence[str] | None = None,
    seed: int = DEFAULT_SEED,
    concurrency: int = DEFAULT_CONCURRENCY,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    effort: str | None = None,
    dry_run: bool = False,
) -> dict[str, Any]:
    names = list(dict.fromkeys(map(str.lower, [samplers] if isinstance(samplers, str) else samplers or SAMPLERS)))
    check_names("sampler", names, SAMPLERS)
    if not 0 < len(benchmark) <= 255 or not benchmark.isprintable():
        raise InvalidInput("The benchmark's name must be 1 to 255 printable characters.")
    if not dry_run:
        check_writable(corpus)
    model, wanted = Model.of(model, concurrency, effort), _Quotas(count, per_video, quotas or {})
    run = _Run(selection.held(), benchmark, wanted, names, seed)
    made, rejected, errors, calls = list[Question](), Counter[str](), Counter[str](), 0
    have = wanted.have.copy()
    for jobs in _rounds(run.jobs(), run.wanted * _CALLS_A_QUESTION):
        calls += len(jobs)
        if dry_run:
            continue
        progress.listener.get()("Questions", len(made), run.wanted)
        prompts = [
            replace(
                prompt_for(job.evidence, max_tokens), subject=VideoSubject(resolver, job.video, shows_pictures=False)
            )
            for job in jobs
        ]
        replies = model.ask_all(prompts, model.name)
        for job, reply in zip(jobs, list(replies), strict=True):
            if isinstance(reply, ModelError) and not isinstance(reply, NoAnswer):
                # It keeps its place, so that a rerun asks for the same question.
                errors[str(reply)] += 1
                continue
            try:
                made.append(run.accept(job, reply, model.name))
                have.update(["all", job.video.domain, job.evidence.tier])
            except Unfit as why:
                rejected[str(why)] += 1
                wanted.add(job.video.video_id, job.video.domain, job.evidence.tier, -1)
    if run.wanted and not calls and not run.existing:
        raise InvalidInput(
            "No sampler finds evidence of the kind wanted in these videos. They need descriptions or captions; "
            "see `kairos annotate` and `kairos import`."
        )
    used = {} if dry_run else model.settings()
    settings = json.dumps({"prompt_version": PROMPT_VERSION, "seed": seed, "max_tokens": max_tokens, **used})
    added = (
        store(corpus, new=made, made_by=Provenance(layer="qa", made_by=model.name, settings=settings)) if made else 0
    )
    return {
        "benchmark": benchmark,
        "generated": added,
        "existing": run.existing,
        "wanted": run.wanted,
        "calls": calls,
        **{axis: _tally(getattr(question, field) for question in made) for axis, field in AXES.items()},
        "rejected": dict(rejected.most_common()),
        "skipped": {name: len(videos) for name, videos in run.skipped.items() if videos},
        "shortfall": (wanted.shortfall(wanted.have if dry_run else have)),
        "failed": errors.total(),
        "errors": dict(errors.most_common(5)),
        "usage": dict(model.usage),
        "settings": used,
    }


def _tally(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items()))


def _rounds(planned: Iterator[_Job | None], most: int) -> Iterator[list[_Job]]:
    jobs: list[_Job] = []
    for job in planned:
        jobs += [job] if job else []
        if jobs and (job is None or len(jobs) == min(most, _CALLS_A_ROUND)):
            most -= len(jobs)
            yield jobs
            jobs = []
        if most <= 0:
            return
