"""Asking a platform about one source at a time, and deciding what its answers may be taken to mean."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from yt_dlp.version import __version__ as yt_dlp_version

from kairos_datasets.errors import StoreError
from kairos_datasets.media.fetch.client import Cancelled, Client, Failure
from kairos_datasets.media.fetch.download import download
from kairos_datasets.media.fetch.messages import Kind
from kairos_datasets.media.fetch.pace import BLOCK_PAUSE_S, OUTAGE_PAUSE_S, Pacer, Paused
from kairos_datasets.media.store.source_folder import SourceFolder
from kairos_datasets.media.store.status import Finding, State
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import Source

_TRANSFER_TRIES = 3
_FAILURES_BEFORE_CONTROL = 3
_IN_A_ROW_IS_A_BLOCK = 8
_CONTROLS_TRIED = 6
# Each platform's oldest and best-known uploads.
_LANDMARKS = {
    "youtube": [Source("youtube", "jNQXAC9IVRw"), Source("youtube", "dQw4w9WgXcQ")],
    "bilibili": [Source("bilibili", "BV17x411w7KC", 1), Source("bilibili", "BV1xx411c7mD", 1)],
}
_STATES: dict[Kind, State] = {
    **dict.fromkeys((Kind.BLOCK, Kind.OUTAGE, Kind.TRANSFER, Kind.CLIENT), "blocked"),
    Kind.RESTRICTED: "restricted",
}


@dataclass
class Run:
    """What the threads working on one platform share."""

    root: Path
    pacer: Pacer
    peers: Callable[[], Iterable[Source]]
    """Other sources that may be up."""
    stop: threading.Event = field(default_factory=threading.Event)
    last_seen_up: Source | None = None
    failures_in_a_row: int = 0
    newly_gone_in_a_row: int = 0


class Fetcher:
    def __init__(self, run: Run, client: Client, *, hurried: bool = False) -> None:
        """A ``hurried`` fetcher has been given its turn, and waits for no other."""
        self._run, self._client, self._hurried = run, client, hurried

    def visit(self, source: Source, videos: Sequence[VideoRecord] = (), *, audio: bool = False) -> None:
        """Check a source and, if its ``videos`` are given, download it. Call this with its work lock held.

        The outcome goes to the source's status. Raises ``Paused`` when the platform must be left alone.
        """
        run, source_folder = self._run, SourceFolder(self._run.root, source)
        before = source_folder.read()
        pause: Paused | None = None
        try:
            failure = self._attempt(source_folder, videos, audio)
        except OSError as error:
            raise StoreError(f"The store cannot be written to: {error}") from None
        if failure is None:
            run.failures_in_a_row = run.newly_gone_in_a_row = 0
            return
        state = _STATES.get(failure.kind, "unknown")
        try:
            if failure.kind in (Kind.REMOVED, Kind.BARE):
                state = self._judge(source, failure)
            self._pause_if_blocked(failure)
            self._count(source, state, failure, is_news=before.latest is None or before.latest.state != state)
        except Paused as paused:
            pause, state = paused, state if state == "gone" else "blocked"
        with source_folder.editing() as status:
            status.record(
                Finding(state=state, reason=failure.reason, warnings=failure.warnings, yt_dlp_version=yt_dlp_version)
            )
        if pause:
            raise pause

    def _attempt(self, source_folder: SourceFolder, videos: Sequence[VideoRecord], audio: bool) -> Failure | None:
        for tries_left in reversed(range(_TRANSFER_TRIES)):
            self._take_turn()
            try:
                info = self._client.extract(source_folder.source)
                self._run.last_seen_up = source_folder.source
                # Whatever becomes of the download, the source exists.
                if not videos or source_folder.read().verdict:
                    with source_folder.editing() as status:
                        status.record(Finding(state="available", yt_dlp_version=yt_dlp_version))
                if videos:
                    download(self._client, info, source_folder, videos, audio=audio)
                break
            except Failure as failure:
                if failure.kind is not Kind.TRANSFER or not tries_left:
                    return failure
        return None

    def _judge(self, source: Source, failure: Failure) -> State:
        """A source is gone only on a definite sentence or two signals, and only while another is seen to be up."""
        is_bare = failure.kind is Kind.BARE or source.platform == "bilibili"
        if is_bare:
            signal, evidence = self._client.second_signal(source)
            failure.reason += f" ({evidence})"
            if signal is Kind.BLOCK and source.platform == "bilibili":
                # Bilibili closes single APIs while its pages stay open. If they are closed too, this pauses.
                self._find_control(source)
                signal = Kind.OTHER
            if signal is not Kind.REMOVED:
                failure.kind = signal or Kind.OTHER
                return _STATES.get(failure.kind, "unknown")
        control = self._find_control(source)
        if is_bare and self._client.second_signal(control)[0] is not None:
            failure.reason += ", but it also fails a video that is up"
            return "unknown"
        return "gone"

    def _count(self, source: Source, state: State, failure: Failure, *, is_news: bool) -> None:
        """Unrelated videos that fail one after another tell of this client rather than of themselves."""
        run = self._run
        if state == "gone":
            run.failures_in_a_row = 0
            run.newly_gone_in_a_row += is_news
        elif failure.kind is not Kind.MISMATCH and is_news:
            run.failures_in_a_row += 1
            if run.failures_in_a_row % _FAILURES_BEFORE_CONTROL == 0:
                self._find_control(source)
        all_blocked = state == "blocked" and run.failures_in_a_row >= _IN_A_ROW_IS_A_BLOCK
        if all_blocked or run.newly_gone_in_a_row >= _IN_A_ROW_IS_A_BLOCK:
            run.failures_in_a_row = run.newly_gone_in_a_row = 0
            raise run.pacer.pause(
                f"{_IN_A_ROW_IS_A_BLOCK} videos in a row failed, the last with: {failure.reason}", BLOCK_PAUSE_S
            )

    def _find_control(self, suspect: Source) -> Source:
        """A source that is up right now, on this connection. If there is none, the platform pauses."""
        reason = "no other video to try"
        for control in itertools.islice(self._controls(suspect), _CONTROLS_TRIED):
            self._take_turn()
            try:
                self._client.extract(control)
            except Failure as failure:
                self._pause_if_blocked(failure)
                reason = failure.reason
            else:
                self._run.last_seen_up = control
                return control
        raise self._run.pacer.pause(f"Videos that should be up fail too: {reason}", BLOCK_PAUSE_S)

    def _controls(self, suspect: Source) -> Iterator[Source]:
        first, second = _LANDMARKS[suspect.platform]
        tried = {suspect.id}
        for source in itertools.chain(filter(None, [self._run.last_seen_up, first, second]), self._run.peers()):
            if source.id not in tried:
                tried.add(source.id)
                yield source

    def _pause_if_blocked(self, failure: Failure) -> None:
        if length_s := {Kind.BLOCK: BLOCK_PAUSE_S, Kind.OUTAGE: OUTAGE_PAUSE_S}.get(failure.kind):
            raise self._run.pacer.pause(failure.reason, length_s)

    def _take_turn(self) -> None:
        if not self._hurried and not self._run.pacer.take_turn(self._run.stop):
            raise Cancelled
