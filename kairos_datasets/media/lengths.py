"""Whether a file has the length that a video's annotations were made for."""

from kairos_datasets.schema.records import VideoRecord

# Platforms and datasets each round to whole seconds.
TOLERANCE_S = 2.0


def mismatch(video: VideoRecord, source_duration: float) -> str | None:
    """Why a source of this duration cannot be the annotated one, if so."""
    exact = video.source_duration or (video.duration if video.is_whole and not video.duration_is_inferred else None)
    least = video.source_start + (video.duration or 0)
    if exact is not None and abs(source_duration - exact) > TOLERANCE_S:
        needed = f"{exact:g} s"
    elif exact is None and source_duration < least - TOLERANCE_S:
        needed = f"at least {least:g} s"
    else:
        return None
    return f"The duration does not match: the source lasts {source_duration:g} s and the annotations need {needed}"
