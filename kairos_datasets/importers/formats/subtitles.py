"""``subtitles``: SRT, WebVTT, ASS, TTML and the JSON of YouTube, Bilibili and Whisper, as speech."""

from collections.abc import Sequence

from kairos_datasets.corpus.merge.video import stated_duration
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing import cues as cue_files
from kairos_datasets.importers.parsing.cues import SUBTITLE_SUFFIXES, Cue, read_cues
from kairos_datasets.importers.parsing.files import EmptyFile
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.speech import (
    LANGUAGE_AFTER_DASH,
    LANGUAGE_AFTER_DOT,
    cues_in_window,
    put_speech,
)
from kairos_datasets.importers.parsing.video_fields import video_named, without_video_suffix
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.progress import track
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import source_from_id

FIELDS = cue_files.FIELDS
# yt-dlp writes these beside subtitles, and their comments have times and texts too.
_NOT_SUBTITLES = (".info.json", ".live_chat.json")
_OTHER_FILES = "JSON files left out, as they hold no subtitles"


def read(run: ImportRun, paths: Sequence[File]) -> None:
    named = set(paths)
    for file in track(_one_of_each(run, run.find_files(paths, SUBTITLE_SUFFIXES), named), "Reading"):
        cues = _cues_of(run, file, is_named=file in named)
        if cues is None:
            run.notes[_OTHER_FILES] += 1
        elif not cues:
            run.notes["subtitle files without cues"] += 1
        else:
            _put_cues(run, file, cues)
            run.flush()


def _one_of_each(run: ImportRun, files: list[File], named: set[File]) -> list[File]:
    """Whisper and yt-dlp can leave the same subtitles in a folder in several formats."""
    formats: dict[str, list[File]] = {}
    for file in files:
        if file in named:
            formats[f"named {file}"] = [file]
        elif file.name.lower().endswith(_NOT_SUBTITLES):
            run.notes[_OTHER_FILES] += 1
        else:
            formats.setdefault(str(file).removesuffix(file.suffix), []).append(file)
    chosen = []
    for same in formats.values():
        if len(same) > 1:
            same.sort(key=lambda file: SUBTITLE_SUFFIXES.index(file.suffix.lower()))
            run.notes["files left out, as they repeat subtitles in another format"] += len(same) - 1
        chosen.append(same[0])
    return chosen


def _cues_of(run: ImportRun, file: File, *, is_named: bool) -> list[Cue] | None:
    """A folder may hold other files too, but a file that the user named must be subtitles."""
    try:
        cues = read_cues(run, file, run.read_text(file))
    except EmptyFile:
        if is_named:
            raise
        return []
    if cues is None and is_named:
        raise InvalidInput(
            f"{file} holds no objects with a start and a text. "
            "Check the format, or map your names with --key start=YOUR_NAME and --key text=YOUR_NAME."
        )
    return cues


def _put_cues(run: ImportRun, file: File, cues: list[Cue]) -> None:
    video = video_named(run, run.options.video_id or _name_of_video(run, file))
    stored = run.writer.stored.match(video)
    clips = [] if run.options.clip_times else _clips_of_source(run, video, stored)
    if not clips:
        put_speech(run, video, cues, stated_duration(stored) if stored else None)
        return
    used = set()
    for clip in clips:
        inside = cues_in_window(cues, clip.source_start, clip.duration)
        used |= {cue.place for cue in inside}
        put_speech(run, clip.model_copy(update={"layers": []}), inside, clip.duration)
    run.notes["cues moved from the source's time to a clip's"] += len(used)
    run.notes["cues left out, as they lie outside every clip"] += len(cues) - len(used)
    if not used:
        reason = (
            f"none of its cues lies inside the clip {clips[0].video_id}, which starts at {clips[0].source_start} s; "
            "if its times count from the clip's start, pass --clip-times"
        )
        run.reject(str(file), reason, None)


def _clips_of_source(run: ImportRun, video: VideoRecord, stored: VideoRecord | None) -> list[VideoRecord]:
    """The clips that stand for ``video`` in the corpus, if its name is that of their source."""
    windows = run.writer.stored.of_source(video)
    if stored:
        return [stored] if stored.is_clip and stored in windows else []
    return windows if all(window.is_clip for window in windows) else []


def _name_of_video(run: ImportRun, file: File) -> str:
    if run.writer.stored.get(file.stem):
        return file.stem
    name = without_video_suffix(LANGUAGE_AFTER_DOT.sub("", file.stem))
    # Many a name ends in "_de" or "_it" for other reasons, so the rest must be known or have the shape of an id.
    shorter = LANGUAGE_AFTER_DASH.sub("", name)
    if (
        shorter
        and shorter != name
        and not _is_known(run, name)
        and (_is_known(run, shorter) or source_from_id(shorter))
    ):
        return shorter
    return name


def _is_known(run: ImportRun, name: str) -> bool:
    video = video_named(run, name, platform="local")
    return bool(run.writer.stored.match(video) or run.writer.stored.of_source(video))
