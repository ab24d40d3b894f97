"""What has been downloaded of published corpora, and erasing from it the rows that were taken down."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kairos_datasets.atomic import replacing
from kairos_datasets.corpus.arrays import Bools
from kairos_datasets.corpus.manifest import MANIFEST_NAME, DataFile, Manifest
from kairos_datasets.errors import KairosError
from kairos_datasets.hashing import text_hash
from kairos_datasets.home import kairos_home

WHOLE_NAME = "whole.parquet"
_ROWS_A_GROUP = 4096


def downloads_root() -> Path:
    return kairos_home().absolute() / "downloads"


def downloads_of(location: str) -> Path:
    """The downloads of one corpus, with a folder for each revision."""
    return downloads_root() / text_hash(location, 16)


class Downloads:
    """The files of one revision. Each has a folder with either all of it or some ranges of its bytes.

    A pinned revision still lists files with videos that were taken down later. Those are kept with such rows blanked.
    """

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._root = folder / "files"
        self._manifest = manifest
        # By checksum, for the files that hold a withheld video: the file, and which of its shard's videos those are.
        self._files_to_blank: dict[str, DataFile] = {}
        self._is_withheld: dict[str, Bools] = {}
        for shard in manifest.shards:
            if not manifest.withheld.isdisjoint(shard.video_ids):
                is_withheld = np.array([video_id in manifest.withheld for video_id in shard.video_ids])
                for file in shard.files.values():
                    self._files_to_blank[file.sha256] = file
                    self._is_withheld[file.sha256] = is_withheld

    def folder(self, file: DataFile) -> Path:
        return self._root / file.sha256

    def is_blanked(self, file: DataFile) -> bool:
        return file.sha256 in self._files_to_blank

    def whole(self, file: DataFile) -> Path:
        """Where the whole file is kept. The name of a blanked one depends on the videos that it lacks."""
        if not self.is_blanked(file):
            return self.folder(file) / WHOLE_NAME
        positions = np.flatnonzero(self._is_withheld[file.sha256]).tolist()
        return self.folder(file) / f"without-{text_hash(repr(positions), 12)}.parquet"

    def keep_whole(self, file: DataFile, content: bytes) -> None:
        with replacing(self.whole(file)) as temporary:
            if not self.is_blanked(file):
                temporary.write_bytes(content)
                return
            # The other rows keep their numbers, by which the manifest finds them.
            is_blank = self._blank_rows(file)
            indices = pa.array(np.arange(len(is_blank)), mask=is_blank)
            rows = pq.read_table(pa.BufferReader(content)).take(indices)
            pq.write_table(rows, temporary, _ROWS_A_GROUP, compression="zstd", write_page_checksum=True)

    def erase_withheld(self) -> None:
        """Replace what is kept of files with withheld videos by blanked copies."""
        for file in self._files_to_blank.values():
            blanked = self.whole(file)
            for path in self.folder(file).glob("*"):
                # Another process may be doing the same, and a damaged copy is simply downloaded again.
                with contextlib.suppress(OSError, ValueError, IndexError):
                    if path.suffix == ".parquet" and not blanked.exists() and self._has_all_that_is_kept(path, file):
                        self.keep_whole(file, path.read_bytes())
                if path != blanked and path.suffix != ".lock":
                    with contextlib.suppress(OSError):
                        path.unlink()

    def _blank_rows(self, file: DataFile) -> Bools:
        return np.repeat(self._is_withheld[file.sha256], file.rows)

    def _has_all_that_is_kept(self, path: Path, file: DataFile) -> bool:
        """Another corpus's takedown may have blanked rows that this one still serves."""
        served = pq.read_table(path, columns=["video_id"]).filter(~self._blank_rows(file))
        return not served["video_id"].null_count

    def forget_unlisted(self) -> None:
        """Delete the files that the manifest no longer lists."""
        listed = {file.sha256 for file in self._manifest.files}
        for folder in self._root.glob("*"):
            if folder.name not in listed:
                shutil.rmtree(folder, ignore_errors=True)


def erase_from_downloads(corpus_folder: Path, barring: Manifest) -> None:
    """Apply a takedown list to every revision that was downloaded of one corpus."""
    for path in corpus_folder.glob(f"*/{MANIFEST_NAME}"):
        with contextlib.suppress(OSError, KairosError):
            version = Manifest.parse(path.read_bytes(), str(path))
            Downloads(path.parent, version.obeying(barring)).erase_withheld()
