"""The ways in which a call ends without an answer."""

import re
from typing import Self

from kairos_datasets.errors import ModelError

# As OpenAI, Azure, Anthropic, Gemini, Alibaba and OpenRouter word it.
_FILTERED = re.compile(
    r"content[_ ](filter|policy)|invalid_prompt|PROHIBITED_CONTENT|data_inspection_failed|requires moderation",
    re.IGNORECASE,
)


class NoAnswer(ModelError):
    """The model works, but gave nothing usable for this prompt. That says nothing of other prompts."""

    kind = "no answer"
    """What was wrong with the reply: ``cut short``, ``empty`` or ``refused``."""
    # What the call was billed, if a backend raises this in place of a reply.
    input_tokens = 0
    output_tokens = 0


class CutShort(NoAnswer):
    """The reply did not end within the highest token limit that it could be given."""

    kind = "cut short"


class EmptyReply(NoAnswer):
    """The reply has no text, or only thoughts."""

    kind = "empty"


class Refusal(NoAnswer):
    """The model, or its provider's filter, declines."""

    kind = "refused"

    @classmethod
    def because(cls, reason: object, input_tokens: int = 0, output_tokens: int = 0) -> Self:
        refusal = cls(f"it refused to answer ({reason})")
        refusal.input_tokens = input_tokens
        refusal.output_tokens = output_tokens
        return refusal


class BadRequest(ModelError):
    """The server takes the request for invalid. It may take one with other settings."""


def failure_of(error: Exception, *, is_unreachable: bool) -> ModelError:
    """What an SDK's exception means."""
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    # OpenAI's SDK leaves the error's code out of its text, and all of a body that is not in OpenAI's form.
    body = getattr(error, "body", None)
    text = f"Error code: {status} - {body}" if body else str(error)
    if status in (400, 403, 422) and _FILTERED.search(text):
        return Refusal.because(text)
    if status in (400, 422) and not is_unreachable:
        return BadRequest(text)
    return ModelError.from_call(error, is_unreachable=is_unreachable)
