"""Downloading a dataset's files from the Hub or from any fsspec URL."""

import contextlib
import functools
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple, Self

from kairos_datasets.corpus.remote.locations import TIMEOUT_S, TRIES, ByteRange, HubRemote, UrlRemote, retrying
from kairos_datasets.errors import CorpusDamaged, CorpusNotFound, CorpusUnreachable, InvalidInput, without_secrets
from kairos_datasets.hashing import text_hash
from kairos_datasets.importers.catalogue.checksums import has_checksum_of
from kairos_datasets.importers.catalogue.entry import CatalogueEntry, FileSet, Part, PublishedFile
from kairos_datasets.importers.catalogue.suppliers import SuppliedFile, Supplier
from kairos_datasets.progress import track

if TYPE_CHECKING:
    from huggingface_hub import HfApi

# A broken connection costs at most this much.
_CHUNK_BYTES = 1 << 20
_HUB_URL = re.compile(r"hf://datasets/(?P<repo>[^/]+/[^/@]+)(@(?P<revision>[^/]+))?/(?P<path>.+)")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_WEB_OPTIONS = {
    # A range would otherwise count in the compressed bytes.
    "headers": {"Accept-Encoding": "identity"},
    # Go through $HTTPS_PROXY.
    "client_kwargs": {"trust_env": True},
}


class _HubPath(NamedTuple):
    repo: str
    revision: str | None
    path: str

    @classmethod
    def parse(cls, url: str) -> Self:
        match = _HUB_URL.fullmatch(url)
        if match is None:
            raise InvalidInput(f"{url} must have the form hf://datasets/ORG/NAME@REVISION/PATH.")
        return cls(match["repo"], match["revision"], match["path"])

    @property
    def url(self) -> str:
        return f"hf://datasets/{self.repo}@{self.revision}/{self.path}"


