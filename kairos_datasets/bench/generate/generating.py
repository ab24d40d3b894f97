"""Writing questions for a selection, until its quotas are met."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence

from kairos_datasets import progress
from kairos_datasets.bench.answers import plain
from kairos_datasets.bench.axes import by_axis
from kairos_datasets.bench.generate.balance import Balance
from kairos_datasets.bench.generate.drafts import PROMPT_VERSION, UnfitDraft, prompt_for, read_draft
from kairos_datasets.bench.generate.planning import PlannedQuestion, Planner
from kairos_datasets.bench.generate.quotas import Quotas
from kairos_datasets.bench.generate.results import Generation
from kairos_datasets.bench.generate.samplers import SAMPLERS
from kairos_datasets.bench.questions import QuestionRow, all_items, commonest
from kairos_datasets.bench.storing import store
from kairos_datasets.checks import one_of
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.write.transaction import check_writable
from kairos_datasets.errors import InvalidInput, ModelError
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.subject import VideoSubject
from kairos_datasets.models import Effort, Model, ModelLike, ModelPool, NoAnswer, Reply
from kairos_datasets.schema.records import Label, Provenance, Question, Span


class _Drafts:
    """Turns replies into questions, refusing those that are unfit, repeat a question or upset the balance."""

    def __init__(self, benchmark: str, existing: Sequence[QuestionRow], made_by: str, seed: int) -> None:
        self._benchmark = benchmark
        self._made_by = made_by
        self._stems = {(question.video_id, plain(question.question)) for question in existing}
        self._balance = Balance(seed)
        for question in existing:
            if question.answer_index is not None:
                self._balance.count(question.question, question.options, question.answer_index)

    def accept(self, planned: PlannedQuestion, reply: Reply | NoAnswer) -> Question:
        if isinstance(reply, NoAnswer):
            # The same evidence would most likely end the same way, so other evidence takes its place.
            raise UnfitDraft(f"reply was {reply.kind}")
        video, question_id, evidence = planned
        draft = read_draft(reply.text, evidence)
        stem = video.video_id, plain(draft.question)
        if stem in self._stems:
            raise UnfitDraft("repeated question")
        options, answer_index = self._balance.arrange(draft)
        self._stems.add(stem)
        return Question(
            video_id=video.video_id,
            domain=video.domain,
            question_id=question_id,
            benchmark=self._benchmark,
            question=draft.question,
            options=options,
            answer_index=answer_index,
            answer=draft.answer,
            reasoning=draft.reasoning,
            evidence=[Span(start=start, end=end) for start, end in evidence.spans],
            tier=evidence.tier,
            capability=evidence.capability,
            source_type=evidence.sampler,
            labels=[Label(name="made_by", value=f"model-labelled by {self._made_by}")],
        )


def generate(
    selection: Selection,
    resolver: VideoResolver,
    corpus: CorpusName,
    model: ModelLike,
    *,
    benchmark: str,
    count: int | None,
    per_video: int,
    quotas: Mapping[str, int] | None,
    samplers: str | Sequence[str] | None,
    seed: int,
    concurrency: int,
    max_tokens: int,
    effort: Effort | None,
    dry_run: bool,
) -> Generation:
    sampler_names = _sampler_names(samplers)
    if not 0 < len(benchmark) <= 255 or not benchmark.isprintable():
        raise InvalidInput("The benchmark's name must be 1 to 255 printable characters.")
    if not dry_run:
        check_writable(corpus)
    writer = ModelPool(concurrency).get(model, effort)
    limits = Quotas(count, per_video, quotas or {})
    if limits.samplers:
        sampler_names = [name for name in sampler_names if name in limits.samplers]
    # Questions that a label hides still count against the quotas.
    selection = selection.with_all_questions().held()
    if limits.domains:
        selection = selection.narrow(domain=list(limits.domains))
    existing = [question for question in all_items(selection) if question.benchmark == benchmark]
    planner = Planner(selection, existing, limits, sampler_names, seed)
    drafts = _Drafts(benchmark, existing, writer.name, seed)

    questions: list[Question] = []
    rejected = Counter[str]()
    failures: list[tuple[PlannedQuestion, ModelError]] = []
    calls = 0
    for batch in planner.rounds():
        calls += len(batch)
        if dry_run:
            continue
        progress.listener.get()("Questions", len(questions), planner.wanted)
        for planned, reply in zip(batch, _ask(resolver, writer, batch, max_tokens), strict=True):
            if isinstance(reply, ModelError) and not isinstance(reply, NoAnswer):
                failures.append((planned, reply))
                continue
            try:
                questions.append(drafts.accept(planned, reply))
            except UnfitDraft as reason:
                rejected[str(reason)] += 1
                planner.give_up(planned)
    if planner.wanted and not calls and not existing:
        raise InvalidInput(
            "No sampler finds evidence of the kind wanted in these videos. They need descriptions or captions, from "
            "`kairos annotate` or `kairos import`. Wrong options are made from other parts of a video, so one short "
            "shot is not enough."
        )
    # Failed calls keep their room until now, so that a rerun asks for the same questions.
    for planned, _ in failures:
        planner.give_up(planned)

    added = 0
    if questions:
        settings = {"prompt_version": PROMPT_VERSION, "seed": seed, "max_tokens": max_tokens, **writer.settings()}
        made_by = Provenance(layer="qa", made_by=writer.name, settings=json.dumps(settings))
        added = store(corpus, new=questions, made_by=made_by)
    return {
        "benchmark": benchmark,
        "generated": added,
        "existing": len(existing),
        "wanted": planner.wanted,
        "calls": calls,
        **by_axis(((question, question) for question in questions), len),
        "rejected": dict(rejected.most_common()),
        "skipped": {sampler: len(videos) for sampler, videos in planner.skipped_videos.items() if videos},
        "shortfall": limits.shortfall(),
        "failed": len(failures),
        "errors": commonest(str(error) for _, error in failures),
        "usage": writer.usage,
        "settings": writer.settings(),
    }


def _sampler_names(samplers: str | Sequence[str] | None) -> list[str]:
    given = [samplers] if isinstance(samplers, str) else samplers or list(SAMPLERS)
    return list(dict.fromkeys(one_of("sampler", name, SAMPLERS) for name in given))


def _ask(
    resolver: VideoResolver, writer: Model, batch: Sequence[PlannedQuestion], max_tokens: int
) -> list[Reply | ModelError]:
    prompts = []
    for planned in batch:
        subject = VideoSubject(resolver, planned.video, shows_pictures=False)
        prompts.append(prompt_for(planned.evidence, max_tokens, subject))
    return list(writer.ask_all(prompts, writer.name))
