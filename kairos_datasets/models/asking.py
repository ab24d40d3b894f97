"""Getting a whole answer from a backend, or the reason why there is none."""

import re
from collections.abc import Callable
from dataclasses import replace

from kairos_datasets.models.failures import BadRequest, CutShort, EmptyReply, NoAnswer, Refusal
from kairos_datasets.models.messages import Backend, Prompt, Reply
from kairos_datasets.models.thinking import token_limits, without_thinking

# Is told the tokens in and out of each call.
Spend = Callable[[int, int], None]
# A reply that is one sentence of declining. One that goes on to answer all the same is left alone.
_DECLINING = re.compile(
    r"((i'm |i am )?sorry|i apologi[sz]e)?[,.]? ?(but )?"
    r"i(?: can't| cannot| won't|(?:'m| am) (?:unable|not able) to) (help|assist|comply|fulfill?|describe)\b"
    r"(?!.*\b(but|however|though)\b)[^.:;\n]*\.?",
    re.IGNORECASE,
)


def as_answer(reply: Reply) -> Reply:
    """The reply without its thoughts. Raises ``NoAnswer`` if that is no answer."""
    if reply.is_cut_short:
        raise CutShort("its reply was cut short")
    # Half a surrogate pair could not be stored.
    text = without_thinking(reply.text).encode(errors="replace").decode()
    if not text:
        raise EmptyReply("its reply was empty")
    if _DECLINING.fullmatch(text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")):
        raise Refusal.because(text)
    return reply._replace(text=text)


class Asker:
    def __init__(self, backend: Backend, effort: str | None) -> None:
        self._backend = backend
        self._effort = effort
        self._has_needed_room = False

    def answer(self, prompt: Prompt, spend: Spend) -> Reply:
        """Ask with more room each time that the reply is cut short, up to the last of ``token_limits``."""
        limits = token_limits(prompt.max_tokens, self._effort, may_think=self._backend.may_think)
        if self._has_needed_room:
            # Otherwise a model that thinks would be paid twice for every prompt.
            limits = [limit for limit in limits if limit > prompt.max_tokens]
        cut_at = 0
        for limit in limits:
            found = self._within(prompt, limit, cut_at, spend)
            if found is None:
                break
            reply, granted = found
            if not reply.is_cut_short:
                self._has_needed_room |= cut_at > 0
                return as_answer(reply)
            cut_at = granted
        raise CutShort(f"its reply did not end within {cut_at:,} tokens; allow more, or lower the effort")

    def _within(self, prompt: Prompt, limit: int, cut_at: int, spend: Spend) -> tuple[Reply, int] | None:
        """A reply with as much of ``limit`` as the server grants, and that. None if it is no more than ``cut_at``."""
        while limit > cut_at:
            try:
                return self._call(replace(prompt, max_tokens=limit), spend), limit
            except BadRequest:
                # Each server has its own words for a limit beyond its context, or beyond what the model can write.
                if limit == prompt.max_tokens:
                    raise
                limit = max(limit // 2, prompt.max_tokens)
        return None

    def _call(self, prompt: Prompt, spend: Spend) -> Reply:
        if prompt.subject:
            prompt.subject.check()
        try:
            reply = self._backend.complete(prompt)
        except NoAnswer as error:
            spend(*error.tokens)
            raise
        spend(reply.input_tokens, reply.output_tokens)
        # Some servers report a normal end whatever happened.
        is_cut_short = reply.is_cut_short or reply.output_tokens == prompt.max_tokens
        settings = (reply.settings or {}) | {"max_tokens": prompt.max_tokens}
        return reply._replace(is_cut_short=is_cut_short, settings=settings)
