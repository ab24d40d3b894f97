"""Whether a file has the length that a video's annotations were made for."""

from kairos_datasets.schema.records import VideoRecord

# Platforms and datasets each round to whole seconds.
TOLERANCE_S = 2.0


def length_mismatch(video: VideoRecord, source_duration_s: float) -> str | None:
    """Why a source of this duration cannot be the annotated one, if so."""
    exact_s = _exact_source_duration_s(video)
    if exact_s is None:
        least_s = video.source_start + (video.duration or 0)
        fits = source_duration_s >= least_s - TOLERANCE_S
        needed = f"at least {least_s:g} s"
    else:
        fits = abs(source_duration_s - exact_s) <= TOLERANCE_S
        needed = f"{exact_s:g} s"
    if fits:
        return None
    return f"The duration does not match: the source lasts {source_duration_s:g} s and the annotations need {needed}"


def _exact_source_duration_s(video: VideoRecord) -> float | None:
    if video.source_duration:
        return video.source_duration
    if video.is_whole and not video.duration_is_inferred:
        return video.duration
    return None
