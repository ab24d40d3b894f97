"""Finding input files, in folders and zip archives too, and reading them as text or JSON."""

import codecs
import io
import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import chardet

from kairos_datasets.errors import InvalidInput

File = Path | zipfile.Path
MAX_FILE_BYTES = 1 << 30
MAX_ARCHIVE_BYTES = 32 << 30
MAX_ARCHIVE_FILES = 1_000_000
# Among fewer candidates a short file is recognised far more reliably. Any other encoding can be named.
_USUAL_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "mac-roman", "gb18030", "big5", "cp932", "cp949"),
)


def find_files(paths: Iterable[Path], suffixes: Collection[str], *, in_archives: bool = True) -> list[File]:
    """The files named, and those with one of ``suffixes`` inside the folders and archives named."""
    found: dict[str, File] = {}
    for path in paths:
        if not path.exists():
            raise InvalidInput(f"{path} does not exist.")
        if path.is_dir() or (in_archives and path.suffix.lower() == ".zip"):
            inside = [file for file in _walk(path) if file.suffix.lower() in suffixes]
            if not inside:
                raise InvalidInput(f"{path} holds no file that ends in {', '.join(suffixes)}.")
            found |= {str(file): file for file in sorted(inside, key=str)}
        else:
            found[str(path)] = path
    return list(found.values())


def files_in(folder: Path) -> Iterator[Path]:
    """Those at any depth that are not hidden."""
    return (file for file in folder.rglob("*") if not _is_clutter(file.relative_to(folder).parts) and file.is_file())


def _is_clutter(parts: Iterable[str]) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in parts)


def _walk(path: Path) -> Iterator[File]:
    if path.is_dir():
        yield from files_in(path)
        return
    try:
        root = zipfile.Path(path)
    except zipfile.BadZipFile as error:
        raise InvalidInput(f"{path} is not a whole zip archive: {error}.") from None
    members = root.root.infolist()
    if len(members) > MAX_ARCHIVE_FILES or sum(member.file_size for member in members) > MAX_ARCHIVE_BYTES:
        raise InvalidInput(
            f"{path} unpacks to over {MAX_ARCHIVE_BYTES >> 30} GiB or {MAX_ARCHIVE_FILES:,} files. Divide it."
        )
    yield from (root / m.filename for m in members if not m.is_dir() and not _is_clutter(m.filename.split("/")))


def read_bytes(file: File) -> bytes:
    size = file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size
    if size > MAX_FILE_BYTES:
        raise InvalidInput(
            f"{file} has {size:,} bytes, and the limit for one file is {MAX_FILE_BYTES >> 30} GiB. Divide it."
        )
    try:
        with file.open("rb") as stream:
            # An archive may understate a size, and a pipe states none.
            return stream.read(size or MAX_FILE_BYTES)
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InvalidInput(f"{file} cannot be unpacked: {error}.") from None


def read_text(file: File, encoding: str | None) -> str:
    """The file's text, with ``\\n`` for every line break."""
    content = read_bytes(file)
    if not content.strip():
        raise InvalidInput(f"{file} is empty.")
    encoding = (
        encoding
        or chardet.detect(content, max_bytes=len(content), include_encodings=_USUAL_ENCODINGS, prefer_superset=True)[
            "encoding"
        ]
    )
    if encoding is None:
        raise InvalidInput(
            f"{file} is not text. Unpack it, or save it as CSV or JSON in UTF-8. An import also takes --encoding."
        )
    try:
        return io.TextIOWrapper(io.BytesIO(content), codecs.lookup(encoding).name).read().removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InvalidInput(
            f"{file} cannot be read as {encoding}: {error}. Save it as UTF-8, or give an import its --encoding."
        ) from None


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {repeated!r} is repeated, and one of its values would be lost")
    return result


_DECODER = json.JSONDecoder(object_pairs_hook=_refuse_repeated_keys)


def parse_json(text: str, place: object) -> Any:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise InvalidInput(f"{place} is nested too deeply to be annotations.") from None
    except ValueError as error:
        raise InvalidInput(f"{place} is not valid JSON: {error}.") from None
