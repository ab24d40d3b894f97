"""What becomes of an import's bad rows."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self, TextIO

from kairos_datasets.corpus.write.rebuild import SKIP_HINT
from kairos_datasets.errors import InvalidInput

_MOST_ROWS_NAMED = 5


class BadRow(NamedTuple):
    place: str
    reason: str
    row: object


class _FirstBadRow(Exception):
    """Is not an ``InvalidInput``, so that the check of an enclosing row does not report it a second time."""


class Rejects:
    """Saves bad rows in a new file next to the folder ``beside``. Without one, the first bad row stops the import."""

    def __init__(self, beside: Path | None) -> None:
        self._beside = beside
        self._file: TextIO | None = None
        self.path: Path | None = None
        self.count = 0

    def __call__(self, place: str, reason: str, row: object) -> None:
        if self._beside is None:
            raise _FirstBadRow(f"{place}: {reason}\n{SKIP_HINT}")
        if self._file is None:
            self.path = _unused_path(self._beside)
            self._file = self.path.open("x", encoding="utf-8", buffering=1)
        entry = {"place": place, "reason": reason, "row": row}
        self._file.write(json.dumps(entry, default=str) + "\n")
        self.count += 1

    def all(self, bad_rows: Sequence[BadRow]) -> None:
        """Reject several rows, so that an error names more than the first."""
        if bad_rows and self._beside is None:
            lines = [f"{bad.place}: {bad.reason}" for bad in bad_rows[:_MOST_ROWS_NAMED]]
            if len(bad_rows) > len(lines):
                lines.append(f"... and {len(bad_rows) - len(lines):,} more.")
            raise _FirstBadRow("\n".join([*lines, SKIP_HINT]))
        for bad in bad_rows:
            self(bad.place, bad.reason, bad.row)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if self._file and self.path:
            self._file.close()
            if error:
                self.path.unlink()
        if isinstance(error, _FirstBadRow):
            raise InvalidInput(str(error)) from None


def _unused_path(corpus: Path) -> Path:
    path = Path(f"{corpus}.invalid.jsonl")
    number = 1
    while path.exists():
        number += 1
        path = Path(f"{corpus}.invalid-{number}.jsonl")
    return path
