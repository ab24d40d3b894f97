"""Each benchmark's protocol: how its questions are asked, and which figures are reported for it."""

import re
from dataclasses import dataclass, replace
from typing import Literal, cast, get_args

from kairos_datasets.bench.evaluate.grounding import SpanRule
from kairos_datasets.checks import one_of
from kairos_datasets.errors import InvalidInput, unknown_choice

ProtocolName = Literal[
    "kairos",
    "videomme",
    "videomme-v2",
    "mlvu",
    "longvideobench",
    "lvbench",
    "cgbench",
    "cgbench-grounding",
    "egoschema",
    "nextqa",
    "nextgqa",
    "charades-sta",
    "qvhighlights",
]
Metric = Literal["accuracy", "m_avg", "group_score", "acc_gqa", "miou", "map"]
SubtitleRule = Literal["timed", "joined", "at_frames", "interleaved"]

PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")
_PLACEHOLDER_NAMES = ("question", "options", "frames", "subtitles", "subtitle_text")


@dataclass(frozen=True, kw_only=True)
class Protocol:
    name: ProtocolName
    answer_template: str | None = None
    """The prompt for the answer. None where a question is only a sentence to find in the video."""
    span_template: str | None = None
    """The prompt for the span, which is a call of its own."""
    option_form: str = "{letter}. {text}"
    subtitle_rule: SubtitleRule = "at_frames"
    asks_on_clues: bool = False
    """Whether the question is asked once more, with frames from its evidence alone."""
    is_open: bool = False
    """Whether the options are withheld, so that a judge must grade the answer."""
    is_custom: bool = False
    """Whether a template is the user's."""
    headline: Metric = "accuracy"
    span_rule: SpanRule = "first"
    breakdowns: tuple[str, ...] = ()


_KAIROS = Protocol(
    name="kairos",
    answer_template=(
        "{frames}{subtitles}Question: {question}\n{options}\n\n"
        'Reply with the letter of the best option, as "Answer: X".'
    ),
    subtitle_rule="timed",
    breakdowns=("tier", "capability", "sampler", "domain"),
)
OPEN_ENDED = replace(
    _KAIROS, answer_template="{frames}{subtitles}Question: {question}\n\nAnswer in one or two sentences.", is_open=True
)
_LETTER_LAST = "{subtitles}{question}\n{options}\nReply with the letter of the right option and nothing else."
_BRACKETED = "({letter}) {text}"
_ONE_SPAN = 'Reply with one span, in the form "From START to END seconds".'
_SEVERAL_SPANS = "Reply with a JSON list of [start, end] pairs in seconds"
_CGBENCH = Protocol(
    name="cgbench",
    answer_template=(
        "{subtitles}Pick the option that the video shows to be right.\n{question}\n{options}\n"
        "Reply with its letter and nothing else."
    ),
    span_rule="union",
    breakdowns=("duration_range", "domain", "sub_category"),
)
_NEXTQA = Protocol(name="nextqa", answer_template=_LETTER_LAST, breakdowns=("type",))

