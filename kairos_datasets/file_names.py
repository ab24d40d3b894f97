"""File names that are safe on every disk."""

import re

from kairos_datasets.hashing import text_hash

_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)
_LONGEST_NAME = 60


class FileNames:
    """File names for ids. An id stays as it is unless some disk would misread it, or take it for another."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()

    def __call__(self, video_id: str) -> str:
        if video_id not in self._names:
            self._names[video_id] = self._new_name(video_id)
        return self._names[video_id]

    def _new_name(self, video_id: str) -> str:
        name = re.sub(r"[^\w-]", "_", video_id)[:_LONGEST_NAME]
        is_taken = name.casefold() in self._taken
        if name != video_id or is_taken or _RESERVED_ON_WINDOWS.fullmatch(name):
            name += "~" + text_hash(video_id, 10)
        self._taken.add(name.casefold())
        return name
