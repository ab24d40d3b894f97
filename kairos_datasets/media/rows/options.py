"""Checking the options that add pictures or sound to rows."""

from kairos_datasets.checks import whole_number
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.views.view import View
from kairos_datasets.errors import InvalidInput
from kairos_datasets.media.defaults import DEFAULT_DECODER
from kairos_datasets.media.frames.sampling import Decoder, FrameRequest, Size
from kairos_datasets.media.local.own_videos import VideoFolders, named_folders
from kairos_datasets.media.rows.references import SPAN_COLUMNS, RowMedia

_MOST_FRAMES = 10_000_000
_HIGHEST_SAMPLE_RATE_HZ = 384_000


def media_settings(
    reader: CorpusReader,
    view: View,
    *,
    frames: int | None,
    fps: float | None,
    size: Size,
    cache: bool,
    fetch: bool,
    max_frames: int | None = None,
    tolerance: float = 0,
    sample_rate: int | None = None,
    decoder: Decoder = DEFAULT_DECODER,
    threads: int | None = None,
    videos: VideoFolders = None,
) -> RowMedia | None:
    """The checked options, or None if they ask for neither pictures nor sound."""
    wants_frames = frames is not None or fps is not None
    if frames is not None and fps is not None:
        raise InvalidInput("Give frames= or fps=, not both.")
    if max_frames is not None and fps is None:
        raise InvalidInput("max_frames= limits what fps= gives; add fps=.")
    for option, value in {"size": size, "tolerance": tolerance, "threads": threads, "cache": cache}.items():
        if value and not wants_frames:
            raise InvalidInput(f"{option}= applies to pictures; add frames= or fps=.")
    if not wants_frames and sample_rate is None:
        return None
    if view.name not in SPAN_COLUMNS:
        raise InvalidInput(
            f"Rows of {view.name!r} cannot have frames or sound. Choose from: {', '.join(SPAN_COLUMNS)}."
        )

    request = FrameRequest()
    if wants_frames:
        request = FrameRequest.parse(
            count=frames, fps=fps, size=size, tolerance=tolerance, decoder=decoder, threads=threads
        )
    return RowMedia(
        corpus=reader.name if reader.is_remote else reader.location,
        videos=None if videos is None else tuple(str(folder) for folder in named_folders(videos)),
        table=view.name,
        window=view.window if view.name == "windows" else None,
        stride=view.stride,
        frames=request.count,
        fps=request.fps,
        max_frames=None if max_frames is None else whole_number("max_frames", max_frames, _MOST_FRAMES),
        size=request.size,
        tolerance=request.tolerance,
        decoder=request.decoder,
        threads=request.threads,
        cache=cache,
        fetch=fetch,
        sample_rate=None if sample_rate is None else whole_number("sample_rate", sample_rate, _HIGHEST_SAMPLE_RATE_HZ),
    )
