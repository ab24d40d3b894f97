"""Rows as a batch for a Transformers model."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kairos_datasets.errors import InvalidInput
from kairos_datasets.training.chat import Chat, to_chat

if TYPE_CHECKING:
    from transformers import BatchFeature, ProcessorMixin

# The label that torch's loss passes over.
_IGNORED = -100


class VideoCollator:
    """A ``data_collator`` for a trainer, or a ``collate_fn`` for a DataLoader.

    The model gets every frame of a row, with its true time. The loss is on the assistant's answer alone.
    """

    def __init__(self, processor: ProcessorMixin, chat: Callable[[Mapping[str, Any]], Chat] = to_chat) -> None:
        """Make a collator.

        Args:
            processor: The model's processor, from ``AutoProcessor.from_pretrained``.
            chat: Turns a row into a conversation. Give your own function to choose the prompt or the answer.
        """
        self._processor: Any = processor
        self._chat = chat

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> BatchFeature:
        chats = [self._chat(row) for row in rows]
        for row, chat in zip(rows, chats, strict=True):
            self._check(chat, row.get("video_id"))
        texts = [self._text(chat["messages"]) for chat in chats]
        batch: BatchFeature = self._processor(
            text=texts,
            videos=[[chat["video"]] for chat in chats],
            video_metadata=[[dict(chat["video_metadata"])] for chat in chats],
            do_sample_frames=False,
            # The chat template has put in those that the model wants.
            add_special_tokens=False,
            padding=True,
            return_tensors="pt",
        )
        labels = batch["input_ids"].new_full(batch["input_ids"].shape, _IGNORED)
        for number, (chat, text) in enumerate(zip(chats, texts, strict=True)):
            unpadded = batch["attention_mask"][number].nonzero().flatten()
            answer = unpadded[-self._answer_length(chat, text) :]
            labels[number, answer] = batch["input_ids"][number, answer]
        batch["labels"] = labels
        return batch

    def _check(self, chat: Chat, video_id: str | None) -> None:
        if chat["messages"][-1]["role"] != "assistant":
            raise InvalidInput(f"A row of the video {video_id} has no answer or text to train on. Filter it out.")
        said = "".join(part.get("text", "") for message in chat["messages"] for part in message["content"])
        # The processor would take it for another video, or for the end of a turn.
        for token in (self._processor.video_token, *self._processor.tokenizer.all_special_tokens):
            if token in said:
                raise InvalidInput(f"A row of the video {video_id} has the model's special token {token} in its text.")

    def _text(self, messages: Sequence[object], *, add_generation_prompt: bool = False) -> str:
        return str(self._processor.apply_chat_template(list(messages), add_generation_prompt=add_generation_prompt))

    def _answer_length(self, chat: Chat, text: str) -> int:
        """How many tokens follow the prompt. The video's tokens lie within the prompt, so they need not be counted."""
        prompt = self._text(chat["messages"][:-1], add_generation_prompt=True)
        prompt_ids, all_ids = self._processor.tokenizer([prompt, text], add_special_tokens=False)["input_ids"]
        # The prompt's last token may have merged with the answer's first.
        pairs = zip(prompt_ids, all_ids, strict=False)
        shared = list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
        return len(all_ids) - len(shared)
