"""Asking a platform about one source at a time, and deciding what its answers may be taken to mean.

A failure may be about the source or about this client. A control tells them apart: another source that should be up.
"""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from yt_dlp.version import __version__ as yt_dlp_version

from kairos_datasets.errors import StoreError
from kairos_datasets.media.fetch.client import Cancelled, FetchFailure, PlatformClient
from kairos_datasets.media.fetch.download import download
from kairos_datasets.media.fetch.messages import FailureKind
from kairos_datasets.media.fetch.pace import BLOCK_PAUSE_S, OUTAGE_PAUSE_S, Pacer, Paused
from kairos_datasets.media.results import State
from kairos_datasets.media.store.source_folder import SourceFolder
from kairos_datasets.media.store.status import Finding
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import Source

_TRANSFER_TRIES = 3
_FAILURES_BEFORE_CONTROL = 3
_FAILURES_BEFORE_PAUSE = 8
_MOST_CONTROLS = 6
# Each platform's oldest and best-known uploads.
_WELL_KNOWN_SOURCES = {
    "youtube": [Source("youtube", "jNQXAC9IVRw"), Source("youtube", "dQw4w9WgXcQ")],
    "bilibili": [Source("bilibili", "BV17x411w7KC", 1), Source("bilibili", "BV1xx411c7mD", 1)],
}
_STATES: dict[FailureKind, State] = {
    FailureKind.BLOCK: "blocked",
    FailureKind.OUTAGE: "blocked",
    FailureKind.TRANSFER: "blocked",
    FailureKind.CLIENT: "blocked",
    FailureKind.RESTRICTED: "restricted",
}


@dataclass
class PlatformSession:
    """What the threads working on one platform share."""

    pacer: Pacer
    likely_controls: Callable[[], Iterable[Source]]
    """Gives sources of the corpus that may be up."""
    stop: threading.Event = field(default_factory=threading.Event)
    last_seen_up: Source | None = None
    failures_in_a_row: int = 0
    newly_gone_in_a_row: int = 0

    def reset_counts(self) -> None:
        self.failures_in_a_row = 0
        self.newly_gone_in_a_row = 0


