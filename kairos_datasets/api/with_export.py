"""The method of ``Corpus`` that exports."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from kairos_datasets.api.base import Base
from kairos_datasets.api.opening import selections_of
from kairos_datasets.bench.options import Stage
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.defaults import DEFAULT_STAGE
from kairos_datasets.export.exporting import export
from kairos_datasets.export.options import ExportOptions
from kairos_datasets.export.results import SFT_TASKS, Export, ExportFormat, SftTask


class WithExport(Base):
    def export(
        self,
        format: ExportFormat,
        destination: CorpusName,
        name: str | None = None,
        *,
        columns: str | Sequence[str] | None = None,
        history: bool = False,
        window: int | Literal["shot"] | None = None,
        stride: int | None = None,
        relative_times: bool = False,
        frames: int | None = None,
        fps: float | None = None,
        size: int | tuple[int, int] | None = None,
        cache: bool = False,
        fetch: bool = True,
        on_missing: Literal["raise", "skip"] = "raise",
        tasks: SftTask | Sequence[SftTask] = SFT_TASKS,
        benchmark: str | Sequence[str] | None = None,
        against: Base | CorpusName | Iterable[Base | CorpusName] = (),
        stage: Stage = DEFAULT_STAGE,
    ) -> Export:
        """Write the selected videos in another format. The destination appears only once it is complete.

        Args:
            format: ``"parquet"``, ``"jsonl"`` or ``"webdataset"`` for rows; ``"kairos"`` for the authors' layout;
                ``"vtt"`` for subtitles; ``"sft"`` for fine-tuning examples; ``"lmms-eval"`` for a task of that program.
            destination: A new or empty folder, or a new ``.parquet`` or ``.jsonl`` file.
            name: The table or view to write, or for ``"vtt"`` the layer. Without it, a folder gets all that have
                rows, a single file gets ``"seconds"``, and ``"webdataset"`` gets ``"windows"``.
            columns: Only these columns of the rows, in this order.
            history: In the ``"seconds"`` view, add the deltas since the reference.
            window: In the ``"windows"`` view, their length in whole seconds, or ``"shot"``.
            stride: In the ``"windows"`` view, whole seconds from one start to the next.
            relative_times: In the ``"windows"`` view, count the times in the text from the window's start.
            frames: How many JPEGs each row gets. By default ``"webdataset"`` has none, and ``"sft"`` has 32.
            fps: For ``"webdataset"``, JPEGs at this rate instead of a fixed number.
            size: The JPEGs' (width, height), or the length of their long side. By default ``"webdataset"`` keeps the
                video's size, and ``"sft"`` uses 420 by 420.
            cache: For ``"webdataset"``, read the pictures through the frame cache.
            fetch: Download the videos that are needed and not on this machine.
            on_missing: ``"skip"`` leaves out the rows of videos that are unavailable, instead of raising.
            tasks: For ``"sft"``, the kinds of example to write.
            benchmark: For ``"lmms-eval"``, the benchmarks to write; by default all. For ``"sft"``, those whose sources
                must stay out of training; by default every question that passed the audit or review counts.
            against: For ``"sft"``, other corpora whose sources must stay out of training too.
            stage: For ``"lmms-eval"``, how far a question must have come to be written.

        Returns:
            How many files, bytes and rows were written, and what was left out.

        Raises:
            InvalidInput: The destination exists, an option does not apply to the format, or there is nothing to write.
            VideoUnavailable: A video that is needed cannot be had, and ``on_missing`` is ``"raise"``.
        """
        options = ExportOptions(
            name=name,
            columns=columns,
            history=history,
            window=window,
            stride=stride,
            relative_times=relative_times,
            frames=frames,
            fps=fps,
            size=size,
            cache=cache,
            fetch=fetch,
            on_missing=on_missing,
            tasks=tasks,
            benchmark=benchmark,
            against=tuple(selections_of(against)),
            stage=stage,
        )
        return export(self._selection.held(), self._resolver, format, Path(destination).expanduser(), options)
