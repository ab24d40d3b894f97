"""Where a published corpus lies: a Hub repository or an fsspec URL."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

import tenacity

from kairos_datasets.errors import CorpusNotFound, CorpusUnreachable, InvalidInput, KairosError, without_secrets

HUB_NAME = re.compile(r"(hf://datasets/)?(?P<repo>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>\S+?))?/?", re.ASCII)
TRIES = 6
TIMEOUT_S = 30


class ByteRange(NamedTuple):
    """A half-open range of a file's bytes."""

    start: int
    stop: int


class Remote(ABC):
    """Where a corpus is published, with the credentials for it."""

    url: str
    revision: str | None = None

    @property
    def location(self) -> str:
        """The address without credentials or revision."""
        return without_secrets(self.url).rstrip("/")

    @property
    def is_offline(self) -> bool:
        return os.environ.get("KAIROS_OFFLINE", "").lower() in ("1", "true", "yes", "on")

    def newest(self) -> Self:
        """The same corpus, not pinned to a revision."""
        return self

    @abstractmethod
    def get(self, name: str, byte_range: ByteRange | None = None, *, tries: int = TRIES) -> bytes:
        """A file, or a range of its bytes. Raises ``FileNotFoundError`` if only the file is missing."""


@dataclass(frozen=True)
class HubRemote(Remote):
    repo: str
    revision: str | None = None
    token: str | bool | None = field(default=None, repr=False)

    @property
    def url(self) -> str:  # type: ignore[override]
        return f"hf://datasets/{self.repo}"

    @property
    def is_offline(self) -> bool:
        from huggingface_hub import constants

        return super().is_offline or constants.is_offline_mode()

    def newest(self) -> Self:
        return replace(self, revision=None)

    def get(self, name: str, byte_range: ByteRange | None = None, *, tries: int = TRIES) -> bytes:
        from huggingface_hub import hf_hub_url, utils

        def request() -> bytes:
            url = hf_hub_url(self.repo, name, repo_type="dataset", revision=self.revision)
            headers = utils.build_hf_headers(token=self.token, library_name="kairos-datasets")
            if byte_range:
                headers |= {"Range": f"bytes={byte_range.start}-{byte_range.stop - 1}", "Accept-Encoding": "identity"}
            # One request: the Hub's file system would first list folders, and then read 5 MB ahead.
            response = utils.http_backoff("GET", url, headers=headers, timeout=TIMEOUT_S, max_retries=tries - 1)
            utils.hf_raise_for_status(response)
            if byte_range and response.status_code == 200:
                # The server ignored the range.
                return response.content[byte_range.start : byte_range.stop]
            return response.content

        return self.call(request)

    def call[T](self, action: Callable[[], T]) -> T:
        """Run something that talks to the Hub, and explain its failures."""
        import httpx2
        from huggingface_hub import errors

        try:
            try:
                return action()
            except RuntimeError as error:
                # Uploads wrap what went wrong.
                raise error.__cause__ or error from None
        except errors.RemoteEntryNotFoundError:
            raise FileNotFoundError(self.location) from None
        except errors.RevisionNotFoundError:
            raise CorpusNotFound(f"{self.location} has no revision {self.revision!r}.") from None
        except errors.RepositoryNotFoundError:
            raise CorpusNotFound(
                f"There is no corpus at {self.repo}: no such folder, and no such Hub dataset that you may read. "
                "If it is private or gated, run `hf auth login` or set $HF_TOKEN."
            ) from None
        except errors.HfHubHTTPError as error:
            status = error.response.status_code
            cause = without_secrets(error.server_message or "")
            if status < 500 and status not in (408, 429):
                raise InvalidInput(f"The Hub refused the request for {self.repo} ({status}). {cause}".strip()) from None
            raise CorpusUnreachable(f"The Hub answers {status} for {self.repo}. Try again later.") from None
        except (httpx2.HTTPError, errors.OfflineModeIsEnabled, json.JSONDecodeError) as error:
            raise CorpusUnreachable(
                f"The Hub cannot be reached for {self.repo}: {without_secrets(str(error))}"
            ) from None
        except RuntimeError as error:
            raise CorpusUnreachable(f"The upload to {self.repo} failed: {without_secrets(str(error))}") from None
        except ValueError as error:
            # A name or a card that the Hub does not accept.
            raise InvalidInput(f"The Hub refuses {self.repo}: {error}") from None


@dataclass(frozen=True)
class UrlRemote(Remote):
    url: str = field(repr=False)
    storage_options: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def _is_on_the_web(self) -> bool:
        return self.url.startswith(("http://", "https://"))

    def connect(self) -> tuple[Any, str]:
        """The file system and the corpus's path in it. fsspec keeps one for each process, so forking is safe."""
        import fsspec

        # ``call`` retries for every file system, and the web's own retries would multiply with that.
        defaults = {"use_listings_cache": False} | ({"retries": 0} if self._is_on_the_web else {})
        try:
            system, root = fsspec.url_to_fs(self.url, **{**defaults, **self.storage_options})
        except (ImportError, ValueError, TypeError) as error:
            raise InvalidInput(f"{self.location} cannot be opened: {without_secrets(str(error))}") from None
        return system, root.rstrip("/")

    def get(self, name: str, byte_range: ByteRange | None = None, *, tries: int = TRIES) -> bytes:
        def request(system: Any, root: str) -> bytes:
            path = f"{root}/{name}" if root else name
            if byte_range is None:
                return bytes(system.cat_file(path))
            start, stop = byte_range
            if not self._is_on_the_web:
                return bytes(system.cat_file(path, start=start, end=stop))
            # A plain web server ignores the range and sends all. Given a start, fsspec would refuse that reply.
            headers = {**self.storage_options.get("headers", {}), "Range": f"bytes={start}-{stop - 1}"}
            content = bytes(system.cat_file(path, headers=headers))
            return content[start:stop] if len(content) > stop - start else content

        return self.call(request, tries)

    def call[T](self, action: Callable[[Any, str], T], tries: int = TRIES) -> T:
        """Run something on the file system. Each has errors of its own, so all but the definite ones are retried."""

        def once() -> T:
            try:
                return action(*self.connect())
            except PermissionError as error:
                raise InvalidInput(
                    f"{self.location} refuses these credentials: {without_secrets(str(error))}"
                ) from None
            except FileNotFoundError, KairosError:
                raise
            except Exception as error:
                cause = without_secrets(str(error)) or type(error).__name__
                raise CorpusUnreachable(f"{self.location} cannot be reached: {cause}") from None

        return retrying(once, tries)


def retrying[T](action: Callable[[], T], tries: int = TRIES) -> T:
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(CorpusUnreachable),
        stop=tenacity.stop_after_attempt(tries),
        wait=tenacity.wait_random_exponential(0.5, max=8),
        reraise=True,
    )(action)


def remote_of(
    address: str, revision: str | None, token: str | bool | None, storage_options: Mapping[str, Any] | None
) -> Remote:
    storage_options = dict(storage_options or {})
    match = HUB_NAME.fullmatch(address)
    if not match:
        if revision is not None:
            raise InvalidInput(f"revision={revision!r} applies to a Hub repository, as in ORG/NAME.")
        if token and address.startswith("hf://"):
            storage_options["token"] = token
        return UrlRemote(address, storage_options)
    if match["revision"]:
        in_address = unquote(match["revision"])
        if revision and revision != in_address:
            raise InvalidInput(f"{address} names one revision, and revision={revision!r} another.")
        revision = in_address
    if revision == "main":
        revision = None
    return HubRemote(match["repo"], revision, token or storage_options.get("token", token))
