"""Getting a whole answer from a backend, or the reason why there is none."""

import re
from collections.abc import Callable
from dataclasses import replace

from kairos_datasets.models.backends.base import Backend
from kairos_datasets.models.failures import BadRequest, CutShort, EmptyReply, NoAnswer, Refusal
from kairos_datasets.models.loops import ends_in_a_loop
from kairos_datasets.models.messages import Prompt, Reply, ReplySettings
from kairos_datasets.models.thinking import token_limits, without_thinking

# Is told the tokens of each call.
CountCall = Callable[[Reply], None]
# A reply that is one sentence of declining. One that goes on to answer all the same does not match.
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
    """Asks with a higher token limit each time that the reply is cut short, up to the last of ``token_limits``."""

    def __init__(self, backend: Backend, effort: str | None) -> None:
        self._backend = backend
        self._effort = effort
        self._has_needed_more_tokens = False

    def answer(self, prompt: Prompt, count_call: CountCall) -> Reply:
        limits = token_limits(prompt.max_tokens, self._effort, may_think=self._backend.may_think)
        if self._has_needed_more_tokens:
            # Otherwise a model that thinks would be paid twice for every prompt.
            limits = [limit for limit in limits if limit > prompt.max_tokens]
        cut_at = 0
        for limit in limits:
            attempt = self._call_with_up_to(limit, prompt, count_call, more_than=cut_at)
            if attempt is None:
                break
            reply, granted_limit = attempt
            if not reply.is_cut_short:
                if cut_at:
                    self._has_needed_more_tokens = True
                return as_answer(reply)
            if ends_in_a_loop(reply.text):
                # More room would only be filled with more of the same.
                raise CutShort("its reply kept repeating itself; try a higher temperature, or another model")
            cut_at = granted_limit
        raise CutShort(f"its reply did not end within {cut_at:,} tokens; allow more, or lower the effort")

    def _call_with_up_to(
        self, limit: int, prompt: Prompt, count_call: CountCall, *, more_than: int
    ) -> tuple[Reply, int] | None:
        """A reply, and the limit that the server granted. None if it grants no more than was too little before."""
        while limit > more_than:
            try:
                return self._call(replace(prompt, max_tokens=limit), count_call), limit
            except BadRequest:
                # Each server has its own words for a limit that is too high, so any complaint may be about that.
                if limit == prompt.max_tokens:
                    raise
                limit = max(limit // 2, prompt.max_tokens)
        return None

    def _call(self, prompt: Prompt, count_call: CountCall) -> Reply:
        if prompt.subject:
            prompt.subject.check()
        try:
            reply = self._backend.complete(prompt)
        except NoAnswer as error:
            count_call(Reply("", error.input_tokens, error.output_tokens))
            raise
        count_call(reply)
        # Some servers report a normal end whatever happened.
        is_cut_short = reply.is_cut_short or reply.output_tokens == prompt.max_tokens
        settings: ReplySettings = {**(reply.settings or {}), "max_tokens": prompt.max_tokens}
        return reply._replace(is_cut_short=is_cut_short, settings=settings)
