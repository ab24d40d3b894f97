"""A platform's pace and pauses, shared through the store by all threads and processes."""

import threading
import time
from pathlib import Path

from pydantic import BaseModel

from kairos_datasets.atomic import editing_json, read_json
from kairos_datasets.media.fetch.options import DEFAULT_PACE_S

BLOCK_PAUSE_S = 3600
OUTAGE_PAUSE_S = 300


class Paused(Exception):
    def __init__(self, reason: str, until: float) -> None:
        super().__init__(reason, until)
        self.reason, self.until = reason, until


class _State(BaseModel):
    last_turn: float = 0
    paused_at: float = 0
    pause_s: float = 0
    reason: str = ""


class Pacer:
    def __init__(self, root: Path, platform: str, pace_s: float, *, forget_pause: bool = False) -> None:
        self._path, self._pace_s = root / "pace" / f"{platform}.json", pace_s
        # Someone who asks for a quicker pace gets shorter pauses too.
        self._pause_scale = min(1.0, pace_s / DEFAULT_PACE_S[platform])
        self._since = time.time()
        # A file lock is polled, so that one thread could take turn after turn while another waits to declare a pause.
        self._lock = threading.Lock()
        if forget_pause:
            with editing_json(self._path, _State) as state:
                state.paused_at = 0

    def take_turn(self, stop: threading.Event, *, wait: bool = True) -> bool:
        """Wait until the platform may be asked again. False if stopped, or if that would take waiting."""
        while not stop.is_set():
            with self._lock, editing_json(self._path, _State) as state:
                if paused := self._pause_in(state):
                    raise paused
                # Another machine's clock may run ahead; that must not hold this one for longer than one step.
                state.last_turn = min(state.last_turn, now := time.time())
                if (left_s := state.last_turn + self._pace_s - now) <= 0:
                    state.last_turn = now
                    return True
            if not wait:
                break
            stop.wait(left_s)
        return False

    def pause(self, reason: str, length_s: float) -> Paused:
        with self._lock, editing_json(self._path, _State) as state:
            state.paused_at, state.pause_s, state.reason = time.time(), length_s, reason
        return Paused(reason, state.paused_at + length_s * self._pause_scale)

    def current_pause(self) -> Paused | None:
        return self._pause_in(read_json(self._path, _State))

    def resume(self) -> None:
        """Go on after sitting out a pause."""
        self._since = time.time()

    def _pause_in(self, state: _State) -> Paused | None:
        until = state.paused_at + state.pause_s * self._pause_scale
        # A block during this run ends it, however short the pause.
        return (
            Paused(state.reason, until)
            if until > time.time() or self._since <= state.paused_at <= time.time()
            else None
        )
