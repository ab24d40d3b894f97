"""A Transformers model in this process. Calls that wait at the same time run as one batch."""

import functools
import io
import itertools
import threading
import time
import wave
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import numpy as np
import simplejpeg

from kairos_datasets.errors import ModelError, import_extra
from kairos_datasets.models.messages import Image, Part, Prompt, Reply
from kairos_datasets.models.thinking import mentions_thinking, template_variables, without_thinking

torch = import_extra("torch", "transformers")
transformers = import_extra("transformers", "transformers")
llguidance, llguidance_hf, llguidance_numpy = (
    import_extra(f"llguidance{part}", "transformers") for part in ("", ".hf", ".numpy")
)
# With free white space, a small model may write nothing else.
_JSON_STYLE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_GATHERING_S = 0.02


class Client:
    def __init__(self, model: str, url: None, effort: str | None) -> None:
        try:
            config = transformers.AutoConfig.from_pretrained(model)
            self._is_text = type(config) not in transformers.MODEL_FOR_MULTIMODAL_LM_MAPPING
            loader = transformers.AutoModelForCausalLM if self._is_text else transformers.AutoModelForMultimodalLM
            # Half precision is very slow on most CPUs.
            device = torch.accelerator.current_accelerator(check_available=True)
            self._model = loader.from_pretrained(model, dtype="auto" if device else torch.float32).to(device or "cpu")
            self._processor = (
                transformers.AutoTokenizer if self._is_text else transformers.AutoProcessor
            ).from_pretrained(model)
        except (OSError, ValueError, ImportError) as error:
            raise ModelError(f"it cannot be loaded: {error}", is_fatal=True) from None
        self._tokenizer = getattr(self._processor, "tokenizer", self._processor)
        self._tokenizer.padding_side = "left"
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        template = str(self._processor.chat_template or "")
        self.may_think = mentions_thinking(template)
        self._variables = {name: value for name, value in template_variables(effort).items() if name in template}
        self._effort = _effort_used(self._variables)
        self._waiting: list[tuple[Prompt, Future[Reply]]] = []
        self._running = threading.Lock()

    def complete(self, prompt: Prompt) -> Reply:
        if self._is_text and prompt.media:
            raise ModelError("it takes only text", is_fatal=True)
        self._waiting.append((prompt, reply := Future[Reply]()))
        with self._running:
            if not reply.done():
                time.sleep(_GATHERING_S)
                batch = [entry for entry in self._waiting[:] if _settings(entry[0]) == _settings(prompt)]
                for entry in batch:
                    self._waiting.remove(entry)
                self._run(batch)
        return reply.result()

    def _run(self, batch: list[tuple[Prompt, Future[Reply]]]) -> None:
        try:
            for (_, future), reply in zip(batch, self._generate([prompt for prompt, _ in batch]), strict=True):
                future.set_result(reply)
        except Exception as error:
            # One prompt that is too long, or a batch that is too large, must not fail the others.
            if len(batch) == 1:
                batch[0][1].set_exception(ModelError(f"{type(error).__name__}: {error}"))
            for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]) if len(batch) > 1 else ():
                self._run(half)

    def _generate(self, prompts: list[Prompt]) -> list[Reply]:
        chats: list[Any] = [
            [{"role": "user", "content": p.text if self._is_text else list(map(_part, p.parts))}] for p in prompts
        ]
        padding: dict[str, Any] = {"padding": True} if self._is_text else {"processor_kwargs": {"padding": True}}
        tile = getattr(getattr(self._processor, "image_processor", None), "max_image_size", None)
        sides = [max(part["image"].size) for chat in chats for part in chat[0]["content"] if tile and "image" in part]
        if tile and sides and max(sides) <= tile["longest_edge"]:
            # SmolVLM would enlarge even a picture that fits one tile, and cut it into seventeen.
            padding["processor_kwargs"]["do_image_splitting"] = False
        inputs = self._processor.apply_chat_template(
            chats,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            **padding,
            **self._variables,
        ).to(self._model.device)
        first, pad = prompts[0], self._tokenizer.pad_token_id
        sampling = {"do_sample": True, "temperature": first.temperature} if first.temperature else {"do_sample": False}
        guides = [self._guide(prompts)] if any(prompt.schema for prompt in prompts) else []
        tokens = self._model.generate(
            **inputs, max_new_tokens=first.max_tokens, pad_token_id=pad, logits_processor=guides, **sampling
        )
        ends = {pad, *self._ends}
        replies = []
        written = tokens[:, inputs["input_ids"].shape[1] :].tolist()
        for prompt, new, mask in zip(prompts, written, inputs["attention_mask"], strict=True):
            count = next((place for place, token in enumerate(new) if token in ends), len(new))
            # A schema holds from the first token on, which leaves no place for thoughts.
            effort = "none" if prompt.schema and self.may_think else self._effort
            settings = {"temperature": prompt.temperature, "effort": effort}
            replies.append(
                Reply(self._answer(new[:count]), int(mask.sum()), count, count == first.max_tokens, settings)
            )
        return replies

    def _answer(self, tokens: list[int]) -> str:
        """The marks around thoughts may be special tokens, so those are dropped only after the thoughts."""
        text = without_thinking(self._tokenizer.decode(tokens))
        for token in set(tokens) & self._special_tokens:
            text = text.replace(self._tokenizer.decode([token]), "")
        return text

    @functools.cached_property
    def _special_tokens(self) -> set[int]:
        return {number for number, token in self._tokenizer.added_tokens_decoder.items() if token.special}

    @property
    def _ends(self) -> list[int]:
        ends = self._model.generation_config.eos_token_id
        return list(np.atleast_1d(self._tokenizer.eos_token_id if ends is None else ends).tolist())

    @functools.cached_property
    def _vocabulary(self) -> Any:
        return llguidance_hf.from_tokenizer(self._tokenizer, eos_token=self._ends)

    def _guide(self, prompts: list[Prompt]) -> Callable[[Any, Any], Any]:
        """Forbids every token that would take a reply outside its schema."""
        matcher, steps = llguidance.LLMatcher, itertools.count()
        matchers = {
            row: matcher(self._vocabulary, matcher.grammar_from_json_schema(dict(p.schema), _JSON_STYLE), log_level=0)
            for row, p in enumerate(prompts)
            if p.schema
        }
        allowed = llguidance_numpy.allocate_token_bitmask(len(prompts), self._vocabulary.vocab_size)

        def guide(tokens: Any, scores: Any) -> Any:
            has_begun = next(steps)
            for row, each in matchers.items():
                if has_begun and not each.is_stopped():
                    each.consume_token(int(tokens[row, -1]))
                if each.is_error():
                    raise ValueError(f"the schema cannot be followed: {each.get_error()}")
                llguidance_numpy.fill_next_token_bitmask(each, allowed, row)
            llguidance_numpy.apply_token_bitmask_inplace(masked := scores.float().cpu().numpy(), allowed)
            return torch.from_numpy(masked).to(scores)

        return guide


def _effort_used(variables: dict[str, str | bool]) -> str | None:
    """Many templates have only a switch, and some nothing at all."""
    if "reasoning_effort" in variables:
        return str(variables["reasoning_effort"])
    if "enable_thinking" in variables:
        return "on" if variables["enable_thinking"] else "none"
    return None


def _settings(prompt: Prompt) -> object:
    return prompt.max_tokens, prompt.temperature, list(map(type, prompt.media))


def _part(part: Part) -> dict[str, Any]:
    """Pictures and sound go as arrays: a processor takes a text for a path or an address."""
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, Image):
        return {
            "type": "image",
            "image": import_extra("PIL.Image", "transformers").fromarray(simplejpeg.decode_jpeg(part.content)),
        }
    with wave.open(io.BytesIO(part.content)) as file:
        return {"type": "audio", "audio": np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)}
