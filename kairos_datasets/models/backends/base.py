"""What every backend does, and the limits that those for servers share."""

from typing import Protocol

from kairos_datasets.models.messages import Prompt, Reply

TRIES = 7
TIMEOUT_S = 600
_SLOWEST_TOKENS_A_SECOND = 10


class Backend(Protocol):
    """Each module here has one, named ``Client`` and made from the model's name, a URL or None, and the effort."""

    may_think: bool
    """False only if the model is known to answer at once."""

    def complete(self, prompt: Prompt) -> Reply:
        """Called from several threads. Retries what is worth retrying, and raises ``ModelError`` otherwise."""


def timeout_s(prompt: Prompt) -> float:
    """Long enough for a slow server to write up to the token limit."""
    return max(TIMEOUT_S, prompt.max_tokens / _SLOWEST_TOKENS_A_SECOND)
