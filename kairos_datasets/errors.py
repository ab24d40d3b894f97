"""The errors that users can act on. Each message names the cause and the remedy."""

import difflib
import importlib
import re
from collections.abc import Iterable
from typing import Any


class KairosError(Exception):
    """Base of every error that this package raises on purpose."""


class InvalidInput(KairosError, ValueError):
    """An argument, file or row is wrong. The message says which, and what would be right."""


class ContentConflict(InvalidInput):
    """A write would overwrite different content, so nothing was written. See ``update``, ``replace`` and ``keep``."""


class UnreadableVideo(InvalidInput):
    """A file is not a video, or is truncated or corrupt."""


class VideoNotFound(KairosError, LookupError):
    """The corpus, or the selection, has no such video."""


class VideoUnavailable(KairosError):
    """A video's pictures and sound cannot be served. Its annotations still can.

    Args:
        message: The cause and the remedy.
        video_id: The video that was asked for.
        status: Its state, as ``kairos status`` names it, such as ``"gone"`` or ``"blocked"``.
        reason: What the platform or the corpus's maintainers said.
    """

    video_id: str
    """The video that was asked for."""
    status: str
    """Its state, as ``kairos status`` names it, such as ``"gone"`` or ``"blocked"``."""
    reason: str
    """What the platform or the corpus's maintainers said. It may be empty."""

    def __init__(self, message: str, video_id: str = "", status: str = "unknown", reason: str = "") -> None:
        super().__init__(message)
        self.video_id = video_id
        self.status = status
        self.reason = reason


class VideoTakenDown(VideoUnavailable, VideoNotFound):
    """The corpus's maintainers have removed the video, with its annotations."""


class StoreError(KairosError):
    """This machine cannot keep a download, as when its disk is full. It says nothing about the video."""


class CorpusNotFound(KairosError, FileNotFoundError):
    """There is no corpus in that folder or at that address."""


class CorpusUnreachable(KairosError, ConnectionError):
    """A published corpus cannot be reached right now, and the cache lacks what is needed."""


class CorpusDamaged(KairosError):
    """The corpus's files do not match its manifest, or cannot be read. ``Corpus.validate`` lists them all."""


class CorpusChanged(KairosError):
    """The version of the corpus that a reader began with, or that a position was saved in, is no longer there."""


class FormatTooNew(KairosError):
    """The corpus or the store was written by a later release. Upgrade kairos-datasets to read it."""


class CorpusLocked(KairosError):
    """Another process is writing to the corpus. Try again when it has finished."""


class MissingExtra(KairosError, ImportError):
    """An optional library is not installed. The message has the command that installs it."""


class ModelError(KairosError):
    """A model gave no answer.

    Args:
        message: What went wrong.
        is_fatal: Whether other calls would fail too.
    """

    is_fatal: bool
    """Other calls would fail too, as with a wrong key or a server that cannot be reached."""

    def __init__(self, message: str, is_fatal: bool = False) -> None:
        super().__init__(message)
        self.is_fatal = is_fatal

    @classmethod
    def from_call(cls, error: Exception, *, is_unreachable: bool) -> ModelError:
        """Wrap the error of a provider's client library.

        Args:
            error: What the library raised.
            is_unreachable: Whether it means that the server did not answer at all.

        Returns:
            An error that is fatal if the server is unreachable, refuses the key or lacks the model.
        """
        status = getattr(error, "status_code", None) or getattr(error, "code", None)
        message = f"{error} {error.__cause__ or ''}".strip()
        return cls(message, is_fatal=is_unreachable or status in (401, 402, 403, 404))


# What can keep one video from giving pictures, while others still can.
NO_PICTURES = (VideoUnavailable, VideoNotFound, UnreadableVideo)


def reason_of(error: Exception) -> str:
    """Why something failed, without the video's id where possible, so that equal reasons can be counted."""
    return getattr(error, "reason", "") or str(error)


def without_secrets(text: str) -> str:
    """The text, less the queries and the credentials of any URLs in it."""
    without_queries = re.sub(r"(://[^\s?]*)\?\S*", r"\1", text)
    return re.sub(r"(://)[^\s/]*@", r"\1", without_queries)


def unknown_choice(what: str, value: object, choices: Iterable[str]) -> InvalidInput:
    """The error for a name that is not among ``choices``; it lists them."""
    names = list(choices)
    folded = {name.casefold(): name for name in names}
    close = difflib.get_close_matches(str(value).casefold(), folded, n=1)
    hint = f" Did you mean {folded[close[0]]!r}?" if close else ""
    return InvalidInput(f"Unknown {what} {value!r}.{hint} Choose from: {', '.join(names)}.")


def import_extra(module: str, extra: str) -> Any:
    """Import a library that only some users need, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f'This needs {error.name}. In your clone of kairos-datasets, run: pip install ".[{extra}]"'
        ) from None
