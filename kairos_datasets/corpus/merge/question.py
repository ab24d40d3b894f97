"""Combining two versions of one question, so that verdicts stay for as long as what they judged does."""

from collections import Counter

import pyarrow as pa

from kairos_datasets.corpus.merge.labels import differing_names, grouped, overlaid, ungrouped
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
    old = stored.to_pylist()[0]
    new = incoming.to_pylist()[0]
    differing = _differing_columns(old, new)
    is_another_question = not differing.isdisjoint(WORDING)
    gains_options = bool(new["options"]) and not old["options"]
    is_reworded = is_another_question or gains_options

    question = _content(old, new, policy, differing)
    combined = Combined(incoming, _makers(question, old, new, is_reworded), is_conflict=bool(differing))
    if policy.on_difference == "keep" and differing:
        combined.left_out["differing question"] += 1
    combined.losses.values += _lost_details(old, question)

    if not is_reworded:
        verdicts, displaced = unite_verdicts(old, new, overwrite=policy.overwrites_verdicts)
        question |= verdicts
        if policy.overwrites_verdicts:
            combined.losses.values += displaced
        else:
            combined.left_out += displaced
    elif all(question[name] == old[name] for name in WORDING):
        combined.voided_verdicts = count_verdicts(new)
    else:
        combined.voided_verdicts = count_verdicts(old)
        if policy.is_merge:
            question |= {name: new[name] for name in VERDICT_COLUMNS}
        else:
            # An export in which a question was edited still lists the verdicts on the old wording.
            question |= without_verdicts_of(old, new)
    combined.rows = pa.Table.from_pylist([question], incoming.schema)
    return combined


def _differing_columns(old: Row, new: Row) -> set[str]:
    """Those in which the versions contradict each other. Saying more is no contradiction."""
    stated_by_both = (stated(old).keys() & stated(new).keys()) - _NOT_CONTENT
    differing = {name for name in stated_by_both - {"labels"} if old[name] != new[name]}
    if differing_names(grouped(old["labels"]), grouped(new["labels"])):
        differing.add("labels")
    return differing


def _content(old: Row, new: Row, policy: Policy, differing: set[str]) -> Row:
    """One version's values, with the other's where it says nothing, unless they are different questions."""
    is_another_question = not differing.isdisjoint(WORDING)
    if policy.on_difference == "keep":
        if is_another_question:
            return dict(old)
        return new | stated(old) | {"labels": _united_labels(old, new, overwrite=False)}
    # A write that will be refused is laid as a replacement, so that its error can say what that would cost.
    is_replaced = policy.on_difference == "replace" or (policy.on_difference == "refuse" and differing)
    if not is_replaced:
        return old | stated(new) | {"labels": _united_labels(old, new, overwrite=True)}
    return dict(new) if is_another_question else old | stated(new)


def _united_labels(old: Row, new: Row, *, overwrite: bool) -> list[dict[str, str]]:
    stored = grouped(old["labels"])
    incoming = grouped(new["labels"])
    united = overlaid(stored, incoming, differing_names(stored, incoming) if overwrite else ())
    # Grouping may reorder labels, which must not count as a change.
    return list(old["labels"]) if united == stored else ungrouped(united)


def _makers(question: Row, old: Row, new: Row, is_reworded: bool) -> Makers:
    names = question.keys() - _NOT_CONTENT
    if all(question[name] == old[name] for name in names):
        return "stored"
    if is_reworded and all(question[name] == new[name] for name in names):
        return "incoming"
    return "both"


def _lost_details(old: Row, question: Row) -> Counter[str]:
    cleared = stated(old).keys() - stated(question).keys()
    lost = Counter(f"{name} value" for name in _DETAILS if name in cleared)
    names = {label["name"] for label in question["labels"]}
    lost["label"] = sum(label["name"] not in names for label in old["labels"])
    return +lost