_ALL = (
    _KAIROS,
    Protocol(
        name="videomme",
        answer_template=(
            "{subtitles}Pick the option that best answers this question about the video, and give only its letter.\n"
            "{question}\n{options}\nLetter of the best option:"
        ),
        breakdowns=("duration", "domain", "sub_category", "task_type"),
    ),
    Protocol(
        name="videomme-v2",
        answer_template=(
            "{subtitles}Question: {question}\n{options}\n"
            "Pick the option that best answers this question about the video, and give only its letter."
        ),
        subtitle_rule="joined",
        headline="group_score",
        breakdowns=("group_type", "level", "second_head", "third_head"),
    ),
    Protocol(
        name="mlvu",
        answer_template="{subtitles}{question}\n{options}\nName the one option that fits best.\nAnswer: (",
        option_form=_BRACKETED,
        headline="m_avg",
        breakdowns=("question_type",),
    ),
    Protocol(
        name="longvideobench",
        answer_template=_LETTER_LAST,
        subtitle_rule="interleaved",
        breakdowns=("duration_group", "question_category"),
    ),
    Protocol(name="lvbench", answer_template=_LETTER_LAST, option_form=_BRACKETED, breakdowns=("question_type",)),
    _CGBENCH,
    replace(
        _CGBENCH,
        name="cgbench-grounding",
        span_template=(
            "{frames}{subtitles}{question}\n{options}\n"
            f"Which parts of the video hold the clues to the answer? {_SEVERAL_SPANS}."
        ),
        asks_on_clues=True,
    ),
    Protocol(name="egoschema", answer_template=_LETTER_LAST),
    _NEXTQA,
    replace(
        _NEXTQA,
        name="nextgqa",
        span_template="{frames}{subtitles}{question}\n{options}\nWhen does the video show the answer? " + _ONE_SPAN,
        headline="acc_gqa",
    ),
    Protocol(
        name="charades-sta",
        span_template='{frames}{subtitles}When does this happen in the video: "{question}"\n' + _ONE_SPAN,
        headline="miou",
    ),
    Protocol(
        name="qvhighlights",
        span_template=(
            '{frames}{subtitles}Find every part of the video that shows this: "{question}"\n'
            f"{_SEVERAL_SPANS}, the surest first."
        ),
        headline="map",
        span_rule="ranked",
    ),
)
PROTOCOLS = {protocol.name: protocol for protocol in _ALL}
# Benchmarks' names are compared by their letters and digits, so that "Video-MME" is videomme.
_BY_BENCHMARK = {re.sub(r"\W", "", name): protocol for name, protocol in PROTOCOLS.items()}
_BY_BENCHMARK["haystacklvbench"] = PROTOCOLS["longvideobench"]


def checked_protocol(name: str) -> ProtocolName:
    return cast(ProtocolName, one_of("protocol", name, get_args(ProtocolName)))


def default_protocol(benchmark: str, *, has_evidence: bool, has_answers: bool) -> Protocol:
    """The protocol of a benchmark's name. Any other gets the Kairos paper's, or Charades-STA's if it has only spans."""
    protocol = _BY_BENCHMARK.get(re.sub(r"[\W_]", "", benchmark.casefold()))
    if protocol is None:
        return PROTOCOLS["charades-sta"] if has_evidence and not has_answers else _KAIROS
    # One importer reads both NExT-QA and NExT-GQA.
    if protocol.name == "nextgqa" and not has_evidence:
        return _NEXTQA
    return protocol


def with_templates(protocol: Protocol, template: str | None, span_template: str | None, *, subtitles: bool) -> Protocol:
    """The protocol in a user's words. ``template`` is its first prompt, and ``span_template`` the one for the span."""
    if template is None and span_template is None:
        return protocol
    if span_template is not None and protocol.span_template is None:
        raise InvalidInput(f"The protocol {protocol.name} asks for no span, so it takes no span template.")
    needs_subtitles = subtitles and protocol.subtitle_rule != "interleaved"
    for text in (template, span_template):
        if text is not None:
            _check_template(text, needs_subtitles=needs_subtitles)
    if protocol.answer_template is None:
        return replace(protocol, span_template=span_template or template, is_custom=True)
    return replace(
        protocol,
        answer_template=template or protocol.answer_template,
        span_template=span_template or protocol.span_template,
        is_custom=True,
    )


def _check_template(template: str, *, needs_subtitles: bool) -> None:
    names = PLACEHOLDER.findall(template)
    for name in names:
        if name not in _PLACEHOLDER_NAMES:
            raise unknown_choice("placeholder", name, _PLACEHOLDER_NAMES)
    if "question" not in names:
        raise InvalidInput("The template has no {question}, so the model would not see the question.")
    if needs_subtitles and "subtitles" not in names and "subtitle_text" not in names:
        raise InvalidInput(
            "The template has no {subtitles} or {subtitle_text}, so the model would not see the subtitles."
        )
