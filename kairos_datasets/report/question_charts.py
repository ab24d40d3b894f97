"""The paper's figures of questions, drawn for any corpus."""

from collections.abc import Iterator, Mapping

from kairos_datasets.report.bars import Bar, bar_chart, longest_first
from kairos_datasets.report.chart import GREY, PALETTE, Chart
from kairos_datasets.schema.records import TIER_LIMITS_S
from kairos_datasets.stats.results import UNKNOWN, QuestionStats, QuestionTotals

_TIER_LABELS = {tier: f"{tier} up to {limit_s:g} s" for tier, limit_s in TIER_LIMITS_S.items()} | {
    "T1": "T1 one moment",
    "T5": "T5 longer",
}
_LEVELS = {"A": "A perception", "B": "B within a shot", "C": "C across shots", "D": "D whole video"}
_LEVEL_COLOURS = dict(zip(_LEVELS, PALETTE, strict=False))
# Those with a star are what our generator asks under that code. The paper gives only the other three legibly.
_CAPABILITY_NAMES = {
    "A1": "setting*",
    "A2": "appearance*",
    "A3": "spatial relations*",
    "A4": "text on screen*",
    "A5": "audio comprehension",
    "B1": "change of state*",
    "B2": "action*",
    "B3": "order*",
    "B4": "cause*",
    "C1": "returning entity*",
    "C2": "narrative transition",
    "C3": "order*",
    "C4": "cause*",
    "C5": "counterfactual*",
    "D1": "narrative summarisation",
    "D2": "localisation*",
    "D3": "counting*",
}


def question_charts(questions: QuestionStats) -> Iterator[Chart]:
    review = questions["review"]
    if review["audited"] or review["reviewed"]:
        yield _funnel(questions)
    tiers = [Bar(_TIER_LABELS.get(name, name), totals["count"]) for name, totals in questions["tiers"].items()]
    if _has_labels(questions["tiers"]):
        yield bar_chart("question-tiers", "Tiers, by the length of the evidence", tiers, unit="Questions")
    has_levels = any(name in _CAPABILITY_NAMES for name in questions["capabilities"])
    if has_levels:
        yield _capabilities_by_level(questions["capabilities"])
    for axis in ("samplers", "capabilities", "benchmarks"):
        if _has_labels(questions[axis]) and not (axis == "capabilities" and has_levels):
            bars = longest_first([Bar(name, totals["count"]) for name, totals in questions[axis].items()])
            yield bar_chart(f"question-{axis}", axis.capitalize(), bars, unit="Questions")


def _has_labels(groups: Mapping[str, QuestionTotals]) -> bool:
    return any(name != UNKNOWN for name in groups)


def _funnel(questions: QuestionStats) -> Chart:
    review = questions["review"]
    steps = [Bar("All", questions["count"])]
    if review["audited"]:
        steps += [Bar("Audited", review["audited"]), Bar("Passed the audit", review["passed_audit"])]
    steps += [Bar("Reviewed", review["reviewed"]), Bar("Verified", review["verified"])]
    return bar_chart("question-funnel", "From generated to verified", steps, unit="Questions")


def _capabilities_by_level(capabilities: Mapping[str, QuestionTotals]) -> Chart:
    bars = [
        Bar(f"{code} {name}", capabilities[code]["count"], _LEVEL_COLOURS[code[0]])
        for code, name in _CAPABILITY_NAMES.items()
        if code in capabilities
    ]
    others = [
        Bar(name, totals["count"], GREY) for name, totals in capabilities.items() if name not in _CAPABILITY_NAMES
    ]
    key = {_LEVELS[level]: colour for level, colour in _LEVEL_COLOURS.items()} | {"No level": GREY}
    unit = "Questions. * The name is provisional."
    return bar_chart("question-capabilities", "Capabilities by level", bars + longest_first(others), unit=unit, key=key)
