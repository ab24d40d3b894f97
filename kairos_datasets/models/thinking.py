"""How hard a model is asked to think, how many tokens it gets, and how its thoughts are told from its answer."""

import re
from typing import cast, get_args

from kairos_datasets.checks import one_of
from kairos_datasets.defaults import Effort

# For models that take a number of tokens in place of a level.
BUDGET_TOKENS = {"none": 0, "minimal": 1024, "low": 2048, "medium": 4096, "high": 16_384}
# Hardly any model has every level.
_STAND_INS = {"none": ["minimal", "low"], "minimal": ["low"], "xhigh": ["high"], "max": ["xhigh", "high"]}
# Added to a prompt's own limit, for the thoughts.
_EXTRA_TOKENS = (4096, 16_384)
_EXTRA_TOKENS_AT_HIGH_EFFORT = (16_384, 32_768)
_GROWTH_WITHOUT_THINKING = 4
# What opens and closes the thoughts of Qwen, DeepSeek and their like; then of Seed, Magistral, Kimi, Gemma and gpt-oss.
_MARKS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
_END_OF_THOUGHTS = re.compile("|".join(map(re.escape, _MARKS.values())))


def checked_effort(effort: str | None) -> Effort | None:
    if effort is None:
        return None
    return cast(Effort, one_of("effort", effort, get_args(Effort)))


def nearest_efforts(effort: str | None) -> list[str]:
    """The level asked for, then those that may stand in for it."""
    return [effort, *_STAND_INS.get(effort, [])] if effort else []


def token_limits(max_tokens: int, effort: str | None, *, may_think: bool) -> list[int]:
    """The limits to try in turn, while the reply is cut short."""
    if not may_think:
        return [max_tokens, _GROWTH_WITHOUT_THINKING * max_tokens]
    if effort in ("high", "xhigh", "max"):
        return [max_tokens + extra for extra in _EXTRA_TOKENS_AT_HIGH_EFFORT]
    limits = [max_tokens + extra for extra in _EXTRA_TOKENS]
    if effort in (None, "none"):
        return [max_tokens, *limits]
    return limits


def template_variables(effort: str | None) -> dict[str, str | bool]:
    """The effort, as open models' chat templates take it."""
    if effort is None:
        return {}
    if effort == "none":
        return {"enable_thinking": False}
    return {"enable_thinking": True, "reasoning_effort": effort}


def mentions_thinking(chat_template: str) -> bool:
    signs = (*_MARKS, *_MARKS.values(), "enable_thinking", "reasoning_effort")
    return any(sign in chat_template for sign in signs)


def without_thinking(reply: str) -> str:
    """What follows the thoughts. Their opening mark may be missing, as many chat templates write it themselves."""
    answer = _END_OF_THOUGHTS.split(reply)[-1].strip()
    is_still_thinking = answer.startswith(tuple(_MARKS))
    return "" if is_still_thinking else answer
