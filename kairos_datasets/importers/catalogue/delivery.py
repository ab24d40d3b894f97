"""One run of getting a dataset: choosing the parts that a corpus lacks, and bringing them in."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kairos_datasets.corpus.kept import kept_root
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.results import WriteSummary
from kairos_datasets.errors import ContentConflict, InvalidInput
from kairos_datasets.importers.catalogue import install
from kairos_datasets.importers.catalogue.entry import CatalogueEntry, FileSet, Part
from kairos_datasets.importers.catalogue.from_folder import FolderSupplier
from kairos_datasets.importers.catalogue.from_publisher import PublisherSupplier
from kairos_datasets.importers.catalogue.receipt import Receipt, read_receipt, write_receipt
from kairos_datasets.importers.catalogue.results import GetSummary
from kairos_datasets.importers.catalogue.suppliers import MissingFile, SuppliedFile, Supplier
from kairos_datasets.importers.importing import import_corpus
from kairos_datasets.progress import track
from kairos_datasets.schema.records import TABLES

_MOST_REASONS_SHOWN = 10


@dataclass(frozen=True, kw_only=True)
class DeliveryOptions:
    max_files: int | None
    token: str | bool | None
    from_folder: str | os.PathLike[str] | None = None
    is_first_use: bool = False
    """Nobody chose ``max_files``, so readers are told that there is more."""
    replace: bool = False
    keep: bool = False
    skip_invalid: bool = False
    offline: bool = False


class Delivery:
    """Parts are imported into a scratch corpus, which reaches the real one in a single write.

    The receipt is written after that. If a run is killed in between, the next imports the same again, to no effect.
    """

    def __init__(self, entry: CatalogueEntry, folder: Path, options: DeliveryOptions) -> None:
        self._entry = entry
        self._folder = folder
        self._scratch = kept_root() / ".importing" / entry.name
        self._supplier = _supplier_for(entry, options)
        self._options = options
        self._stored_receipt = read_receipt(folder, entry)
        self._starts_over = self._stored_receipt.is_outdated(entry)
        self._receipt = self._stored_receipt.model_copy(deep=True)
        if self._starts_over:
            self._receipt = Receipt(pristine_digest=self._stored_receipt.pristine_digest)
        self._receipt.recipe_digest = entry.recipe_digest
        self._added: list[str] = []
        self._missing: dict[str, str] = {}
        self._notes: Counter[str] = Counter()
        self._skipped = 0
        self._invalid_file = folder.with_name(f"{folder.name}.invalid.jsonl")

    def run(self) -> GetSummary:
        if self._entry.file_set:
            self._get_file_set(self._entry.file_set)
        else:
            self._get_parts(self._entry.parts)
        if not self._receipt.parts:
            raise self._nothing_imported()
        if self._receipt != self._stored_receipt:
            write_receipt(self._folder, self._entry, self._receipt)
        return self._summary()

    def _get_parts(self, parts: Sequence[Part]) -> None:
        """They arrive together, so that a failed download leaves no benchmark with only some of its questions."""
        self._receipt.parts_wanted = len(parts)
        self._receipt.parts_published = len(parts)
        supplied = []
        for part in parts:
            if part.name in self._receipt.parts:
                continue
            try:
                supplied.append((part, self._supplier.files_of(part)))
            except MissingFile as error:
                self._missing[part.name] = str(error)
        if supplied:
            self._bring_in(supplied)

    def _get_file_set(self, file_set: FileSet) -> None:
        """They arrive one by one, so that an interrupted run keeps what it has and needs little room."""
        receipt = self._receipt
        max_files = self._options.max_files
        if max_files and len(receipt.parts) >= max_files:
            if not self._options.is_first_use:
                receipt.parts_wanted = len(receipt.parts)
            return
        if self._supplier.knows_all_files and self._holds_whole_set():
            return
        offered = self._supplier.parts_of(file_set)
        lacking = [part for part in offered if part.name not in receipt.parts]
        all_count = len(receipt.parts) + len(lacking)
        if self._supplier.knows_all_files:
            receipt.parts_published = all_count
        elif lacking:
            # The folder's files need not be among the publisher's, so a count no longer shows that none is missing.
            receipt.parts_published = None
        if max_files:
            lacking = lacking[: max_files - len(receipt.parts)]
        receipt.parts_wanted = all_count if self._options.is_first_use else len(receipt.parts) + len(lacking)

        for part in track(lacking, f"Getting {self._entry.title}"):
            files = self._supplier.files_of(part)
            try:
                self._bring_in([(part, files)])
            except InvalidInput as error:
                if not file_set.layout_is_unknown:
                    raise
                self._missing[part.name] = str(error).replace(str(files[0].location), files[0].origin)

    def _holds_whole_set(self) -> bool:
        published = self._receipt.parts_published
        return published is not None and len(self._receipt.parts) >= published

    def _bring_in(self, supplied: Sequence[tuple[Part, list[SuppliedFile]]]) -> None:
        with _empty_folder(self._scratch):
            imported = CorpusReader(self._scratch / "corpus")
            summaries = [self._import(part, files, imported.path) for part, files in supplied]
            self._install(imported)
            for summary in summaries:
                self._notes += summary.notes
                self._skipped += summary.skipped
                if summary.invalid_file:
                    with self._invalid_file.open("ab") as invalid_rows:
                        invalid_rows.write(Path(summary.invalid_file).read_bytes())
        for part, files in supplied:
            self._receipt.parts[part.name] = [file.origin for file in files]
            self._added.append(part.name)
        install.credit_in_card(self._entry, self._folder)
        write_receipt(self._folder, self._entry, self._receipt)
        self._supplier.discard_files()

    def _import(self, part: Part, files: list[SuppliedFile], corpus: Path) -> WriteSummary:
        is_on_hub = any(str(file.location).startswith("hf://") for file in files)
        return import_corpus(
            part.format,
            [file.location for file in files],
            corpus=corpus,
            split=part.split,
            benchmark=part.benchmark,
            platform=part.platform,
            answer_format=part.answer_format,
            made_by=part.made_by,
            skip_invalid=part.skip_invalid or self._options.skip_invalid,
            storage_options={"token": self._options.token} if is_on_hub else None,
        )

    def _install(self, imported: CorpusReader) -> None:
        receipt = self._receipt
        replaceable_digest = receipt.pristine_digest if self._starts_over else None
        digest = install.take_over(imported, self._folder, replaceable_digest=replaceable_digest)
        if digest is None:
            digest = self._merge(imported)
        receipt.pristine_digest = digest
        self._starts_over = False

    def _merge(self, imported: CorpusReader) -> str | None:
        options = self._options
        # A video that two files of a large set both have must not stop the hundreds of files after them.
        is_large_set = bool(self._entry.file_set and self._entry.file_set.first_files)
        is_new_edition = self._stored_receipt.is_outdated(self._entry)
        keep = options.keep or (is_large_set and not is_new_edition and not options.replace)
        try:
            return install.merge_in(
                imported,
                self._folder,
                pristine_digest=self._receipt.pristine_digest,
                replace=options.replace,
                keep=keep,
            )
        except ContentConflict as error:
            raise ContentConflict(str(error).replace(imported.name, self._entry.title)) from None

    def _nothing_imported(self) -> InvalidInput:
        reasons = [f"  {name}: {reason}" for name, reason in self._missing.items()]
        lines = [f"Nothing of {self._entry.title} was imported.", *reasons[:_MOST_REASONS_SHOWN]]
        file_set = self._entry.file_set
        if file_set:
            lines.append(f"To name the keys yourself: kairos import {file_set.format} FILE_OR_URL --key FIELD=ITS_NAME")
        else:
            lines.append(f"Without --from, `kairos get {self._entry.name}` downloads the files.")
        return InvalidInput("\n".join(lines))

    def _summary(self) -> GetSummary:
        rows: Counter[str] = Counter()
        for shard in CorpusReader(self._folder).manifest().shards:
            rows.update({table: sum(shard.files[table].rows) for table in TABLES if table in shard.files})
        return GetSummary(
            entry=self._entry,
            corpus=str(self._folder),
            changed=bool(self._added),
            rows={table: rows[table] for table in TABLES if rows[table]},
            parts_added=self._added,
            parts_held=self._receipt.parts,
            parts_published=self._receipt.parts_published,
            parts_missing=self._missing,
            notes=dict(self._notes),
            skipped=self._skipped,
            invalid_file=str(self._invalid_file) if self._skipped else None,
        )


def _supplier_for(entry: CatalogueEntry, options: DeliveryOptions) -> Supplier:
    if options.from_folder is not None:
        return FolderSupplier(Path(options.from_folder).expanduser())
    downloads = kept_root() / ".downloads" / entry.name
    return PublisherSupplier(entry, downloads, token=options.token, offline=options.offline)


@contextmanager
def _empty_folder(path: Path) -> Iterator[None]:
    """A run that was killed may have left something there."""
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    try:
        yield
    finally:
        shutil.rmtree(path, ignore_errors=True)
