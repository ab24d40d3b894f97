"""Where the user's own videos were imported from. This stays on this machine, outside the corpus and the store."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from kairos_datasets.atomic import LineSet
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.hashing import text_hash
from kairos_datasets.home import kairos_home
from kairos_datasets.media.store.listings import listing_name


def remember_paths(reader: CorpusReader, paths: Iterable[Path]) -> None:
    """Note files and folders for a corpus, by its id, so that they are found after it is moved or copied."""
    _paths_file(reader).add(str(path.absolute()) for path in paths)


def remembered_paths(reader: CorpusReader) -> list[Path]:
    """The files and folders that this corpus's videos were imported from."""
    paths_file = _paths_file(reader)
    # The first release noted them by the corpus's location.
    earlier_name = listing_name(reader.location, reader.manifest().corpus_id)
    earlier = LineSet(_root() / f"{earlier_name}.txt").read()
    with contextlib.suppress(OSError):
        paths_file.add(earlier)
    return [Path(line) for line in sorted(paths_file.read() | earlier)]


def forget_paths(reader: CorpusReader) -> None:
    _paths_file(reader).delete()


def remember_files(fingerprints: Mapping[Path, str]) -> None:
    """Note where each file was seen, for whichever corpus asks for it."""
    _fingerprints_file().add(f"{fingerprint} {path.absolute()}" for path, fingerprint in fingerprints.items())


class RememberedFiles:
    """Looks up what ``remember_files`` has noted, in this process or another."""

    def __init__(self) -> None:
        self._file = _fingerprints_file()
        self._line_count = 0
        self._paths: dict[str, list[str]] = {}

    def paths_of(self, fingerprint: str) -> list[Path]:
        lines = self._file.read()
        # Lines are only ever added.
        if len(lines) != self._line_count:
            paths = defaultdict(list)
            for line in sorted(lines):
                file_fingerprint, _, path = line.partition(" ")
                paths[file_fingerprint].append(path)
            self._paths = paths
            self._line_count = len(lines)
        return [Path(path) for path in self._paths.get(fingerprint, ())]


def _root() -> Path:
    return kairos_home().absolute() / "imported-from"


def _paths_file(reader: CorpusReader) -> LineSet:
    return LineSet(_root() / f"{text_hash(reader.manifest().corpus_id, 24)}.txt")


def _fingerprints_file() -> LineSet:
    return LineSet(_root() / "files.txt")