class PublisherSupplier(Supplier):
    knows_all_files = True

    def __init__(self, entry: CatalogueEntry, folder: Path, *, token: str | bool | None, offline: bool) -> None:
        """Downloads stay in ``folder`` until they are imported, so that an interrupted run can go on."""
        self._entry = entry
        self._folder = folder
        self._token = token
        self._offline = offline

    @functools.cached_property
    def _hub(self) -> HfApi:
        from huggingface_hub import HfApi

        return HfApi(token=self._token, library_name="kairos-datasets")

    def parts_of(self, file_set: FileSet) -> list[Part]:
        pattern = self._pinned(_HubPath.parse(file_set.url))
        paths = self._ask_hub(
            pattern, lambda: self._hub.list_repo_files(pattern.repo, repo_type="dataset", revision=pattern.revision)
        )
        matches = sorted(path for path in paths if PurePosixPath(path).full_match(pattern.path))
        if not matches:
            raise CorpusNotFound(f"{pattern.repo} has no file like {pattern.path}. It has: {', '.join(paths[:20])}.")
        names = [PurePosixPath(path).name for path in matches]
        if len(set(names)) < len(names):
            names = matches
        urls = [pattern._replace(path=path).url for path in matches]
        return [file_set.part(name, url) for name, url in zip(names, urls, strict=True)]

    def files_of(self, part: Part) -> list[SuppliedFile]:
        return [self._supply(file) for file in part.files]

    def discard_files(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _supply(self, file: PublishedFile) -> SuppliedFile:
        folder = self._folder / text_hash(file.url, 12)
        if not file.url.startswith("hf://"):
            url = file.url
            path = self._download_url(file, folder)
        else:
            hub_path = self._pinned(_HubPath.parse(file.url))
            url = hub_path.url
            if self._entry.file_set and self._entry.file_set.read_in_place:
                self._check_readable(hub_path)
                return SuppliedFile(url, url)
            path = self._download_from_hub(hub_path, folder)
        if file.has_checksum and not has_checksum_of(path.read_bytes(), file):
            shutil.rmtree(folder)
            raise CorpusDamaged(
                f"{without_secrets(url)} does not have the checksum that the catalogue gives, so it was not imported. "
                "If that stays so on a second try, the publisher has changed the file or a proxy has replaced it. "
                "To use it as it now is, download it and run `kairos import`."
            )
        return SuppliedFile(path, without_secrets(url))

    def _download_url(self, file: PublishedFile, folder: Path) -> Path:
        parent_url, _, name = file.url.rpartition("/")
        remote = UrlRemote(parent_url, _WEB_OPTIONS if file.url.startswith("http") else {})
        path = folder / name
        held_bytes = path.stat().st_size if path.exists() else 0
        if held_bytes == file.size_bytes:
            return path
        folder.mkdir(parents=True, exist_ok=True)
        with self._explaining_failures(file.url, is_offline=remote.is_offline):
            if file.size_bytes is None:
                path.write_bytes(remote.get(name))
                return path
            with path.open("ab") as download:
                for start in track(range(held_bytes, file.size_bytes, _CHUNK_BYTES), f"Downloading {name}"):
                    end = min(start + _CHUNK_BYTES, file.size_bytes)
                    chunk = remote.get(name, ByteRange(start, end))
                    download.write(chunk)
                    download.flush()
                    if len(chunk) < end - start:
                        # The file has become shorter, and will fail its checksum.
                        break
        return path

    def _download_from_hub(self, file: _HubPath, folder: Path) -> Path:
        def download() -> str:
            return self._hub.hf_hub_download(
                file.repo, file.path, repo_type="dataset", revision=file.revision, local_dir=folder
            )

        # The client retries and resumes a download by itself.
        return Path(self._ask_hub(file, download, tries=1))

    def _check_readable(self, file: _HubPath) -> None:
        """The Hub's file system would not say that the dataset is gated."""
        from huggingface_hub import hf_hub_url

        url = hf_hub_url(file.repo, file.path, repo_type="dataset", revision=file.revision)
        self._ask_hub(file, lambda: self._hub.get_hf_file_metadata(url=url))

    def _pinned(self, file: _HubPath) -> _HubPath:
        """With the commit that its revision now means."""
        if file.revision and _COMMIT.fullmatch(file.revision):
            return file
        info = self._ask_hub(file, lambda: self._hub.dataset_info(file.repo, revision=file.revision, timeout=TIMEOUT_S))
        return file._replace(revision=info.sha)

    def _ask_hub[T](self, file: _HubPath, request: Callable[[], T], tries: int = TRIES) -> T:
        import httpx2
        from huggingface_hub import errors

        def once() -> T:
            try:
                return request()
            except errors.HfHubHTTPError as error:
                status = error.response.status_code
                if isinstance(error, errors.GatedRepoError) or status == 403:
                    raise self._gated(file.repo) from None
                if isinstance(error, errors.RepositoryNotFoundError) or status in (401, 404):
                    raise FileNotFoundError from None
                raise CorpusUnreachable(f"The Hub answers {status}") from None
            except (httpx2.HTTPError, errors.LocalEntryNotFoundError) as error:
                cause = without_secrets(str(error.__cause__ or error))
                raise CorpusUnreachable(f"The Hub cannot be reached: {cause}") from None

        shown_url = f"hf://datasets/{file.repo}/{file.path}" if file.revision is None else file.url
        with self._explaining_failures(shown_url, is_offline=HubRemote(file.repo).is_offline):
            return retrying(once, tries)

    def _gated(self, repo: str) -> InvalidInput:
        return InvalidInput(
            f"{self._entry.title} is gated. Accept its terms at https://huggingface.co/datasets/{repo}, "
            "log in with `hf auth login` or set $HF_TOKEN, and try again."
        )

    @contextlib.contextmanager
    def _explaining_failures(self, url: str, *, is_offline: bool) -> Iterator[None]:
        entry = self._entry
        needed = f"{entry.title} needs {without_secrets(url)}"
        other_way = f"If you have the files, run `kairos get {entry.name} --from DIR`."
        if is_offline or self._offline:
            raise CorpusUnreachable(f"{needed}, and offline mode is on. {other_way}")
        try:
            yield
        except CorpusUnreachable as error:
            raise CorpusUnreachable(
                f"{needed}. {str(error).rstrip('.')}.\nTry again later; what has arrived is kept. {other_way}"
            ) from None
        except FileNotFoundError:
            raise CorpusNotFound(
                f"{needed}, which is not there, or not there for you. See {entry.homepage}. {other_way}"
            ) from None
