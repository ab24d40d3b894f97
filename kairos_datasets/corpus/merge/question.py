"""Combining two versions of one question, so that verdicts stay for as long as what they judged does."""

from collections import Counter

import pyarrow as pa

from kairos_datasets.corpus.merge.layer import Combined, Makers, Row, stated
from kairos_datasets.corpus.merge.policy import Policy
from kairos_datasets.corpus.merge.verdicts import (
    VERDICT_COLUMNS,
    WORDING,
    count_verdicts,
    unite_verdicts,
    without_verdicts_of,
)

_DETAILS = ("reasoning", "evidence", "keyframes", "capability", "source_type")
_NOT_CONTENT = {"_origin", *VERDICT_COLUMNS}


def combine_question(stored: pa.Table, incoming: pa.Table, policy: Policy) -> Combined:
    if len(stored) != 1 or len(incoming) != 1:
        # An id that is used twice breaks a rule, which names the rows.
        return Combined(incoming, "incoming", is_conflict=False)
    was = stored.to_pylist()[0]
    now = incoming.to_pylist()[0]
    stated_by_both = (stated(was).keys() & stated(now).keys()) - _NOT_CONTENT
    differing = {name for name in stated_by_both if was[name] != now[name]}
    is_another_question = not differing.isdisjoint(WORDING)
    gains_options = bool(now["options"]) and not was["options"]
    is_reworded = is_another_question or gains_options

    question = _content(was, now, policy, is_another_question=is_another_question)
    combined = Combined(incoming, _makers(question, was, now, is_reworded), is_conflict=bool(differing))
    if policy.on_difference == "keep" and differing:
        combined.left_out["differing question"] += 1
    combined.losses.values += _lost_details(was, question)

    if not is_reworded:
        verdicts, displaced = unite_verdicts(was, now, overwrite=policy.overwrites_verdicts)
        question |= verdicts
        if policy.overwrites_verdicts:
            combined.losses.values += displaced
        else:
            combined.left_out += displaced
    elif all(question[name] == was[name] for name in WORDING):
        combined.voided_verdicts = count_verdicts(now)
    else:
        combined.voided_verdicts = count_verdicts(was)
        # An export in which a question was edited still lists the verdicts on the old wording.
        own = {name: now[name] for name in VERDICT_COLUMNS}
        question |= own if policy.is_merge else without_verdicts_of(was, now)
    combined.rows = pa.Table.from_pylist([question], incoming.schema)
    return combined


def _content(was: Row, now: Row, policy: Policy, *, is_another_question: bool) -> Row:
    """One version's values, with the other's where it says nothing, unless they are different questions."""
    if policy.on_difference == "keep":
        return dict(was) if is_another_question else now | stated(was)
    if policy.on_difference == "update":
        labels = {label["name"]: label for label in [*was["labels"], *now["labels"]]}
        return was | stated(now) | {"labels": list(labels.values())}
    return dict(now) if is_another_question else was | stated(now)


def _makers(question: Row, was: Row, now: Row, is_reworded: bool) -> Makers:
    names = question.keys() - _NOT_CONTENT
    if all(question[name] == was[name] for name in names):
        return "stored"
    if is_reworded and all(question[name] == now[name] for name in names):
        return "incoming"
    return "both"


def _lost_details(was: Row, question: Row) -> Counter[str]:
    cleared = stated(was).keys() - stated(question).keys()
    lost = Counter(f"{name} value" for name in _DETAILS if name in cleared)
    names = {label["name"] for label in question["labels"]}
    lost["label"] = sum(label["name"] not in names for label in was["labels"])
    return +lost