class Fetcher:
    def __init__(self, session: PlatformSession, client: PlatformClient, *, hurried: bool) -> None:
        """A ``hurried`` fetcher has been given its turn, and waits for no other."""
        self._session = session
        self._client = client
        self._hurried = hurried

    def visit(self, source_folder: SourceFolder, videos: Sequence[VideoRecord], *, audio: bool) -> None:
        """Check a source and, if its ``videos`` are given, download it. Call this with its work lock held.

        The outcome goes to the source's status. Raises ``Paused`` when the platform must be left alone.
        """
        previous = source_folder.read().latest
        try:
            failure = self._try_with_retries(source_folder, videos, audio=audio)
        except OSError as error:
            raise StoreError(f"The store cannot be written to: {error}") from None
        if failure is None:
            self._session.reset_counts()
        else:
            self._record_failure(source_folder, failure, previous)

    def _try_with_retries(
        self, source_folder: SourceFolder, videos: Sequence[VideoRecord], *, audio: bool
    ) -> FetchFailure | None:
        last_failure = None
        for _ in range(_TRANSFER_TRIES):
            try:
                self._try_once(source_folder, videos, audio=audio)
            except FetchFailure as failure:
                if failure.kind is not FailureKind.TRANSFER:
                    return failure
                last_failure = failure
            else:
                return None
        return last_failure

    def _try_once(self, source_folder: SourceFolder, videos: Sequence[VideoRecord], *, audio: bool) -> None:
        self._take_turn()
        info = self._client.extract(source_folder.source)
        self._session.last_seen_up = source_folder.source
        # Whatever becomes of the download, the source exists.
        if not videos or source_folder.read().verdict:
            with source_folder.editing() as status:
                status.record(Finding(state="available", yt_dlp_version=yt_dlp_version))
        if videos:
            download(self._client, info, source_folder, videos, audio=audio)

    def _record_failure(self, source_folder: SourceFolder, failure: FetchFailure, previous: Finding | None) -> None:
        source = source_folder.source
        state = _state_after(failure)
        pause = None
        try:
            if failure.kind in (FailureKind.REMOVED, FailureKind.AMBIGUOUS):
                state = self._confirm_removal(source, failure)
            self._pause_if_blocked(failure)
            is_news = previous is None or previous.state != state
            self._count_failure(source, state, failure, is_news=is_news)
        except Paused as paused:
            pause = paused
            if state != "gone":
                state = "blocked"

        finding = Finding(state=state, reason=failure.reason, warnings=failure.warnings, yt_dlp_version=yt_dlp_version)
        with source_folder.editing() as status:
            status.record(finding)
        if pause:
            raise pause

    def _confirm_removal(self, source: Source, failure: FetchFailure) -> State:
        """A source is gone only on a definite sentence or two signals, and only while a control is up.

        What is learnt on the way is added to ``failure``.
        """
        needs_second_opinion = failure.kind is FailureKind.AMBIGUOUS or source.platform == "bilibili"
        if needs_second_opinion:
            opinion = self._client.second_opinion(source)
            failure.reason += f" ({opinion.evidence})"
            kind = opinion.failure_kind or FailureKind.OTHER
            if kind is FailureKind.BLOCK and source.platform == "bilibili":
                # Bilibili closes single APIs while its pages stay open. If they are closed too, this pauses.
                self._find_control(source)
                kind = FailureKind.OTHER
            if kind is not FailureKind.REMOVED:
                failure.kind = kind
                return _state_after(failure)

        control = self._find_control(source)
        if needs_second_opinion and self._client.second_opinion(control).failure_kind is not None:
            failure.reason += ", but it also fails a video that is up"
            return "unknown"
        return "gone"

    def _count_failure(self, source: Source, state: State, failure: FetchFailure, *, is_news: bool) -> None:
        """Unrelated videos that fail one after another tell of this client rather than of themselves."""
        session = self._session
        if state == "gone":
            session.failures_in_a_row = 0
            if is_news:
                session.newly_gone_in_a_row += 1
        elif is_news and failure.kind is not FailureKind.MISMATCH:
            session.failures_in_a_row += 1
            if session.failures_in_a_row % _FAILURES_BEFORE_CONTROL == 0:
                self._find_control(source)

        too_many_blocked = state == "blocked" and session.failures_in_a_row >= _FAILURES_BEFORE_PAUSE
        too_many_gone = session.newly_gone_in_a_row >= _FAILURES_BEFORE_PAUSE
        if too_many_blocked or too_many_gone:
            session.reset_counts()
            reason = f"{_FAILURES_BEFORE_PAUSE} videos in a row failed, the last with: {failure.reason}"
            raise session.pacer.pause(reason, BLOCK_PAUSE_S)

    def _find_control(self, suspect: Source) -> Source:
        """A source that is up right now, on this connection. If there is none, the platform pauses."""
        reason = "no other video to try"
        for control in itertools.islice(self._possible_controls(suspect), _MOST_CONTROLS):
            self._take_turn()
            try:
                self._client.extract(control)
            except FetchFailure as failure:
                self._pause_if_blocked(failure)
                reason = failure.reason
            else:
                self._session.last_seen_up = control
                return control
        raise self._session.pacer.pause(f"Videos that should be up fail too: {reason}", BLOCK_PAUSE_S)

    def _possible_controls(self, suspect: Source) -> Iterator[Source]:
        """Sources of other uploads, the most likely to be up first."""
        session = self._session
        seen_ids = {suspect.id}
        first_choices = [session.last_seen_up, *_WELL_KNOWN_SOURCES[suspect.platform]]
        for source in itertools.chain(first_choices, session.likely_controls()):
            if source is not None and source.id not in seen_ids:
                seen_ids.add(source.id)
                yield source

    def _pause_if_blocked(self, failure: FetchFailure) -> None:
        if failure.kind is FailureKind.BLOCK:
            raise self._session.pacer.pause(failure.reason, BLOCK_PAUSE_S)
        if failure.kind is FailureKind.OUTAGE:
            raise self._session.pacer.pause(failure.reason, OUTAGE_PAUSE_S)

    def _take_turn(self) -> None:
        if not self._hurried and not self._session.pacer.take_turn(self._session.stop):
            raise Cancelled


def _state_after(failure: FetchFailure) -> State:
    return _STATES.get(failure.kind, "unknown")
