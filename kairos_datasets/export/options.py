"""The options of an export, and which of them each format takes."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from kairos_datasets.bench.options import Stage
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.views.view import ViewOptions
from kairos_datasets.corpus.views.windows import WindowLength
from kairos_datasets.defaults import DEFAULT_STAGE
from kairos_datasets.errors import InvalidInput
from kairos_datasets.export.results import SFT_TASKS, ExportFormat, SftTask

_VIEW_OPTIONS = ("name", "columns", "history", "window", "stride", "relative_times")
_VIDEO_OPTIONS = ("fetch", "on_missing")
_OPTIONS_OF_FORMAT: dict[ExportFormat, tuple[str, ...]] = {
    "kairos": (),
    "vtt": ("name",),
    "jsonl": _VIEW_OPTIONS,
    "parquet": _VIEW_OPTIONS,
    "webdataset": (*_VIEW_OPTIONS, *_VIDEO_OPTIONS, "frames", "fps", "size", "cache"),
    "sft": (*_VIDEO_OPTIONS, "frames", "size", "tasks", "benchmark", "against"),
    "lmms-eval": (*_VIDEO_OPTIONS, "benchmark", "stage"),
}


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """The keywords of ``Corpus.export``. One that has its default here counts as not given."""

    name: str | None = None
    columns: str | Sequence[str] | None = None
    history: bool = False
    window: WindowLength | None = None
    stride: int | None = None
    relative_times: bool = False
    frames: int | None = None
    fps: float | None = None
    size: int | tuple[int, int] | None = None
    cache: bool = False
    fetch: bool = True
    on_missing: Literal["raise", "skip"] = "raise"
    tasks: SftTask | Sequence[SftTask] = SFT_TASKS
    benchmark: str | Sequence[str] | None = None
    against: Sequence[Selection] = ()
    stage: Stage = DEFAULT_STAGE

    def check_applies_to(self, format: ExportFormat) -> None:
        for option in dataclasses.fields(self):
            is_given = getattr(self, option.name) != option.default
            if is_given and option.name not in _OPTIONS_OF_FORMAT[format]:
                subject = "A view" if option.name == "name" else option.name
                raise InvalidInput(f"{subject} does not apply to the format {format}.")

    @property
    def of_view(self) -> ViewOptions:
        """Those that were given and shape the rows."""
        given = ViewOptions()
        if self.columns is not None:
            given["columns"] = self.columns
        if self.history:
            given["history"] = True
        if self.window is not None:
            given["window"] = self.window
        if self.stride is not None:
            given["stride"] = self.stride
        if self.relative_times:
            given["relative_times"] = True
        return given
