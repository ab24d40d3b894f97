"""Bringing a source's files into the store, once they have proved whole."""

import contextlib
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from yt_dlp.version import __version__ as yt_dlp_version

from kairos_datasets.atomic import flush
from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.fetch.client import FetchFailure, Info, PlatformClient
from kairos_datasets.media.fetch.messages import FailureKind
from kairos_datasets.media.lengths import TOLERANCE_S, length_mismatch
from kairos_datasets.media.packets.container import StreamType
from kairos_datasets.media.packets.probe import StreamFacts, probe
from kairos_datasets.media.store.source_folder import SourceFolder
from kairos_datasets.media.store.status import Finding, HeldFile
from kairos_datasets.schema.records import VideoRecord

_LONGEST_GAP_S = 2.0


class _VerifiedFile(NamedTuple):
    stream_type: StreamType
    staged_path: Path
    record: HeldFile


def download(
    client: PlatformClient, info: Info, source_folder: SourceFolder, videos: Sequence[VideoRecord], *, audio: bool
) -> None:
    """Download what the folder lacks. Call this with its work lock held. Partial transfers stay for the next try."""
    status = source_folder.read()
    listed_s = info.get("duration")
    if listed_s:
        # The platform rounds, so leave the close cases to the file itself.
        _check_length(videos, listed_s, slack_s=1)

    needs_video = not source_folder.held(status)
    needs_audio = audio and _offers_separate_audio(info) and not source_folder.held(status, "audio")
    files = []
    if needs_video or needs_audio:
        streams = client.download(info, source_folder.staging, video=needs_video, audio=needs_audio)
        for stream_type in get_args(StreamType):
            if stream_type in streams:
                files.append(_verify(stream_type, streams[stream_type], videos, listed_s))

    with source_folder.status_lock():
        _move_in(source_folder, files, audio=audio)
        shutil.rmtree(source_folder.staging, ignore_errors=True)


def _offers_separate_audio(info: Info) -> bool:
    streams = info.get("formats") or ()
    return any(stream.get("vcodec") == "none" and stream.get("acodec") != "none" for stream in streams)


def _move_in(source_folder: SourceFolder, files: Sequence[_VerifiedFile], *, audio: bool) -> None:
    status = source_folder.read()
    # It may have been taken down during the transfer.
    if status.withdrawn:
        return
    for file in files:
        old = status.files.get(file.stream_type)
        if old and old.name != file.record.name:
            (source_folder.folder / old.name).unlink(missing_ok=True)
        if file.stream_type == "video":
            shutil.rmtree(source_folder.derived, ignore_errors=True)
        status.files[file.stream_type] = file.record
    if audio:
        status.sound_is_settled = True
    status.record(Finding(state="available", yt_dlp_version=yt_dlp_version))
    # The record goes first: a file that it does not list would be downloaded again.
    source_folder.write(status)
    for file in files:
        file.staged_path.replace(source_folder.folder / file.record.name)


def _verify(
    stream_type: StreamType, stream: Info, videos: Sequence[VideoRecord], listed_s: float | None
) -> _VerifiedFile:
    """A file that fails is deleted."""
    path = Path(stream["filepath"])
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(path.unlink, missing_ok=True)
        facts = _check_whole(path, stream_type, listed_s)
        if stream_type == "video":
            _check_length(videos, facts.duration, slack_s=0)
        on_failure.pop_all()
    flush(path)

    extension = re.sub("[^a-z0-9]", "", path.suffix.lower())[:8] or "mp4"
    record = HeldFile(
        name=f"{stream_type}.{extension}",
        size_bytes=path.stat().st_size,
        duration=facts.duration,
        codec=facts.codec,
        format_id=stream.get("format_id"),
        width=stream.get("width"),
        height=stream.get("height"),
        fps=stream.get("fps"),
    )
    return _VerifiedFile(stream_type, path, record)


def _check_whole(path: Path, stream_type: StreamType, listed_s: float | None) -> StreamFacts:
    name = f"The downloaded {stream_type}"
    try:
        facts = probe(path, stream_type)
    except UnreadableVideo as error:
        raise FetchFailure(FailureKind.TRANSFER, str(error).replace(str(path), name)) from None
    if facts.longest_gap_s > _LONGEST_GAP_S:
        raise FetchFailure(FailureKind.TRANSFER, f"{name} has a hole of {facts.longest_gap_s:g} s")
    stated_s = facts.stated_duration_s
    if stated_s and facts.duration < stated_s - 1:
        raise FetchFailure(FailureKind.TRANSFER, f"{name} is truncated at {facts.duration:g} s of {stated_s:g} s")
    if listed_s and facts.duration < listed_s - TOLERANCE_S:
        reason = f"{name} is a preview or is truncated: its duration is {facts.duration:g} s of {listed_s:g} s"
        raise FetchFailure(FailureKind.MISMATCH, reason)
    return facts


def _check_length(videos: Sequence[VideoRecord], duration_s: float, *, slack_s: float) -> None:
    """One fitting video is enough to keep a source; each is checked again when it is served."""
    for video in videos:
        if not length_mismatch(video, duration_s - slack_s) or not length_mismatch(video, duration_s + slack_s):
            return
    reason = f"{length_mismatch(videos[0], duration_s)}; it was probably trimmed or replaced"
    raise FetchFailure(FailureKind.MISMATCH, reason)
