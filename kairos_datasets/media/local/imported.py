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
    _places(reader).add(str(path.absolute()) for path in paths)


def remembered_paths(reader: CorpusReader) -> list[Path]:
    places = _places(reader)
    # The first release noted them by the corpus's location.
    earlier = LineSet(_root() / f"{listing_name(reader.location, reader.manifest().corpus_id)}.txt").read()
    with contextlib.suppress(OSError):
        places.add(earlier)
    return [Path(line) for line in sorted(places.read() | earlier)]


def forget_paths(reader: CorpusReader) -> None:
    _places(reader).delete()


def remember_files(fingerprints: Mapping[Path, str]) -> None:
    """Note where each content was seen, for whichever corpus asks for it."""
    _files().add(f"{fingerprint} {path.absolute()}" for path, fingerprint in fingerprints.items())


class RememberedFiles:
    def __init__(self) -> None:
        self._file = _files()
        self._line_count = 0
        self._paths: dict[str, list[str]] = {}

    def paths_of(self, fingerprint: str) -> list[Path]:
        lines = self._file.read()
        if len(lines) != self._line_count:
            paths = defaultdict(list)
            for line in sorted(lines):
                content, _, path = line.partition(" ")
                paths[content].append(path)
            self._paths, self._line_count = paths, len(lines)
        return list(map(Path, self._paths.get(fingerprint, ())))


def _root() -> Path:
    return kairos_home().absolute() / "imported-from"


def _places(reader: CorpusReader) -> LineSet:
    return LineSet(_root() / f"{text_hash(reader.manifest().corpus_id, 24)}.txt")


def _files() -> LineSet:
    return LineSet(_root() / "files.txt")
