"""What results say about a model's calls: their cost, and the settings that the answers were made with."""

from typing import NotRequired, TypedDict


class Usage(TypedDict):
    """What some calls to a model cost."""

    calls: int
    """The calls that were made, including those that ended without an answer."""
    cached: int
    """The replies that came from the cache, at no cost."""
    input_tokens: int
    """The tokens that were sent in those calls, as the server counts them."""
    cached_input_tokens: int
    """How many of those the server says that it read from its cache, which costs less."""
    output_tokens: int
    """The tokens that the model wrote in those calls, including its thoughts."""


class UsedSettings(TypedDict):
    """The settings that some answers were really made with. A server may refuse those that were asked for."""

    temperature: float | str | list[float | str | None] | None
    """None if it was left to the model, a list if the answers differ, and ``unknown`` for replies from version 0.1."""
    effort: str | list[str | None] | None
    """Like ``temperature``. It is ``on`` for a chat template that has only a switch."""
    largest_max_tokens: int | None
    """The highest token limit that an answer had."""
    schema_dropped: bool
    """Whether the server refused a JSON Schema, so that a prompt was sent without it."""
    weights: NotRequired[str]
    """For a ``transformers:`` model, the digest of its files or its commit on the Hub."""


def total_usage(*usages: Usage) -> Usage:
    """Add up usages. Without any, every count is zero."""
    return Usage(
        calls=sum(usage["calls"] for usage in usages),
        cached=sum(usage["cached"] for usage in usages),
        input_tokens=sum(usage["input_tokens"] for usage in usages),
        cached_input_tokens=sum(usage["cached_input_tokens"] for usage in usages),
        output_tokens=sum(usage["output_tokens"] for usage in usages),
    )
