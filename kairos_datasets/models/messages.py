"""What goes to a model and what comes back."""

import base64
import functools
import hashlib
import io
import wave
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import numpy.typing as npt
import orjson

TRIES = 7
TIMEOUT_S = 600
_SLOWEST_TOKENS_A_SECOND = 10


@dataclass(frozen=True, repr=False)
class _Media:
    content: bytes

    @functools.cached_property
    def base64(self) -> str:
        return base64.b64encode(self.content).decode()


class Image(_Media):
    """A JPEG file's bytes."""


class Audio(_Media):
    """A WAV file's bytes."""

    @classmethod
    def from_samples(cls, samples: npt.NDArray[np.float32], sample_rate: int) -> Self:
        with wave.open(buffer := io.BytesIO(), "wb") as file:
            file.setparams((1, 2, sample_rate, 0, "NONE", ""))
            file.writeframes((samples * 32767).astype("<i2").tobytes())
        return cls(buffer.getvalue())


class Video(_Media):
    """An MP4 file's bytes. Only Gemini takes them."""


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
    parts: Sequence[Part]
    max_tokens: int = 1024
    """The room to begin with. A reply that needs more is asked for again."""
    temperature: float = 0
    """Left out where the model does not take one."""
    schema: Mapping[str, Any] | None = None
    """A JSON Schema for the reply. Some servers ignore it, so say the form in words too."""
    attempt: int = 0
    """Another number gets another reply, rather than the cached one."""
    key: str | None = None
    """Stands for all the parts in the cache, so that a reply can be looked up before its pictures are made."""
    subject: Subject | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", (self.parts,) if isinstance(self.parts, str) else tuple(self.parts))

    @functools.cached_property
    def digest(self) -> str:
        parts = self.key or [p if isinstance(p, str) else [hashlib.sha256(p.content).hexdigest()] for p in self.parts]
        settings = [parts, self.max_tokens, float(self.temperature), self.schema, self.attempt]
        return hashlib.sha256(orjson.dumps(settings)).hexdigest()

    @property
    def timeout_s(self) -> float:
        return max(TIMEOUT_S, self.max_tokens / _SLOWEST_TOKENS_A_SECOND)

    @property
    def text(self) -> str:
        """The parts that are text."""
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def media(self) -> list[Image | Audio | Video]:
        return [part for part in self.parts if not isinstance(part, str)]


class Reply(NamedTuple):
    text: str
    input_tokens: int = 0
    output_tokens: int = 0
    is_cut_short: bool = False
    """Never true of a reply that ``Model`` gives."""
    settings: dict[str, Any] | None = None
    """The ``max_tokens``, ``temperature``, ``effort`` and ``schema`` that were really used."""


class Backend(Protocol):
    may_think: bool
    """False only if the model is known to answer at once."""

    def complete(self, prompt: Prompt) -> Reply:
        """Called from several threads. Retries what is worth retrying, and raises ``ModelError`` otherwise."""
