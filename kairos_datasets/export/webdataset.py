"""``webdataset``: rows as samples in tar files."""

import io
import itertools
import tarfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import orjson

_SHARD_BYTES = 256 << 20


def write_webdataset(samples: Iterable[tuple[dict[str, Any], list[bytes]]], folder: Path, name: str) -> int:
    """Each sample is a row and its JPEGs. Keys are numbers, since a dot in an id would end the key."""
    numbered = enumerate(samples)
    count, sample = 0, next(numbered, None)
    for shard in itertools.count():
        if sample is None:
            break
        with tarfile.open(folder / f"{name}-{shard:05}.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
            while sample is not None and tar.offset < _SHARD_BYTES:
                number, (row, pictures) = sample
                for suffix, content in _members(row, pictures).items():
                    info = tarfile.TarInfo(f"{number:09}.{suffix}")
                    info.size = len(content)
                    tar.addfile(info, io.BytesIO(content))
                count, sample = number + 1, next(numbered, None)
    return count


def _members(row: dict[str, Any], pictures: list[bytes]) -> Mapping[str, bytes]:
    text = next(({"txt": (row[key] or "").encode()} for key in ("text", "question", "description") if key in row), {})
    return {"json": orjson.dumps(row), **text, **{f"{n:04}.jpg": jpeg for n, jpeg in enumerate(pictures)}}
