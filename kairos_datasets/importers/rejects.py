"""What becomes of an import's bad rows."""

import itertools
import json
from pathlib import Path
from typing import Any, Self, TextIO

from kairos_datasets.corpus.write.rebuild import SKIP_HINT
from kairos_datasets.errors import InvalidInput


class _Stop(Exception):
    """Carries the first bad row past the handlers of the rows around it."""


class Rejects:
    """Saves bad rows in a new file next to ``beside``, or without that stops the import at the first."""

    def __init__(self, beside: Path | None) -> None:
        self._beside = beside
        self._file: TextIO | None = None
        self.path: Path | None = None
        self.count = 0

    def __call__(self, place: str, reason: str, row: Any) -> None:
        if self._beside is None:
            raise _Stop(f"{place}: {reason}\n{SKIP_HINT}")
        if self._file is None:
            names = (
                f"{self._beside}.invalid{f'-{number}' if number > 1 else ''}.jsonl" for number in itertools.count(1)
            )
            self.path = next(path for path in map(Path, names) if not path.exists())
            self._file = self.path.open("x", encoding="utf-8", buffering=1)
        self._file.write(json.dumps({"place": place, "reason": reason, "row": row}, default=str) + "\n")
        self.count += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if self._file and self.path:
            self._file.close()
            if error:
                self.path.unlink()
        if isinstance(error, _Stop):
            raise InvalidInput(str(error)) from None
