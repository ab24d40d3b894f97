"""The folder in which a video's unfinished work waits."""

import contextlib
import shutil
import warnings
from pathlib import Path

import filelock

from kairos_datasets.annotate.calls import PROMPT_VERSION
from kairos_datasets.atomic import replacing

_PREFIX = f"annotating-v{PROMPT_VERSION}-"


def open_work_folder(parent: Path, digest: str, video_id: str) -> Path:
    """The folder for this digest of a video's settings. What a release with other prompts left beside it is deleted."""
    outdated = [folder for folder in parent.glob("annotating-*") if not folder.name.startswith(_PREFIX)]
    if outdated:
        warnings.warn(
            f"An earlier release left {video_id} half annotated. Its prompts were different, so the descriptions are "
            "begun again.",
            stacklevel=1,
        )
    for folder in outdated:
        # That release may still be at work there.
        with contextlib.suppress(filelock.Timeout), filelock.FileLock(folder / "lock", blocking=False):
            shutil.rmtree(folder, ignore_errors=True)
    return parent / f"{_PREFIX}{digest}"


def settled_parallel_runs(folder: Path, wanted: int) -> int:
    """The number that the first attempt used. With another, a resumed run would have to ask other prompts."""
    path = folder / "parallel-runs"
    if not path.exists():
        with replacing(path) as temporary:
            temporary.write_text(str(wanted))
    return int(path.read_text())
