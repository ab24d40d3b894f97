"""Bringing a source's files into the store, once they have proved whole."""

import contextlib
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from yt_dlp.version import __version__ as yt_dlp_version

from kairos_datasets.atomic import flush
from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.fetch.client import Client, Failure
from kairos_datasets.media.fetch.messages import Kind
from kairos_datasets.media.lengths import TOLERANCE_S, mismatch
from kairos_datasets.media.packets.probe import probe
from kairos_datasets.media.store.source_folder import SourceFolder
from kairos_datasets.media.store.status import Finding, HeldFile
from kairos_datasets.schema.records import VideoRecord

_LONGEST_GAP_S = 2.0


def download(
    client: Client, info: dict[str, Any], source_folder: SourceFolder, videos: Sequence[VideoRecord], *, audio: bool
) -> None:
    """Download what the slot lacks. Call this with its work lock held. Partial transfers stay for the next try."""
    status = source_folder.read()
    needs_video = not source_folder.held(status)
    if listed_s := info.get("duration"):
        # The platform rounds, so leave the close cases to the file itself.
        _check_length(videos, listed_s, slack_s=1)
    has_sound = any(f.get("vcodec") == "none" and f.get("acodec") != "none" for f in info.get("formats") or ())
    wants_sound = audio and has_sound and not source_folder.held(status, "audio")
    streams = (
        client.download(info, source_folder.staging, video=needs_video, audio=wants_sound)
        if needs_video or wants_sound
        else {}
    )
    kinds: tuple[Literal["video", "audio"], ...] = ("video", "audio")
    files = {kind: _verify(kind, streams[kind], videos, listed_s) for kind in kinds if kind in streams}
    with source_folder.status_lock():
        if not (status := source_folder.read()).withdrawn:
            for kind, file in files.items():
                if (old := status.files.get(kind)) and old.name != file.name:
                    (source_folder.folder / old.name).unlink(missing_ok=True)
            if "video" in files:
                shutil.rmtree(source_folder.derived, ignore_errors=True)
            status.files |= files
            status.sound_is_settled |= audio
            status.record(Finding(state="available", yt_dlp_version=yt_dlp_version))
            # The record goes first: a file that it does not list would be downloaded again.
            source_folder.write(status)
            for kind, file in files.items():
                Path(streams[kind]["filepath"]).replace(source_folder.folder / file.name)
        shutil.rmtree(source_folder.staging, ignore_errors=True)


def _check_length(videos: Sequence[VideoRecord], duration: float, slack_s: float = 0) -> None:
    """One fitting video is enough to keep a source; each is checked again when it is served."""
    if all(mismatch(video, duration + shift) for video in videos for shift in (-slack_s, slack_s)):
        raise Failure(Kind.MISMATCH, f"{mismatch(videos[0], duration)}; it was probably trimmed or replaced")


def _verify(kind: str, stream: dict[str, Any], videos: Sequence[VideoRecord], listed_s: float | None) -> HeldFile:
    path = Path(stream["filepath"])
    with contextlib.ExitStack() as refusal:
        refusal.callback(path.unlink, missing_ok=True)
        try:
            media = probe(path, kind)
        except UnreadableVideo as error:
            raise Failure(Kind.TRANSFER, str(error).replace(str(path), f"The downloaded {kind}")) from None
        if media.longest_gap_s > _LONGEST_GAP_S:
            raise Failure(Kind.TRANSFER, f"The downloaded {kind} has a hole of {media.longest_gap_s:g} s")
        if media.stated_duration and media.duration < media.stated_duration - 1:
            raise Failure(
                Kind.TRANSFER,
                f"The downloaded {kind} is truncated at {media.duration:g} s of {media.stated_duration:g} s",
            )
        if listed_s and media.duration < listed_s - TOLERANCE_S:
            cause = (
                f"The downloaded {kind} is a preview or is truncated: its duration is {media.duration:g} s of "
                f"{listed_s:g} s"
            )
            raise Failure(Kind.MISMATCH, cause)
        if kind == "video":
            _check_length(videos, media.duration)
        refusal.pop_all()
    flush(path)
    return HeldFile(
        name=f"{kind}.{re.sub('[^a-z0-9]', '', path.suffix.lower())[:8] or 'mp4'}",
        size_bytes=path.stat().st_size,
        duration=media.duration,
        codec=media.codec,
        **{key: stream.get(key) for key in ("format_id", "width", "height", "fps")},
    )
