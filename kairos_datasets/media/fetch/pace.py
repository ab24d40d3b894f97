"""A platform's pace and pauses, shared through the store by all threads and processes."""

import threading
import time
from pathlib import Path

from pydantic import BaseModel

from kairos_datasets.atomic import editing_json, read_json
from kairos_datasets.media.defaults import DEFAULT_PACE_S

BLOCK_PAUSE_S = 3600
OUTAGE_PAUSE_S = 300


class Paused(Exception):
    """The platform must be left alone until a time, in seconds since the epoch."""

    def __init__(self, reason: str, until: float) -> None:
        super().__init__(reason, until)
        self.reason = reason
        self.until = until


class _SharedPace(BaseModel):
    last_turn: float = 0
    paused_at: float = 0
    pause_s: float = 0
    reason: str = ""


class Pacer:
    """Hands out turns to ask one platform, at least ``pace_s`` apart."""

    def __init__(self, root: Path, platform: str, pace_s: float) -> None:
        self._path = root / "pace" / f"{platform}.json"
        self._pace_s = pace_s
        # Someone who asks for a quicker pace gets shorter pauses too.
        self._pause_scale = min(1.0, pace_s / DEFAULT_PACE_S[platform])
        self._started_at = time.time()
        # A file lock is polled, so one thread could take turn after turn while another waits to declare a pause.
        self._lock = threading.Lock()

    def take_turn(self, stop: threading.Event) -> bool:
        """Wait until the platform may be asked again. False if stopped. Raises ``Paused`` during a pause."""
        while not stop.is_set():
            wait_s = self._claim_turn()
            if not wait_s:
                return True
            stop.wait(wait_s)
        return False

    def take_turn_if_free(self) -> bool:
        """Like ``take_turn``, but False if that would have to wait."""
        return not self._claim_turn()

    def pause(self, reason: str, length_s: float) -> Paused:
        """Start a pause for everyone, and return the exception to raise."""
        with self._lock, editing_json(self._path, _SharedPace) as shared:
            shared.paused_at = time.time()
            shared.pause_s = length_s
            shared.reason = reason
        return Paused(reason, self._end_of_pause(shared))

    def current_pause(self) -> Paused | None:
        return self._pause_in(read_json(self._path, _SharedPace))

    def end_pause(self) -> None:
        """End a pause early, for everyone."""
        with editing_json(self._path, _SharedPace) as shared:
            shared.paused_at = 0

    def resume(self) -> None:
        """Go on after sitting out a pause."""
        self._started_at = time.time()

    def _claim_turn(self) -> float:
        """Take the turn and return 0, or return the seconds until the next."""
        with self._lock, editing_json(self._path, _SharedPace) as shared:
            if paused := self._pause_in(shared):
                raise paused
            now = time.time()
            # Another machine's clock may run ahead; that must not hold this one for longer than one step.
            shared.last_turn = min(shared.last_turn, now)
            wait_s = shared.last_turn + self._pace_s - now
            if wait_s > 0:
                return wait_s
            shared.last_turn = now
            return 0

    def _pause_in(self, shared: _SharedPace) -> Paused | None:
        now = time.time()
        until = self._end_of_pause(shared)
        # A block during this run ends the run, however short the pause.
        began_during_this_run = self._started_at <= shared.paused_at <= now
        if until > now or began_during_this_run:
            return Paused(shared.reason, until)
        return None

    def _end_of_pause(self, shared: _SharedPace) -> float:
        return shared.paused_at + shared.pause_s * self._pause_scale
