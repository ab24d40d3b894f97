"""What goes to a model and what comes back."""

import base64
import functools
import hashlib
import io
import wave
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, Self, TypedDict

import numpy as np
import numpy.typing as npt
import orjson
import simplejpeg

_DEFAULT_MAX_TOKENS = 1024
_MOST_CACHE_MARKS = 4


@dataclass(frozen=True, repr=False)
class _Media:
    content: bytes
    """The bytes of the file."""

    @functools.cached_property
    def base64(self) -> str:
        """The content in Base64, as servers take it."""
        return base64.b64encode(self.content).decode()


class Image(_Media):
    """A picture in a prompt.

    Args:
        content: The bytes of a JPEG file.
    """

    @property
    def pixels(self) -> npt.NDArray[np.uint8]:
        """RGB, of the shape (height, width, 3)."""
        return np.asarray(simplejpeg.decode_jpeg(self.content))


class Audio(_Media):
    """Sound in a prompt. Anthropic's models take none.

    Args:
        content: The bytes of a WAV file.
    """

    @classmethod
    def from_samples(cls, samples: npt.NDArray[np.float32], sample_rate: int) -> Self:
        """Make a 16-bit WAV file from samples, such as those of ``read_sound``.

        Args:
            samples: One channel of values from -1 to 1.
            sample_rate: How many samples make a second.

        Returns:
            The sound, ready for a prompt.
        """
        buffer = io.BytesIO()
        with wave.open(buffer, "wb") as file:
            file.setnchannels(1)
            file.setsampwidth(2)
            file.setframerate(sample_rate)
            file.writeframes((samples * 32767).astype("<i2").tobytes())
        return cls(buffer.getvalue())


class Video(_Media):
    """A whole video file in a prompt. Only Gemini takes one; give other models its frames as ``Image`` parts.

    It is uploaded once for all the prompts that hold it, and deleted from Google's store when nothing holds it here.

    Args:
        content: The bytes of an MP4 file.
    """


Part = str | Image | Audio | Video


class Subject(Protocol):
    """The video that a prompt is about. Replies are kept with it, so that they go when it is taken down."""

    @property
    def reply_folders(self) -> Sequence[Path]:
        """Where its replies are kept, and then where earlier ones may be."""

    def check(self) -> None:
        """Raise ``VideoUnavailable`` if it may no longer be asked about."""


@dataclass(frozen=True)
class Prompt:
    """One message to a model, with the settings for its reply. Equal prompts share one cached reply.

    Args:
        parts: Texts, ``Image``, ``Audio`` and ``Video`` parts, in the order in which the model gets them; or one text.
        max_tokens: The token limit to begin with. A reply that is cut short is asked for again with a higher one.
        temperature: The sampling temperature. It is left out where the model does not take one.
        schema: A JSON Schema for the reply. Some servers ignore it, so describe the form in words too.
        attempt: Give another number to get a new reply rather than the cached one.
        key: Stands for all the parts in the cache, so that a reply can be looked up before its pictures are made.
        subject: The video that the prompt is about. The reply is then kept with it, and deleted on a takedown.
        shared_prefixes: For each beginning that later prompts will repeat, its number of parts. Servers that cache
            only what they are told to are told of the last four.
    """

    parts: Sequence[Part]
    max_tokens: int = _DEFAULT_MAX_TOKENS
    temperature: float = 0
    schema: Mapping[str, object] | None = None
    attempt: int = 0
    key: str | None = None
    subject: Subject | None = None
    shared_prefixes: Sequence[int] = ()

    def __post_init__(self) -> None:
        parts = (self.parts,) if isinstance(self.parts, str) else tuple(self.parts)
        object.__setattr__(self, "parts", parts)

    @property
    def text(self) -> str:
        """The parts that are text, a line each."""
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def media(self) -> list[Image | Audio | Video]:
        """The parts that are not text."""
        return [part for part in self.parts if not isinstance(part, str)]

    def ends_shared_prefix(self, index: int) -> bool:
        """Whether a server should cache the parts up to and including the one at this index."""
        return index + 1 in self.shared_prefixes[-_MOST_CACHE_MARKS:]

    @functools.cached_property
    def digest(self) -> str:
        """What the cache knows the prompt by."""
        content = self.key or [_short_form(part) for part in self.parts]
        described = [content, self.max_tokens, float(self.temperature), self.schema, self.attempt]
        return hashlib.sha256(orjson.dumps(described)).hexdigest()


def _short_form(part: Part) -> str | list[str]:
    """A file's digest is put in a list, so that no text can pass for it."""
    if isinstance(part, str):
        return part
    return [hashlib.sha256(part.content).hexdigest()]


class ReplySettings(TypedDict, total=False):
    """The settings that one reply was made with. One that the server refused is None, and one not sent is absent."""

    max_tokens: int
    """The token limit of the call that gave this reply."""
    temperature: float | None
    """The sampling temperature."""
    effort: str | None
    """The level of thinking that the server accepted. None also if the model was left to decide."""
    schema: bool | None
    """True if the server took the prompt's schema."""


class Reply(NamedTuple):
    """A model's answer to a prompt."""

    text: str
    """The answer, without the model's thoughts."""
    input_tokens: int = 0
    """The tokens of the prompt as the server counted them, or 0 if it did not say."""
    output_tokens: int = 0
    """The tokens that the model wrote, including its thoughts."""
    is_cut_short: bool = False
    """Whether the reply stopped at the token limit. This is never true of a reply that ``Model`` gives."""
    settings: ReplySettings | None = None
    """The settings that were really used. None for a reply that version 0.1 cached."""
    cached_input_tokens: int = 0
    """How many of the input tokens the server read from its cache."""
