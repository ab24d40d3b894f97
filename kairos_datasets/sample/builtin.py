"""The copy of the sample that the name ``kairos-sample`` opens."""

import functools
import hashlib
from pathlib import Path

from kairos_datasets.atomic import replacing
from kairos_datasets.corpus.manifest import FORMAT_VERSION, MANIFEST_NAME
from kairos_datasets.home import kairos_home
from kairos_datasets.sample.script import scripts
from kairos_datasets.schema import records
from kairos_datasets.schema.records import VideoRecord


def sample_folder() -> Path:
    """Where the sample of this release is cached. Any change to its scripts gives another folder."""
    return kairos_home().absolute() / "sample" / f"{FORMAT_VERSION}-{_code_digest()}"


@functools.cache
def _code_digest() -> str:
    files = sorted(Path(__file__).parent.glob("*.py"))
    files.append(Path(records.__file__))
    code = b"".join(file.read_bytes() for file in files)
    return hashlib.sha256(code).hexdigest()[:12]


def sample_corpus() -> Path:
    """The sample's folder, which is written on first use."""
    path = sample_folder() / "kairos-sample"
    if not (path / MANIFEST_NAME).exists():
        from kairos_datasets.sample.annotations import write_sample

        write_sample(path)
    return path


def drawn_video(video: VideoRecord, make: bool) -> Path | None:
    """Where a sample video's source is, or None for any other video. With ``make``, it is drawn if it is missing."""
    if not video.synthetic or video.platform != "local":
        return None
    script = scripts().get(video.source_id)
    if script is None:
        return None
    path = sample_folder() / "videos" / f"{script.source_id}.mp4"
    if make and not path.exists():
        from kairos_datasets.sample.drawing import draw_video

        with replacing(path) as temporary:
            draw_video(script, temporary)
    return path
