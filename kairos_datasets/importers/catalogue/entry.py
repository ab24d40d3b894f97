"""What the catalogue says of a dataset: what it is, where its files lie, and how to import them."""

import os
import tomllib
from pathlib import Path, PurePosixPath
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, computed_field, model_validator

from kairos_datasets.corpus.kept import CATALOGUE_PREFIX
from kairos_datasets.errors import InvalidInput, unknown_choice
from kairos_datasets.hashing import text_hash
from kairos_datasets.importers.registry import AnswerFormat, FormatName
from kairos_datasets.schema.records import Layer
from kairos_datasets.schema.sources import Platform

_BUILT_IN = Path(__file__).parent / "entries"


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class PublishedFile(_Model):
    """One file of a dataset."""

    url: str
    """An fsspec URL, or ``hf://datasets/ORG/NAME@REVISION/PATH``."""
    size_bytes: int | None = None
    """Its size, if known."""
    sha256: str | None = Field(None, pattern=r"^[0-9a-f]{64}$")
    """Its checksum, if known."""
    git_blob: str | None = Field(None, pattern=r"^[0-9a-f]{40}$")
    """The id that the publisher's Git repository has for it, which serves as a checksum too."""
    found_as: list[str] = []
    """Patterns for the end of a downloaded copy's path, best first. The default is its name."""

    @property
    def name(self) -> str:
        return PurePosixPath(self.url).name

    @property
    def has_checksum(self) -> bool:
        return bool(self.sha256 or self.git_blob)


class ImportSettings(_Model):
    """Keywords of ``import_corpus``."""

    format: FormatName
    """The importer."""
    split: str | None = None
    """The split of the videos."""
    benchmark: str | None = None
    """The name of the question set."""
    platform: Platform | None = None
    """Where videos with a bare id come from."""
    answer_format: AnswerFormat | None = None
    """How answers name an option."""
    made_by: str | None = None
    """The credit for the annotations."""
    skip_invalid: bool = False
    """Set bad rows aside, and count them."""


class Part(ImportSettings):
    """Files that are imported together, such as those of one split."""

    name: str
    """How messages call it."""
    files: list[PublishedFile] = Field(min_length=1)
    """What it is made from."""


class FileSet(ImportSettings):
    """Files on the Hub that are known only by a pattern. Each becomes a part."""

    url: str = Field(pattern=r"^hf://datasets/")
    """With ``*`` or ``**`` in its path."""
    first_files: int | None = Field(None, ge=1)
    """Of a large set, how many files the first use of its name takes."""
    columns: list[str] = []
    """Those by which a Parquet file that is already downloaded is recognised."""
    read_in_place: bool = False
    """The importer needs only some columns, so the files are never downloaded whole."""
    layout_is_unknown: bool = False
    """A file that cannot be imported is reported, and does not stop the others."""

    def part(self, name: str, url: str) -> Part:
        settings = self.model_dump(include=set(ImportSettings.model_fields))
        return Part(name=name, files=[PublishedFile(url=url)], **settings)


class CatalogueEntry(_Model):
    """A public dataset that ``get_corpus`` can download and import."""

    name: str = Field(pattern=r"^[a-z0-9][a-z0-9-]*$")
    """With ``kairos-`` before it, this names the corpus."""
    title: str
    """What its makers call it."""
    summary: str
    """What it holds."""
    layers: list[Layer]
    """The layers that it fills."""
    size: str
    """In words: its videos and rows, and the bytes to download."""
    license: str
    """The terms, as its publisher states them."""
    citation: str
    """The work to cite."""
    homepage: str
    """Where to read about it."""
    videos: str
    """How to get the videos."""
    unverified: str | None = None
    """Why the entry could not be checked against the publisher's own files. None if it was."""
    edition: int = 1
    """Raised when an importer reads the same files in a better way."""
    parts: list[Part] = []
    """The files, where each is known."""
    file_set: FileSet | None = None
    """The files, where only a pattern is known."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verified(self) -> bool:
        """Whether the publisher's own files were imported, and have the entry's checksums."""
        return self.unverified is None

    @property
    def corpus_name(self) -> str:
        """The name for ``load_dataset`` and ``open_corpus``."""
        return CATALOGUE_PREFIX + self.name

    @property
    def recipe_digest(self) -> str:
        """It changes when the entry would give another corpus."""
        recipe = self.model_dump_json(include={"edition", "parts", "file_set"}, exclude_defaults=True)
        return text_hash(recipe, 16)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.parts) == bool(self.file_set):
            raise ValueError("give either parts or a file_set")
        if len({part.name for part in self.parts}) < len(self.parts):
            raise ValueError("two parts have one name")
        has_checksums = bool(self.parts) and all(file.sha256 for part in self.parts for file in part.files)
        if self.verified and not has_checksums:
            raise ValueError("give a sha256 for every file, or say why the entry is unverified")
        return self


def list_catalogue() -> list[CatalogueEntry]:
    """List the public datasets that can be had by name. This needs no network.

    Returns:
        The entries, by name. They include your own from the folder ``$KAIROS_CATALOGUE``.
    """
    return [_read_entry(path) for path in entry_files().values()]


def find_entry(name: str) -> CatalogueEntry:
    """The entry that a name means, whatever its case and hyphens, with or without ``kairos-``."""
    files = entry_files()
    wanted = name.lower().removeprefix(CATALOGUE_PREFIX)
    if wanted in files:
        return _read_entry(files[wanted])
    for entry_name, path in files.items():
        if entry_name.replace("-", "") == wanted.replace("-", "").replace("_", ""):
            return _read_entry(path)
    raise unknown_choice("dataset", name, files)


def entry_files() -> dict[str, Path]:
    """By the entry's name. The user's own take the place of those that are built in."""
    files = {path.stem: path for path in _BUILT_IN.glob("*.toml")}
    own_folder = os.environ.get("KAIROS_CATALOGUE")
    if own_folder:
        files |= {path.stem: path for path in Path(own_folder).expanduser().glob("[!.]*.toml")}
    return dict(sorted(files.items()))


def _read_entry(path: Path) -> CatalogueEntry:
    try:
        return CatalogueEntry.model_validate(tomllib.loads(path.read_text("utf-8-sig")) | {"name": path.stem})
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"])) or "the entry"
        raise InvalidInput(f"{path} is not a valid entry of the catalogue. In {key}: {fault['msg']}.") from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InvalidInput(f"{path} is not valid TOML: {error}.") from None
