"""A Transformers model in this process. Calls that wait at the same time run as one batch."""

import functools
import io
import threading
import time
import wave
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
import simplejpeg

from kairos_datasets.errors import ModelError, import_extra
from kairos_datasets.models.backends.schema_guide import SchemaGuide, vocabulary_of
from kairos_datasets.models.loops import ends_in_a_loop
from kairos_datasets.models.messages import Image, Part, Prompt, Reply, ReplySettings
from kairos_datasets.models.thinking import mentions_thinking, template_variables, without_thinking

torch = import_extra("torch", "transformers")
transformers = import_extra("transformers", "transformers")
# How long the first call waits for others to join its batch.
_GATHERING_S = 0.02
# How many of the latest tokens are searched for a loop.
_LOOP_TOKENS = 1024
# Searching after every token would slow down every batch.
_TOKENS_BETWEEN_SEARCHES = 16


class _Request(NamedTuple):
    prompt: Prompt
    reply: Future[Reply]


class Client:
    def __init__(self, model: str, url: None, effort: str | None) -> None:
        try:
            self._load(model)
        except (OSError, ValueError, ImportError) as error:
            raise ModelError(f"it cannot be loaded: {error}", is_fatal=True) from None
        self._tokenizer = getattr(self._processor, "tokenizer", self._processor)
        self._tokenizer.padding_side = "left"
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        template = str(self._processor.chat_template or "")
        self.may_think = mentions_thinking(template)
        self._variables = {name: value for name, value in template_variables(effort).items() if name in template}
        self._effort = _effort_used(self._variables)
        self._waiting: list[_Request] = []
        self._running = threading.Lock()

    def _load(self, name: str) -> None:
        config = transformers.AutoConfig.from_pretrained(name)
        self._is_text_only = type(config) not in transformers.MODEL_FOR_MULTIMODAL_LM_MAPPING
        if self._is_text_only:
            model_class = transformers.AutoModelForCausalLM
            processor_class = transformers.AutoTokenizer
        else:
            model_class = transformers.AutoModelForMultimodalLM
            processor_class = transformers.AutoProcessor
        device = torch.accelerator.current_accelerator(check_available=True)
        # Half precision is very slow on most CPUs.
        dtype = "auto" if device else torch.float32
        self._model = model_class.from_pretrained(name, dtype=dtype).to(device or "cpu")
        self._processor = processor_class.from_pretrained(name)

    def complete(self, prompt: Prompt) -> Reply:
        if self._is_text_only and prompt.media:
            raise ModelError("it takes only text", is_fatal=True)
        request = _Request(prompt, Future())
        self._waiting.append(request)
        with self._running:
            # The thread that held the lock before may have taken this request into its batch.
            if not request.reply.done():
                time.sleep(_GATHERING_S)
                batch = [other for other in self._waiting.copy() if _batch_key(other.prompt) == _batch_key(prompt)]
                for member in batch:
                    self._waiting.remove(member)
                self._run(batch)
        return request.reply.result()

    def _run(self, batch: list[_Request]) -> None:
        try:
            replies = self._generate([request.prompt for request in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0].reply.set_exception(ModelError(f"{type(error).__name__}: {error}"))
                return
            # One prompt that is too long, or a batch that is too large, must not fail the others.
            middle = len(batch) // 2
            self._run(batch[:middle])
            self._run(batch[middle:])
            return
        for request, reply in zip(batch, replies, strict=True):
            request.reply.set_result(reply)

    def _generate(self, prompts: list[Prompt]) -> list[Reply]:
        inputs = self._encode(prompts)
        # The prompts of a batch have the same settings.
        first = prompts[0]
        sampling = {"do_sample": True, "temperature": first.temperature} if first.temperature else {"do_sample": False}
        guides = []
        if any(prompt.schema for prompt in prompts):
            guides.append(SchemaGuide(self._vocabulary, [prompt.schema for prompt in prompts]))
        prompt_length = inputs["input_ids"].shape[1]
        tokens = self._model.generate(
            **inputs,
            max_new_tokens=first.max_tokens,
            pad_token_id=self._tokenizer.pad_token_id,
            logits_processor=guides,
            stopping_criteria=[functools.partial(self._is_looping, prompt_length)],
            **sampling,
        )
        written = tokens[:, prompt_length:].tolist()
        input_tokens = inputs["attention_mask"].sum(dim=1).tolist()
        return [self._reply_of(*each) for each in zip(prompts, written, input_tokens, strict=True)]

    def _is_looping(self, prompt_length: int, tokens: Any, *_: object, **__: object) -> Any:
        """For each reply of a batch so far. One that loops would keep the whole batch running to its limit."""
        written = tokens[:, prompt_length:]
        if written.shape[1] % _TOKENS_BETWEEN_SEARCHES:
            return torch.zeros(len(tokens), dtype=torch.bool, device=tokens.device)
        texts = self._tokenizer.batch_decode(written[:, -_LOOP_TOKENS:])
        return torch.tensor([ends_in_a_loop(text) for text in texts], device=tokens.device)

    def _encode(self, prompts: list[Prompt]) -> Any:
        contents: list[Any]
        options: dict[str, Any]
        if self._is_text_only:
            contents = [prompt.text for prompt in prompts]
            options = {"padding": True}
        else:
            contents = [[_content_of(part) for part in prompt.parts] for prompt in prompts]
            options = {"processor_kwargs": {"padding": True}}
            if self._pictures_fit_one_tile(contents):
                # SmolVLM would enlarge even such a picture, and cut it into seventeen tiles.
                options["processor_kwargs"]["do_image_splitting"] = False
        inputs = self._processor.apply_chat_template(
            [[{"role": "user", "content": content}] for content in contents],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            **options,
            **self._variables,
        )
        return inputs.to(self._model.device)

    def _pictures_fit_one_tile(self, contents: list[list[dict[str, Any]]]) -> bool:
        image_processor = getattr(self._processor, "image_processor", None)
        tile = getattr(image_processor, "max_image_size", None)
        long_sides = [max(part["image"].size) for content in contents for part in content if "image" in part]
        return bool(tile and long_sides and max(long_sides) <= tile["longest_edge"])

    def _reply_of(self, prompt: Prompt, written: list[int], input_tokens: int) -> Reply:
        ends = {self._tokenizer.pad_token_id, *self._end_tokens}
        length = next((index for index, token in enumerate(written) if token in ends), len(written))
        # A schema holds from the first token on, which leaves no place for thoughts.
        effort = "none" if prompt.schema and self.may_think else self._effort
        # Thoughts may loop too, so they stay in a reply that was stopped for it.
        whole_text = self._tokenizer.decode(written[:length])
        is_looping = ends_in_a_loop(whole_text)
        return Reply(
            whole_text if is_looping else self._decode(written[:length]),
            input_tokens,
            output_tokens=length,
            is_cut_short=is_looping or length == prompt.max_tokens,
            settings=ReplySettings(temperature=prompt.temperature, effort=effort),
        )

    def _decode(self, tokens: list[int]) -> str:
        """The marks around thoughts may be special tokens, so those are dropped only after the thoughts."""
        text = without_thinking(self._tokenizer.decode(tokens))
        for token in set(tokens) & self._special_tokens:
            text = text.replace(self._tokenizer.decode([token]), "")
        return text

    @functools.cached_property
    def _special_tokens(self) -> set[int]:
        return {token_id for token_id, token in self._tokenizer.added_tokens_decoder.items() if token.special}

    @functools.cached_property
    def _end_tokens(self) -> list[int]:
        ends = self._model.generation_config.eos_token_id
        if ends is None:
            ends = self._tokenizer.eos_token_id
        return list(np.atleast_1d(ends).tolist())

    @functools.cached_property
    def _vocabulary(self) -> Any:
        return vocabulary_of(self._tokenizer, self._end_tokens)


def _effort_used(variables: dict[str, str | bool]) -> str | None:
    """Many templates have only a switch, and some nothing at all."""
    if "reasoning_effort" in variables:
        return str(variables["reasoning_effort"])
    if "enable_thinking" in variables:
        return "on" if variables["enable_thinking"] else "none"
    return None


def _batch_key(prompt: Prompt) -> object:
    """Equal for prompts that can run together."""
    return prompt.max_tokens, prompt.temperature, [type(part) for part in prompt.media]


def _content_of(part: Part) -> dict[str, Any]:
    """Pictures and sound are decoded here, since a processor would take a text for a path or an address."""
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, Image):
        pillow = import_extra("PIL.Image", "transformers")
        return {"type": "image", "image": pillow.fromarray(simplejpeg.decode_jpeg(part.content))}
    with wave.open(io.BytesIO(part.content)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    return {"type": "audio", "audio": samples / np.float32(32768)}
