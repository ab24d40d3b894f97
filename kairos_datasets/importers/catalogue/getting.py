"""Getting a dataset of the catalogue, on request or when its name is first used."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import filelock

from kairos_datasets.checks import whole_number
from kairos_datasets.corpus.kept import catalogue_name, kept_corpus, kept_root
from kairos_datasets.corpus.merge.losses import announce
from kairos_datasets.corpus.naming import CorpusName, corpus_path
from kairos_datasets.errors import CorpusNotFound, InvalidInput, unknown_choice
from kairos_datasets.importers.catalogue.entry import CatalogueEntry, entry_files, find_entry
from kairos_datasets.importers.catalogue.receipt import Receipt, read_receipt
from kairos_datasets.importers.catalogue.results import GetSummary

_MOST_FILES = 1_000_000


def get_corpus(
    name: str,
    *,
    from_folder: str | os.PathLike[str] | None = None,
    corpus: CorpusName | None = None,
    max_files: int | None = None,
    replace: bool = False,
    keep: bool = False,
    skip_invalid: bool = False,
    token: str | bool | None = None,
) -> GetSummary:
    """Download a public dataset's annotations, import them, and keep the result under the name ``kairos-NAME``.

    Calling it again adds only what is missing, and needs no network if nothing is. Your own changes to the corpus stay.

    Args:
        name: An entry of ``list_catalogue``, such as ``"nextgqa"``.
        from_folder: Take the files from anywhere under this folder, and download nothing.
        corpus: Put the dataset into this corpus, which is created if need be, instead of the one kept under its name.
        max_files: Of a set of many files, how many the corpus should have. The default is all.
        replace: Where the dataset differs from what the corpus has, take the dataset's version.
        keep: Where they differ, keep the corpus's version.
        skip_invalid: Go on past bad rows, and list them in a file next to the corpus.
        token: For the Hub; by default that of ``hf auth login`` or ``$HF_TOKEN``.

    Returns:
        What the corpus now holds, what was added, and the dataset's licence and citation.

    Raises:
        CorpusUnreachable: The publisher cannot be reached. Calling it again resumes.
        CorpusNotFound: The publisher no longer has a file.
        CorpusDamaged: A download does not have the catalogue's checksum.
        ContentConflict: The dataset differs from your changes, and neither ``replace`` nor ``keep`` was given.
        InvalidInput: The name is unknown, the dataset is gated, or ``from_folder`` has none of its files.
    """
    from kairos_datasets.corpus.write.transaction import check_writable
    from kairos_datasets.importers.catalogue.delivery import Delivery, DeliveryOptions

    entry = find_entry(name)
    if replace and keep:
        raise InvalidInput("Pass either --replace or --keep, not both.")
    if max_files is not None:
        whole_number("--max-files", max_files, _MOST_FILES)
        if entry.file_set is None:
            raise InvalidInput(f"--max-files applies to sets of many files, and {entry.title} is small enough to get.")
    if corpus is None or catalogue_name(corpus) == entry.name:
        folder = kept_root() / entry.name
    else:
        check_writable(corpus)
        folder = corpus_path(corpus)
    options = DeliveryOptions(
        max_files=max_files, replace=replace, keep=keep, skip_invalid=skip_invalid, token=token, from_folder=from_folder
    )
    with _only_process_getting(entry):
        summary = Delivery(entry, folder, options).run()
    if corpus is None and catalogue_name(entry.corpus_name) is None:
        announce(f"In this folder, the name {entry.corpus_name} means ./{entry.corpus_name}, not {folder}.")
    return summary


def corpus_of_name(name: object, *, token: str | bool | None, offline: bool) -> Path | None:
    """The folder that a name such as ``kairos-nextgqa`` stands for, made if need be. None for any other name.

    A corpus that is there is served as it is, so that no program's data changes unasked.
    """
    entry_name = catalogue_name(name)
    if entry_name is None:
        return None
    if entry_name not in entry_files():
        return _without_entry(str(name))
    entry = find_entry(entry_name)
    folder = kept_root() / entry.name
    if not read_receipt(folder, entry).parts:
        _get_on_first_use(entry, folder, token=token, offline=offline)
    _tell_of_gaps(entry, read_receipt(folder, entry))
    return folder


def _without_entry(name: str) -> Path | None:
    """An entry that was withdrawn leaves its corpus, and a folder that exists has its own error to give."""
    if kept_corpus(name) or Path(name).exists():
        return kept_corpus(name)
    choices = unknown_choice("name", name, [f"kairos-{entry_name}" for entry_name in ("sample", *entry_files())])
    raise CorpusNotFound(f"There is no corpus at {Path(name).absolute()}, nor in the catalogue. {choices}")


def _get_on_first_use(entry: CatalogueEntry, folder: Path, *, token: str | bool | None, offline: bool) -> None:
    from kairos_datasets.importers.catalogue.delivery import Delivery, DeliveryOptions

    max_files = entry.file_set.first_files if entry.file_set else None
    options = DeliveryOptions(max_files=max_files, is_first_use=True, token=token, offline=offline)
    with _only_process_getting(entry):
        if read_receipt(folder, entry).parts:
            return
        summary = Delivery(entry, folder, options).run()
    if entry.unverified:
        announce(f"{entry.corpus_name} is unverified. {entry.unverified}")
    if summary.skipped:
        announce(f"{entry.corpus_name} leaves out {summary.skipped:,} invalid rows; see {summary.invalid_file}.")


def _tell_of_gaps(entry: CatalogueEntry, receipt: Receipt) -> None:
    command = f"`kairos get {entry.name}`"
    if receipt.is_outdated(entry):
        announce(f"{entry.corpus_name} was made from an earlier entry of the catalogue. {command} updates it.")
    elif len(receipt.parts) < receipt.parts_wanted:
        held = f"{entry.corpus_name} has only {len(receipt.parts):,} of {receipt.parts_wanted:,}"
        if entry.file_set:
            announce(f"{held} files. {command} adds the rest, and --max-files N chooses how many.")
        else:
            announce(f"{held} parts ({', '.join(receipt.parts)}). {command} adds the rest.")


@contextlib.contextmanager
def _only_process_getting(entry: CatalogueEntry) -> Iterator[None]:
    """The others wait, as the workers of one training job must, and then find the work done."""
    with filelock.FileLock(kept_root() / f".{entry.name}.lock"):
        yield
