"""Holding a Transformers model to a JSON Schema, token by token."""

from collections.abc import Mapping, Sequence
from typing import Any

from kairos_datasets.errors import import_extra

torch = import_extra("torch", "transformers")
llguidance = import_extra("llguidance", "transformers")
llguidance_hf = import_extra("llguidance.hf", "transformers")
llguidance_numpy = import_extra("llguidance.numpy", "transformers")
# With free white space, a small model may write nothing else.
_JSON_STYLE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


def vocabulary_of(tokenizer: Any, end_tokens: list[int]) -> Any:
    return llguidance_hf.from_tokenizer(tokenizer, eos_token=end_tokens)


class SchemaGuide:
    """A logits processor for one batch. It forbids every token that would take a reply outside its schema."""

    def __init__(self, vocabulary: Any, schemas: Sequence[Mapping[str, object] | None]) -> None:
        self._matchers = {}
        for row, schema in enumerate(schemas):
            if schema:
                grammar = llguidance.LLMatcher.grammar_from_json_schema(dict(schema), _JSON_STYLE)
                self._matchers[row] = llguidance.LLMatcher(vocabulary, grammar, log_level=0)
        self._allowed = llguidance_numpy.allocate_token_bitmask(len(schemas), vocabulary.vocab_size)
        self._has_begun = False

    def __call__(self, tokens: Any, scores: Any) -> Any:
        for row, matcher in self._matchers.items():
            # At the first step the last token is still the prompt's.
            if self._has_begun and not matcher.is_stopped():
                matcher.consume_token(int(tokens[row, -1]))
            if matcher.is_error():
                raise ValueError(f"the schema cannot be followed: {matcher.get_error()}")
            llguidance_numpy.fill_next_token_bitmask(matcher, self._allowed, row)
        self._has_begun = True
        masked = scores.float().cpu().numpy()
        llguidance_numpy.apply_token_bitmask_inplace(masked, self._allowed)
        return torch.from_numpy(masked).to(scores)
