"""What is recorded about a source, and what follows from it."""

import time
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, Field

State = Literal["available", "gone", "restricted", "blocked", "unknown", "pending"]
RECHECK_AFTER = timedelta(days=30)
CONFIRM_AFTER = timedelta(days=1)


def now() -> datetime:
    return datetime.fromtimestamp(time.time(), UTC)


class Finding(BaseModel):
    """The outcome of asking a platform once."""

    state: State
    time: datetime = Field(default_factory=now)
    reason: str = ""
    warnings: list[str] = []
    yt_dlp_version: str | None = None


class HeldFile(BaseModel):
    name: Annotated[str, Field(pattern=r"^(video|audio)\.[a-z0-9]{1,8}$")]
    size_bytes: int
    duration: float
    codec: str
    format_id: str | None = None
    width: int | None = None
    height: int | None = None
    fps: float | None = None


class Status(BaseModel):
    format_version: int = 1
    source: str
    verdict: Finding | None = None
    """The latest "available" or "gone". No other outcome replaces it."""
    latest: Finding | None = None
    gone_since: datetime | None = None
    withdrawn: bool = False
    """Taken down by a corpus's maintainers, so the platform's word no longer counts."""
    files: dict[Literal["video", "audio"], HeldFile] = {}
    sound_is_settled: bool = False
    """Sound was asked for. It is in the audio file, or in the video file, or the source has none."""

    @property
    def is_gone(self) -> bool:
        return self.gone_since is not None

    def is_due(self, *, held: bool) -> bool:
        """Whether the verdict is old enough to be asked for again."""
        if self.withdrawn or self.verdict is None:
            return False
        if self.gone_since is None:
            return held and now() >= self.verdict.time + RECHECK_AFTER
        if not held:
            return now() >= self.verdict.time + RECHECK_AFTER
        is_confirmed = self.verdict.time >= self.gone_since + CONFIRM_AFTER
        return now() >= (self.verdict.time if is_confirmed else self.gone_since) + CONFIRM_AFTER

    def record(self, finding: Finding) -> None:
        self.latest = finding
        if finding.state in ("available", "gone") and not self.withdrawn:
            self.verdict = finding
            self.gone_since = (self.gone_since or finding.time) if finding.state == "gone" else None

    @property
    def must_be_deleted(self) -> bool:
        # What Bilibili hides from one region it may show in another.
        if self.gone_since is None or self.verdict is None or not self.source.startswith("youtube:"):
            return self.withdrawn
        return self.withdrawn or self.verdict.time >= self.gone_since + CONFIRM_AFTER
