"""What is recorded about a source, and what follows from it."""

import time
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from kairos_datasets.media.results import State

FORMAT_VERSION = 1
RECHECK_AFTER = timedelta(days=30)
# A source is deleted only if it is still gone after this long.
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
    """A downloaded file in the source's folder."""

    name: Annotated[str, Field(pattern=r"^(video|audio)\.[a-z0-9]{1,8}$")]
    size_bytes: int
    duration: float
    """In seconds."""
    codec: str
    format_id: str | None = None
    width: int | None = None
    height: int | None = None
    fps: float | None = None


class SourceStatus(BaseModel):
    """The content of ``status.json``."""

    format_version: int = FORMAT_VERSION
    source: str
    verdict: Finding | None = None
    """The latest "available" or "gone". No other outcome replaces it."""
    latest: Finding | None = None
    """The outcome of the last try, whatever it was."""
    gone_since: datetime | None = None
    withdrawn: bool = False
    """Taken down by a corpus's maintainers, so the platform's word no longer counts."""
    files: dict[Literal["video", "audio"], HeldFile] = {}
    sound_is_settled: bool = False
    """Sound was asked for. It is in the audio file, or in the video file, or the source has none."""

    @property
    def is_gone(self) -> bool:
        return self.gone_since is not None

    @property
    def must_be_deleted(self) -> bool:
        # What Bilibili hides from one region it may show in another, so only YouTube's word deletes anything.
        return self.withdrawn or (self._is_confirmed_gone and self.source.startswith("youtube:"))

    @property
    def _is_confirmed_gone(self) -> bool:
        if self.gone_since is None or self.verdict is None:
            return False
        return self.verdict.time >= self.gone_since + CONFIRM_AFTER

    def is_due(self, *, held: bool) -> bool:
        """Whether the verdict is old enough to be asked for again. ``held`` says that the video file is here."""
        if self.withdrawn or self.verdict is None:
            return False
        if held and self.gone_since is not None:
            waiting_since = self.verdict.time if self._is_confirmed_gone else self.gone_since
            return now() >= waiting_since + CONFIRM_AFTER
        if held or self.is_gone:
            return now() >= self.verdict.time + RECHECK_AFTER
        return False

    def record(self, finding: Finding) -> None:
        self.latest = finding
        if self.withdrawn:
            return
        if finding.state == "available":
            self.verdict = finding
            self.gone_since = None
        elif finding.state == "gone":
            self.verdict = finding
            self.gone_since = self.gone_since or finding.time
