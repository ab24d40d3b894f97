"""``Corpus``: the signature and manual of all that can be done with a selection. Each method hands its work on.

What needs a heavy library is imported when it is called, which keeps that library out of processes that only read.
"""

# Without this, `inspect.signature` fails on the names that are imported only for type checkers.
from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, overload

import pyarrow as pa

from kairos_datasets.annotate.defaults import (
    DEFAULT_CONTEXT_DELTAS,
    DEFAULT_CONTEXT_ENTITIES,
    DEFAULT_CONTEXT_SHOTS,
    DEFAULT_DESCRIBED_LONG_SIDE,
    DEFAULT_REANCHOR_AFTER,
    DEFAULT_REFERENCE_TOKENS,
    DEFAULT_SHOT_DETECTOR,
    DEFAULT_TEMPERATURE,
    RedoLayer,
)
from kairos_datasets.annotate.results import AnnotationEstimate, AnnotationSummary
from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.api.copying import copy_corpora
from kairos_datasets.api.evaluation_result import Evaluation
from kairos_datasets.api.notebook import facts_as_html
from kairos_datasets.api.opening import open_named_reader
from kairos_datasets.api.reporting import report_on
from kairos_datasets.api.summary import summary_lines
from kairos_datasets.api.video import Video
from kairos_datasets.bench.evaluate.protocols import ProtocolName
from kairos_datasets.bench.evaluate.results import Leaderboard
from kairos_datasets.bench.generate.results import Generation
from kairos_datasets.bench.leakage.results import Audit, Leakage
from kairos_datasets.bench.options import (
    DEFAULT_GENERATED_BENCHMARK,
    DEFAULT_LEAKAGE_SAMPLE,
    DEFAULT_LONG_SIDE,
    DEFAULT_QUESTIONS_PER_VIDEO,
    Benchmarks,
    SampleSize,
    Stage,
)
from kairos_datasets.corpus.manifest import Takedown
from kairos_datasets.corpus.naming import DEFAULT_NAME, SAMPLE_NAME, CorpusName
from kairos_datasets.corpus.options import DEFAULT_STRATIFY, Stratify
from kairos_datasets.corpus.read.selection import Labels, Names, Selection, find_videos
from kairos_datasets.corpus.results import Validation, WriteSummary
from kairos_datasets.corpus.views.view import View
from kairos_datasets.corpus.views.windows import WindowLength
from kairos_datasets.defaults import DEFAULT_CONCURRENCY, DEFAULT_MAX_TOKENS, DEFAULT_SEED, DEFAULT_STAGE
from kairos_datasets.errors import VideoNotFound
from kairos_datasets.export.exporting import export
from kairos_datasets.export.options import ExportOptions
from kairos_datasets.export.results import SFT_TASKS, Export, ExportFormat, SftTask
from kairos_datasets.media.coverage import selection_coverage
from kairos_datasets.media.defaults import DEFAULT_DECODER
from kairos_datasets.media.frames.sampling import Decoder, Size
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.results import CachedFrames, Coverage, FetchEstimate
from kairos_datasets.models import Effort, ModelLike
from kairos_datasets.publishing.results import Publication
from kairos_datasets.sample.builtin import sample_corpus
from kairos_datasets.search.options import (
    DEFAULT_BUDGET,
    DEFAULT_DETECTOR,
    DEFAULT_ENCODER,
    DEFAULT_GRID,
    DEFAULT_K,
    DEFAULT_MOMENTS,
    DEFAULT_STEP_S,
    DEFAULT_THRESHOLD,
    DEFAULT_TOLERANCE_S,
    SearchMethod,
    SearchOptions,
)
from kairos_datasets.search.results import Moment, SearchComparison, SearchScores
from kairos_datasets.stats.compute import compute_stats
from kairos_datasets.stats.results import Stats

if TYPE_CHECKING:
    import polars as pl


class Corpus:
    """Some or all videos of a corpus. Each call sees the corpus as it then stands. Get one from ``open_corpus``."""

    def __init__(self, selection: Selection, resolver: VideoResolver) -> None:
        self._selection = selection
        self._resolver = resolver

    def __len__(self) -> int:
        return len(self.video_ids)

    def __iter__(self) -> Iterator[Video]:
        row_filter = self._selection.row_filter
        return (Video(self._resolver, video_id, row_filter) for video_id in self.video_ids)

    def __contains__(self, video_id: str) -> bool:
        return video_id in self._selection.reader.manifest().positions and bool(self.select(video_ids=video_id))

    def __repr__(self) -> str:
        lines = summary_lines(self._selection.shard_slices())
        return "\n".join([f"Corpus at {self.path}", *(f"  {name}: {text}" for name, text in lines.items())])

    def _repr_html_(self) -> str:
        return facts_as_html(f"Corpus {self.name}", summary_lines(self._selection.shard_slices()))

    # Reading

    @property
    def path(self) -> Path | str:
        """The folder, or the address of a published corpus."""
        reader = self._selection.reader
        return reader.name if reader.is_remote else reader.path

    @property
    def name(self) -> str:
        """What to call it in front of others: without the rest of a local path."""
        if isinstance(self.path, Path):
            return self.path.name
        return self.path.removeprefix("hf://datasets/")

    @property
    def video_ids(self) -> list[str]:
        """The ids of the selected videos, in the order in which they are stored."""
        return self._selection.video_ids()

    def select(
        self,
        *,
        domain: Names = None,
        category: Names = None,
        scenario: Names = None,
        platform: Names = None,
        split: Names = None,
        video_ids: Names = None,
        benchmark: Names = None,
        labels: Labels = None,
        track: Names = None,
        min_score: float | None = None,
        min_duration: float | None = None,
        max_duration: float | None = None,
    ) -> Self:
        """Narrow the corpus to the videos that meet every condition given.

        Where a condition takes several names, any one of them will do. Names match in any letter case, except ids.
        ``benchmark`` and ``labels`` also narrow the questions: the result has only the matching rows of ``qa``.
        ``track`` and ``min_score`` narrow the captions in the same way, in every view.

        Args:
            domain: A domain's letter, slug or name, or several.
            category: A category's code or name, or several.
            scenario: A scenario's name, or several.
            platform: ``"youtube"``, ``"bilibili"`` or ``"local"``, or several.
            split: A split's name, such as ``"test"``, or several.
            video_ids: A video's id, or several. A source's id or URL stands for all of its parts and clips.
            benchmark: A benchmark's name, or several. It selects their questions, and the videos that have any.
            labels: For each label's name, one value or several, as in ``{"duration": "long"}``. A label may be on a
                video or on a question. A question has its video's labels, unless it has one of the same name, and its
                ``capability``, ``tier`` and ``source_type`` count as labels too.
            track: Keep the captions of these tracks, and their videos.
            min_score: Keep the captions with at least this score, and their videos.
            min_duration: Leave out videos shorter than this many seconds, and those of unknown duration.
            max_duration: Leave out videos longer than this many seconds, and those of unknown duration.

        Returns:
            The selection, which works like a whole corpus and can be narrowed further.

        Raises:
            InvalidInput: A name or a label's value is unknown. The message lists the choices.
            VideoNotFound: The corpus has no video with one of the ids.
        """
        selection = self._selection.narrow(
            domain=domain,
            category=category,
            scenario=scenario,
            platform=platform,
            split=split,
            video_ids=video_ids,
            benchmark=benchmark,
            labels=labels,
            track=track,
            min_score=min_score,
            min_duration=min_duration,
            max_duration=max_duration,
        )
        return type(self)(selection, self._resolver)

    def video(self, video_id: str) -> Video:
        """Give one of the selected videos.

        Args:
            video_id: Its id, or the id or URL of its source.

        Raises:
            VideoNotFound: No selected video has this name, or several have.
        """
        named = find_videos(self._selection.reader.manifest(), str(video_id))
        selected = self._selection.narrow(video_ids=named).video_ids()
        if not selected:
            raise VideoNotFound(f"The video {video_id!r} is in the corpus, but not in this selection.")
        if len(selected) > 1:
            raise VideoNotFound(f"{video_id!r} is the source of several videos. Choose from: {', '.join(selected)}.")
        return Video(self._resolver, selected[0], self._selection.row_filter)

    def rows(
        self,
        name: str = "seconds",
        *,
        columns: str | Sequence[str] | None = None,
        history: bool = False,
        window: WindowLength | None = None,
        stride: int | None = None,
        relative_times: bool = False,
    ) -> Iterator[dict[str, Any]]:
        """Loop over a table or view. This is the fastest way to get single rows.

        Args:
            name: ``"seconds"``, ``"windows"`` or a table.
            columns: Which columns to give, in this order. The others are neither read nor computed.
            history: In ``seconds``, add the deltas since the reference.
            window: In ``windows``, their length in whole seconds, or ``"shot"``. The default is 30.
            stride: In ``windows``, the whole seconds from one start to the next. The default is the window's length.
            relative_times: In ``windows``, count the times in the text from the window's first second.

        Returns:
            A dict for each row, from the corpus as it stands now, less what is taken down meanwhile.
        """
        view = View.parse(
            name, columns=columns, history=history, window=window, stride=stride, relative_times=relative_times
        )
        selection = self._selection.held()
        return view.rows(selection.reader, selection.video_ids())

    def batches(
        self,
        name: str = "seconds",
        *,
        columns: str | Sequence[str] | None = None,
        history: bool = False,
        window: WindowLength | None = None,
        stride: int | None = None,
        relative_times: bool = False,
    ) -> Iterator[pa.Table]:
        """Loop over a table or view in large batches.

        Args:
            name: ``"seconds"``, ``"windows"`` or a table.
            columns: Which columns to give, in this order. The others are neither read nor computed.
            history: In ``seconds``, add the deltas since the reference.
            window: In ``windows``, their length in whole seconds, or ``"shot"``. The default is 30.
            stride: In ``windows``, the whole seconds from one start to the next. The default is the window's length.
            relative_times: In ``windows``, count the times in the text from the window's first second.

        Returns:
            Arrow tables of a few videos each, from the corpus as it stands now, less what is taken down meanwhile.
        """
        view = View.parse(
            name, columns=columns, history=history, window=window, stride=stride, relative_times=relative_times
        )
        selection = self._selection.held()
        return view.batches(selection.reader, selection.video_ids())

    def scan(
        self,
        name: str,
        *,
        columns: str | Sequence[str] | None = None,
        history: bool = False,
        window: WindowLength | None = None,
        stride: int | None = None,
        relative_times: bool = False,
    ) -> pl.LazyFrame:
        """Query a table or view with Polars.

        Args:
            name: ``"seconds"``, ``"windows"`` or a table.
            columns: Which columns to give, in this order. The others are neither read nor computed.
            history: In ``seconds``, add the deltas since the reference.
            window: In ``windows``, their length in whole seconds, or ``"shot"``. The default is 30.
            stride: In ``windows``, the whole seconds from one start to the next. The default is the window's length.
            relative_times: In ``windows``, count the times in the text from the window's first second.

        Returns:
            A query, which must be collected before the corpus changes.
        """
        from kairos_datasets.corpus.views.scan import scan

        view = View.parse(
            name, columns=columns, history=history, window=window, stride=stride, relative_times=relative_times
        )
        return scan(self._selection, view)

    def stats(self) -> Stats:
        """Count the selection's videos, hours, shots, words, entities and questions.

        Returns:
            The figures that ``kairos stats --json`` prints. What is unknown or not annotated is None.
        """
        return compute_stats(self._selection)

    def report(
        self,
        page: CorpusName | None,
        *,
        charts: CorpusName | None = None,
        leakage: Leakage | None = None,
        evaluation: Evaluation | None = None,
    ) -> Stats:
        """Draw the statistics, as one web page that works offline, as picture files, or both.

        Args:
            page: The ``.html`` file to write, or None for no page.
            charts: A folder that gets each chart as SVG, PDF and PNG.
            leakage: A result of ``Corpus.leakage`` to show first. Without one, the solvers that need no model run.
            evaluation: A result of ``Corpus.evaluate`` to show in place of the statistics.

        Returns:
            The statistics, as from ``stats``.
        """
        return report_on(
            self.name,
            self._selection,
            page=page,
            charts=charts,
            leakage=leakage,
            evaluation=evaluation,
            count=self.stats,
            probe=self.leakage,
        )

    # Changing and sharing

    def validate(self) -> Validation:
        """Check the checksums of the selection's files, and the format's rules on their rows.

        Returns:
            Every fault that was found. Its ``ok`` is true if there is none.
        """
        from kairos_datasets.corpus.validate import validate

        return validate(self._selection)

    @overload
    def annotate(
        self,
        *,
        model: ModelLike | None = ...,
        speech_model: str | None = ...,
        ambient_model: ModelLike | None = ...,
        subtitles: Sequence[CorpusName] = ...,
        language: str | None = ...,
        detector: str = ...,
        classify: bool = ...,
        redo: RedoLayer | Sequence[RedoLayer] = ...,
        skip_unchanged: bool = ...,
        seconds_per_call: int = ...,
        long_side: int = ...,
        temperature: float = ...,
        max_tokens: int = ...,
        effort: Effort | None = ...,
        reanchor_after: int = ...,
        context_entities: int = ...,
        context_shots: int = ...,
        context_deltas: int = ...,
        concurrency: int = ...,
        shard: str | None = ...,
        ray: str | None = ...,
        dry_run: Literal[False] = ...,
    ) -> AnnotationSummary: ...
    @overload
    def annotate(
        self,
        *,
        model: ModelLike | None = ...,
        speech_model: str | None = ...,
        ambient_model: ModelLike | None = ...,
        subtitles: Sequence[CorpusName] = ...,
        language: str | None = ...,
        detector: str = ...,
        classify: bool = ...,
        redo: RedoLayer | Sequence[RedoLayer] = ...,
        skip_unchanged: bool = ...,
        seconds_per_call: int = ...,
        long_side: int = ...,
        temperature: float = ...,
        max_tokens: int = ...,
        effort: Effort | None = ...,
        reanchor_after: int = ...,
        context_entities: int = ...,
        context_shots: int = ...,
        context_deltas: int = ...,
        concurrency: int = ...,
        shard: str | None = ...,
        ray: str | None = ...,
        dry_run: Literal[True],
    ) -> AnnotationEstimate: ...
    def annotate(
        self,
        *,
        model: ModelLike | None = None,
        speech_model: str | None = None,
        ambient_model: ModelLike | None = None,
        subtitles: Sequence[CorpusName] = (),
        language: str | None = None,
        detector: str = DEFAULT_SHOT_DETECTOR,
        classify: bool = False,
        redo: RedoLayer | Sequence[RedoLayer] = (),
        skip_unchanged: bool = True,
        seconds_per_call: int = 1,
        long_side: int = DEFAULT_DESCRIBED_LONG_SIDE,
        temperature: float = DEFAULT_TEMPERATURE,
        max_tokens: int = DEFAULT_REFERENCE_TOKENS,
        effort: Effort | None = None,
        reanchor_after: int = DEFAULT_REANCHOR_AFTER,
        context_entities: int = DEFAULT_CONTEXT_ENTITIES,
        context_shots: int = DEFAULT_CONTEXT_SHOTS,
        context_deltas: int = DEFAULT_CONTEXT_DELTAS,
        concurrency: int = DEFAULT_CONCURRENCY,
        shard: str | None = None,
        ray: str | None = None,
        dry_run: bool = False,
    ) -> AnnotationSummary | AnnotationEstimate:
        """Add the layers that the selected videos lack, as far as their models are given. A rerun repeats no call.

        Args:
            model: A vision-language model for descriptions, entities and transitions, such as ``openai:MODEL@URL``.
            speech_model: A Whisper model for speech: its name on the Hub, or its folder.
            ambient_model: A model that takes sound, named as ``model`` is, for summaries of music and noises.
            subtitles: Subtitle files or folders to take speech from. They are matched to videos by name.
            language: The language of the speech, such as ``en`` or ``zh``. By default Whisper detects it.
            detector: How shots are found: ``adaptive``, or ``transnetv2:FILE.onnx`` for the paper's detector.
            classify: Have ``model`` place the videos that have no domain in the taxonomy.
            redo: Make these layers again, in place of the stored ones. ``frames`` and ``entities`` go together.
            skip_unchanged: Make no call for a second in which nothing changes and no sentence starts.
            seconds_per_call: Describe up to this many seconds in one call, from smaller pictures. It costs far less.
            long_side: The most pixels on the longer side of a picture that the model sees.
            temperature: The sampling temperature of descriptions and summaries of sound.
            max_tokens: The token limit that a full description starts with. Other replies start with a quarter of it.
            effort: How hard the models think. By default they decide.
            reanchor_after: After this many seconds of changes within one shot, the picture is described in full again.
            context_entities: How many of the entities seen last a full description is told of, at least.
            context_shots: How many earlier shots a full description is told of, at least.
            context_deltas: How many earlier changes in its shot the description of a change is told of, at least.
            concurrency: The most calls in flight to each model, and the most videos in progress.
            shard: ``I/N`` annotates only the I-th of N shares of the sources.
            ray: The address of a Ray cluster to run on, such as ``auto``.
            dry_run: Only estimate the calls and tokens, from some of the videos. Nothing is downloaded or asked.

        Returns:
            What was annotated, what failed and why, and what it cost. A video that fails stops no other. With
            ``dry_run``, the estimate.

        Raises:
            InvalidInput: A setting is wrong, or the corpus cannot be written to.
            ModelError: A model fails in a way that would strike every video, as with a wrong key.
        """
        from kairos_datasets.annotate.selection import annotate_selection, estimate_selection

        settings = AnnotationSettings(
            model=model,
            speech_model=speech_model,
            ambient_model=ambient_model,
            language=language,
            detector=detector,
            classify=classify,
            redo=(redo,) if isinstance(redo, str) else tuple(redo),
            skip_unchanged=skip_unchanged,
            seconds_per_call=seconds_per_call,
            long_side=long_side,
            temperature=temperature,
            max_tokens=max_tokens,
            effort=effort,
            reanchor_after=reanchor_after,
            context_entities=context_entities,
            context_shots=context_shots,
            context_deltas=context_deltas,
            concurrency=concurrency,
        )
        if dry_run:
            return estimate_selection(self._selection, self._resolver, settings, shard=shard)
        return annotate_selection(
            self._selection, self._resolver, self._name_to_write, settings, subtitles=subtitles, shard=shard, ray=ray
        )

    def split(
        self,
        shares: Mapping[str, float],
        *,
        seed: int = DEFAULT_SEED,
        stratify: Stratify = DEFAULT_STRATIFY,
    ) -> dict[str, int]:
        """Deal the selected videos' sources into splits, in place. Parts and clips of one source stay together.

        Args:
            shares: The fraction that each split gets, as in ``{"train": 0.9, "test": 0.1}``. They must add up to 1.
            seed: With the selected sources, it decides the result.
            stratify: Each group of this kind gets the shares, to within one source.

        Returns:
            How many videos each split got.
        """
        from kairos_datasets.corpus.write.splitting import assign_splits

        return assign_splits(self._selection, self._name_to_write, shares, seed=seed, stratify=stratify)

    def remove(self, *names: str) -> WriteSummary:
        """Remove videos from the corpus with their annotations. Unlike after a takedown, they can be added again.

        Args:
            *names: The ids of selected videos. A source's id or URL stands for all of its selected parts and clips.

        Returns:
            How many rows were removed. A warning says so before they are.

        Raises:
            VideoNotFound: One of the names fits no selected video. Nothing is removed then.
        """
        from kairos_datasets.corpus.write.removing import remove_videos

        return remove_videos(self._selection, self._name_to_write, names)

    def takedown(self, *names: str, reason: str | None = None) -> list[Takedown]:
        """Remove sources from the whole corpus for good, and delete what this machine holds of them.

        Args:
            *names: Video ids, source ids or URLs. Every part and clip of such a source goes.
            reason: A note to keep in the corpus's list of takedowns.

        Returns:
            The entries that are new in that list.
        """
        from kairos_datasets.api.takedown import take_down_and_purge

        return take_down_and_purge(self._name_to_write, names, reason)

    def subset(self, destination: CorpusName) -> WriteSummary:
        """Write the selected videos as a corpus of their own.

        Args:
            destination: A new or empty folder.

        Returns:
            How many videos and rows were written.
        """
        return copy_corpora([(self._selection, self._resolver)], destination, into_existing=False)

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
        against: Corpus | CorpusName | Iterable[Corpus | CorpusName] = (),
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
            against=tuple(_selections_of(against)),
            stage=stage,
        )
        return export(self._selection.held(), self._resolver, format, Path(destination).expanduser(), options)

    def publish(
        self,
        destination: CorpusName,
        *,
        license: str | None = None,
        public: bool = False,
        squash_history: bool = False,
        keep_history: bool = False,
        replace: bool = False,
        token: str | None = None,
        storage_options: Mapping[str, object] | None = None,
    ) -> Publication:
        """Validate this whole corpus, and upload what the destination lacks. Readers never see a mix of versions.

        Args:
            destination: ``ORG/NAME`` on the Hugging Face Hub, an fsspec URL or a folder.
            license: An identifier such as ``"cc-by-4.0"``. The destination remembers it.
            public: Make a new Hub repository public, not private.
            squash_history: Erase the Hub's earlier commits, with the rows of videos that were taken down.
            keep_history: Leave such rows readable in the earlier commits. A takedown needs one of these two choices.
            replace: Overwrite the destination even if this corpus does not build on what it holds.
            token: For the Hub; by default that of ``hf auth login`` or ``$HF_TOKEN``.
            storage_options: For the file system of a URL, such as its credentials.

        Returns:
            What was uploaded and deleted, and what the destination lost.

        Raises:
            ContentConflict: The destination has changes that this copy lacks. Merge it in, and publish again.
            CorpusDamaged: The corpus is not valid.
            CorpusUnreachable: The destination does not answer. Publishing again resumes.
        """
        from kairos_datasets.publishing.publish import publish

        return publish(
            self._selection,
            destination,
            license=license,
            public=public,
            squash_history=squash_history,
            keep_history=keep_history,
            replace=replace,
            token=token,
            storage_options=storage_options,
        )

    def link(self, path: CorpusName = DEFAULT_NAME) -> None:
        """Make a local path stand for this whole corpus, for stock `datasets` too.

        Args:
            path: Where to make the link; by default ``./kairos``. Only an earlier link is replaced.
        """
        from kairos_datasets.publishing.link import link

        link(self._selection.reader, Path(path).absolute())

    # Videos on this machine

    def fetch(
        self,
        *,
        audio: bool = False,
        shard: str | None = None,
        wait: bool = False,
        now: bool = False,
        ray: str | None = None,
    ) -> Coverage:
        """Download the selected videos that this machine lacks, and check again those that are due.

        It can be stopped at any time, and the next call does only what is left. A video that cannot be had raises
        nothing: the result says why. ``FetchOptions``, given to ``open_corpus``, set the resolution and the pace.

        Args:
            audio: Fetch the sound too.
            shard: ``"I/N"`` does only the I-th of N shares of the sources. I may count from 0 or from 1.
            wait: When a platform blocks this machine, sit out the pause and go on, instead of stopping.
            now: Try a paused platform at once, as after changing network.
            ray: The address of a Ray cluster to run on, such as ``"auto"``. Its nodes must share ``$KAIROS_HOME``.

        Returns:
            Which of the videos can now be read, and why the others cannot.

        Raises:
            StoreError: A download cannot be saved, as when the disk is full.
        """
        from kairos_datasets.api.fetching import fetch_videos

        return fetch_videos(self._selection, self._resolver, audio=audio, shard=shard, wait=wait, now=now, ray=ray)

    def estimate_fetch(self, *, audio: bool = False, shard: str | None = None) -> FetchEstimate:
        """Work out how much ``fetch`` would download and how long it would take, without asking any platform.

        Args:
            audio: Count the sound too.
            shard: ``"I/N"`` counts only the I-th of N shares of the sources. I may count from 0 or from 1.

        Returns:
            The number of sources, their size and the least time, with the free space.
        """
        from kairos_datasets.api.fetching import estimate_fetch

        return estimate_fetch(self._selection, self._resolver, audio=audio, shard=shard)

    def check(self, *, all: bool = False, shard: str | None = None, wait: bool = False, now: bool = False) -> Coverage:
        """Ask the platforms whether the selected videos are still up, without downloading anything.

        By default it asks about the fetched sources that were last seen 30 days ago or more, and about gone ones that
        are due or whose files are still here.

        Args:
            all: Ask about every selected source, due or not, fetched or not.
            shard: ``"I/N"`` does only the I-th of N shares of the sources. I may count from 0 or from 1.
            wait: When a platform blocks this machine, sit out the pause and go on, instead of stopping.
            now: Try a paused platform at once, as after changing network.

        Returns:
            Which of the videos can now be read, and why the others cannot.
        """
        from kairos_datasets.api.fetching import check_videos

        return check_videos(self._selection, self._resolver, all=all, shard=shard, wait=wait, now=now)

    def status(self) -> Coverage:
        """Tell which of the selected videos can be read on this machine, without asking any platform.

        Returns:
            The videos that can be read, and why the others cannot.
        """
        return selection_coverage(self._selection, self._resolver)

    def cache_frames(
        self,
        *,
        size: Size = None,
        decoder: Decoder = DEFAULT_DECODER,
        fetch: bool = True,
        shard: str | None = None,
        ray: str | None = None,
    ) -> CachedFrames:
        """Store a JPEG of every second of the selected videos, for reading with ``cache=True``.

        Args:
            size: (width, height), or the length of the long side. By default, the size on screen. Reads use these
                frames only if they ask for the same size and decoder.
            decoder: ``"pyav"``, or ``"decord"`` for decord's pixels.
            fetch: Download videos that are missing.
            shard: ``"I/N"`` does only the I-th of N shares of the sources. I may count from 0 or from 1.
            ray: The address of a Ray cluster to run on, such as ``"auto"``. Its nodes must share ``$KAIROS_HOME``.

        Returns:
            The videos that are cached, the size of their frames, and why each of the others could not be read.

        Raises:
            StoreError: The cache has reached ``$KAIROS_FRAME_CACHE_GB``, or cannot be written to.
        """
        from kairos_datasets.api.fetching import cache_frames

        return cache_frames(
            self._selection, self._resolver, size=size, decoder=decoder, fetch=fetch, shard=shard, ray=ray
        )

    def clean(
        self,
        *,
        gone: bool = False,
        caches: bool = False,
        replies: bool = False,
        all: bool = False,
        dry_run: bool = False,
    ) -> int:
        """Free disk space. Without arguments, it deletes only the selection's unfinished downloads.

        The corpus's annotations and your own video files are never deleted.

        Args:
            gone: Also delete all that is kept of gone sources, at once, and models' replies about them too.
            caches: Also delete cached frames and views, and the downloaded copy of a published corpus.
            replies: Also delete models' replies, which a rerun must pay for again.
            all: Also delete the fetched videos and the caches. Models' replies stay, unless ``replies`` is given.
            dry_run: Delete nothing, and only count.

        Returns:
            The number of bytes freed.
        """
        from kairos_datasets.media.cleaning import CleanOptions, clean

        return clean(self._selection, CleanOptions(gone=gone, caches=caches, replies=replies, all=all, dry_run=dry_run))

    # Questions

    def generate_questions(
        self,
        model: ModelLike,
        *,
        benchmark: str = DEFAULT_GENERATED_BENCHMARK,
        count: int | None = None,
        per_video: int = DEFAULT_QUESTIONS_PER_VIDEO,
        quotas: Mapping[str, int] | None = None,
        samplers: str | Sequence[str] | None = None,
        seed: int = DEFAULT_SEED,
        concurrency: int = DEFAULT_CONCURRENCY,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        effort: Effort | None = None,
        dry_run: bool = False,
    ) -> Generation:
        """Add four-option questions that a model writes from the annotations. A rerun adds only what is lacking.

        Args:
            model: The model that writes them, such as ``openai:MODEL``.
            benchmark: What to call the set.
            count: How many questions the selection should have in this benchmark in all.
            per_video: The most questions for one video.
            quotas: How many are wanted of some tiers, samplers or domains, as in ``{"T1": 100, "ref_ocr": 60}``. The
                others of that kind then get none.
            samplers: Take evidence only with these samplers, such as ``ref_ocr``. The default is all ten.
            seed: Fixes the choice of evidence and the order of the options.
            concurrency: The most calls at a time.
            max_tokens: The room that a reply starts with. One that is cut short gets more.
            effort: How hard the model thinks. By default it decides.
            dry_run: Only count the calls that it would make.

        Returns:
            How many questions were added, how many drafts were refused and why, and what the calls cost.

        Raises:
            InvalidInput: The corpus is read-only, or its annotations hold no evidence of the kind wanted.
            ModelError: The model cannot be used at all.
        """
        from kairos_datasets.bench.generate.generating import generate

        return generate(
            self._selection,
            self._resolver,
            self._name_to_write,
            model,
            benchmark=benchmark,
            count=count,
            per_video=per_video,
            quotas=quotas,
            samplers=samplers,
            seed=seed,
            concurrency=concurrency,
            max_tokens=max_tokens,
            effort=effort,
            dry_run=dry_run,
        )

    def leakage(
        self,
        solver: ModelLike | Sequence[ModelLike] | None = None,
        *,
        sample: SampleSize = DEFAULT_LEAKAGE_SAMPLE,
        seed: int = DEFAULT_SEED,
        benchmark: Benchmarks = None,
        stage: Stage = DEFAULT_STAGE,
        options_only: bool = False,
        rotations: bool = False,
        quoted: bool = False,
        concurrency: int = DEFAULT_CONCURRENCY,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        effort: Effort | None = None,
    ) -> Leakage:
        """Measure how well the questions can be answered without the videos.

        Args:
            solver: A model such as ``openai:MODEL``, a built-in solver, or several of those. The default is all the
                built-in ones: ``classifier``, ``longest``, ``shortest``, ``position``, ``overlap`` and ``central``.
            sample: How many questions to draw from each benchmark, or ``all``.
            seed: Fixes the sample and the order in which models see the options.
            benchmark: Use only the questions of this benchmark, or of these.
            stage: Use only the questions that have reached this stage of audit and review.
            options_only: Withhold the question too.
            rotations: Ask each model with each option in each position.
            quoted: Add the Kairos paper's results, for comparison.
            concurrency: The most calls to a model at a time.
            max_tokens: The room that a reply starts with. One that is cut short gets more.
            effort: How hard models think. By default each decides.

        Returns:
            Accuracy, chance and their difference with its interval, for each solver and benchmark.

        Raises:
            InvalidInput: No selected question has options and an answer.
            ModelError: A model cannot be used at all.
        """
        from kairos_datasets.bench.leakage.probing import probe

        return probe(
            self._selection.narrow(benchmark=benchmark or None),
            self._resolver,
            solver,
            sample=sample,
            seed=seed,
            stage=stage,
            options_only=options_only,
            rotations=rotations,
            quoted=quoted,
            concurrency=concurrency,
            max_tokens=max_tokens,
            effort=effort,
        )

    def audit_questions(
        self,
        models: ModelLike | Sequence[ModelLike],
        *,
        threshold: int | None = None,
        benchmark: Benchmarks = None,
        seed: int = DEFAULT_SEED,
        concurrency: int = DEFAULT_CONCURRENCY,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        effort: Effort | None = None,
    ) -> Audit:
        """Flag the questions that a committee of models answers without the video. None is deleted.

        The verdicts are stored with the questions, in place of an earlier audit's.

        Args:
            models: The members of the committee, such as ``openai:MODEL``.
            threshold: How many right answers flag a question. The default is a majority.
            benchmark: Audit only the questions of this benchmark, or of these.
            seed: Fixes the order in which each model sees the options.
            concurrency: The most calls to a model at a time.
            max_tokens: The room that a reply starts with. One that is cut short gets more.
            effort: How hard the models think. By default each decides.

        Returns:
            How many questions passed, were flagged or stay undecided, and how each model did.

        Raises:
            InvalidInput: The corpus is read-only, or no selected question has options and an answer.
            ModelError: A model cannot be used at all.
        """
        from kairos_datasets.bench.leakage.audit import audit

        return audit(
            self._selection.narrow(benchmark=benchmark or None),
            self._resolver,
            self._name_to_write,
            models,
            threshold=threshold,
            seed=seed,
            concurrency=concurrency,
            max_tokens=max_tokens,
            effort=effort,
        )

    def evaluate(
        self,
        model: ModelLike | None = None,
        *,
        predictions: str | os.PathLike[str] | None = None,
        keys: Mapping[str, str] | None = None,
        protocol: ProtocolName | None = None,
        template: str | None = None,
        span_template: str | None = None,
        by: str | Sequence[str] | None = None,
        judge: ModelLike | None = None,
        benchmark: Benchmarks = None,
        stage: Stage = DEFAULT_STAGE,
        sample: SampleSize = "all",
        seed: int = DEFAULT_SEED,
        frames: int | None = None,
        size: Size = DEFAULT_LONG_SIDE,
        tolerance: float = 0,
        select: SearchMethod | None = None,
        search: SearchOptions | None = None,
        subtitles: bool = False,
        fetch: bool = True,
        concurrency: int = DEFAULT_CONCURRENCY,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        effort: Effort | None = None,
        judge_effort: Effort | None = None,
        output: str | os.PathLike[str] | None = None,
    ) -> Evaluation:
        """Score a model, or a file of predictions, on the questions. A rerun asks only for what is new.

        Args:
            model: The model to test, such as ``openai:MODEL@URL``.
            predictions: A file to score instead: a table, keyed or nested JSON, or an lmms-eval samples log.
            keys: The file's own names for fields that are not found by themselves, as in ``{"prediction": "text"}``.
            protocol: How to ask and what to report. By default each benchmark has its own.
            template: The exact prompt, with ``{question}``, ``{options}``, ``{frames}``, and ``{subtitles}`` or
                ``{subtitle_text}``.
            span_template: The same for a protocol's second prompt, which asks for the span.
            by: Labels or columns to break the scores down by, besides the protocol's own.
            judge: Ask without the options, and have this model grade each answer from 0 to 3.
            benchmark: Use only the questions of this benchmark, or of these.
            stage: Use only the questions that have reached this stage of audit and review.
            sample: How many questions to draw, or ``all``.
            seed: Fixes the sample, and the draws of a search method.
            frames: The most frames to show; 0 needs no video. The default is 32, or on Gemini the video itself.
            size: The frames' long side, or their width and height.
            tolerance: Show for each time the frame within this many seconds that is quickest to decode.
            select: A search method that chooses each question's frames. By default they are evenly spread.
            search: The options of that method.
            subtitles: Also give the speech as text, in the way that the protocol does.
            fetch: Download videos that are missing.
            concurrency: The most calls to a model at a time.
            max_tokens: The room that a reply starts with. One that is cut short gets more.
            effort: How hard the model thinks. By default it decides.
            judge_effort: How hard the judge thinks.
            output: A ``.jsonl`` file to write each question's reply and mark to.

        Returns:
            The ``headline`` with its interval, its breakdowns in ``by``, any ``grounding`` scores, what became of
            the questions, and how the run was made.

        Raises:
            InvalidInput: The options do not fit together, or the file cannot be matched to the questions.
            ModelError: A model cannot be used at all.
        """
        from kairos_datasets.api.evaluation import evaluate

        return evaluate(
            self._selection.narrow(benchmark=benchmark or None),
            self._resolver,
            model,
            predictions=predictions,
            keys=keys,
            protocol=protocol,
            template=template,
            span_template=span_template,
            by=by,
            judge=judge,
            stage=stage,
            sample=sample,
            seed=seed,
            frames=frames,
            size=size,
            tolerance=tolerance,
            select=select,
            search=search,
            subtitles=subtitles,
            fetch=fetch,
            concurrency=concurrency,
            max_tokens=max_tokens,
            effort=effort,
            judge_effort=judge_effort,
            output=output,
        )

    def leaderboard(
        self,
        runs: Sequence[str | os.PathLike[str]],
        *,
        keys: Mapping[str, str] | None = None,
        protocol: ProtocolName | None = None,
        by: str | Sequence[str] | None = None,
        judge: ModelLike | None = None,
        benchmark: Benchmarks = None,
        stage: Stage = DEFAULT_STAGE,
        concurrency: int = DEFAULT_CONCURRENCY,
        judge_effort: Effort | None = None,
        latex: str | os.PathLike[str] | None = None,
    ) -> Leaderboard:
        """Rank files of predictions by their headline, on the questions that all of them attempted.

        Args:
            runs: Two or more files, in any form that ``evaluate`` reads.
            keys: The files' own names for fields that are not found by themselves.
            protocol: What to rank by. By default it is the benchmark's own.
            by: Labels or columns to break each run's scores down by, besides the protocol's own.
            judge: Take the predictions as open-ended answers, and have this model grade them.
            benchmark: Use only the questions of this benchmark, or of these.
            stage: Use only the questions that have reached this stage of audit and review.
            concurrency: The most calls to the judge at a time.
            judge_effort: How hard the judge thinks.
            latex: Also write a table for a paper to this ``.tex`` file, with a column for each value of ``by``.

        Returns:
            The runs, best first, each with its scores and its paired difference from every other.

        Raises:
            InvalidInput: A file cannot be matched to the questions, or the runs have none in common.
        """
        from kairos_datasets.api.evaluation import leaderboard

        return leaderboard(
            self._selection.narrow(benchmark=benchmark or None),
            self._resolver,
            runs,
            keys=keys,
            protocol=protocol,
            by=by,
            judge=judge,
            stage=stage,
            concurrency=concurrency,
            judge_effort=judge_effort,
            latex=latex,
        )

    # Searching

    def search(self, text: str, k: int = DEFAULT_MOMENTS) -> list[Moment]:
        """Find the moments whose annotations best match a text, across all the selected videos.

        Args:
            text: The words to look for. Their English endings do not matter, and only the first 20 count.
            k: The most moments to return.

        Returns:
            The best lines first, at most one from each 30 s of a video.
        """
        from kairos_datasets.search.moments import search_selection

        return search_selection(self._selection, text, k)

    def search_questions(
        self,
        method: SearchMethod | None = None,
        *,
        k: int = DEFAULT_K,
        predictions: str | os.PathLike[str] | None = None,
        benchmark: str | Sequence[str] | None = None,
        stage: Stage = DEFAULT_STAGE,
        sample: int | Literal["all"] = "all",
        seed: int = DEFAULT_SEED,
        tolerance: float = DEFAULT_TOLERANCE_S,
        whole_seconds: bool = False,
        visual: bool = False,
        output: str | os.PathLike[str] | None = None,
        plots: str | os.PathLike[str] | None = None,
        embedder: str | None = None,
        encoder: str = DEFAULT_ENCODER,
        step: int = DEFAULT_STEP_S,
        frame_tolerance: float = 0,
        objects: str | Sequence[str] | None = None,
        cues: str | Sequence[str] | None = None,
        grounder: ModelLike | None = None,
        effort: Effort | None = None,
        detector: str = DEFAULT_DETECTOR,
        grid: int = DEFAULT_GRID,
        budget: float = DEFAULT_BUDGET,
        threshold: float = DEFAULT_THRESHOLD,
        cache: bool = False,
        fetch: bool = True,
    ) -> SearchScores:
        """Find the frames that answer each question, and score them against its keyframes and evidence.

        Args:
            method: How to find the frames. Give this or ``predictions``.
            k: How many frames to find for each question.
            predictions: A table of ``question_id`` and ``seconds`` to score instead, such as ``output`` writes.
            benchmark: Only the questions of this benchmark, or of these.
            stage: Only the questions that have come this far in audit and review.
            sample: How many questions to draw.
            seed: Fixes the sample, and the seconds that ``tstar`` and ``guided`` draw.
            tolerance: Within how many seconds a chosen frame matches a keyframe.
            whole_seconds: Truncate times before matching them, as LV-Haystack's authors do.
            visual: Also match the pictures themselves by SSIM, which needs the videos.
            output: A ``.jsonl`` file for each question's frames and scores.
            plots: A folder for a picture of each search, of at most 200 questions.
            embedder: For ``annotations`` and ``guided``, a sentence-embedding model, to match meaning too.
            encoder: For ``similarity``, the name or folder of a SigLIP or CLIP model.
            step: For ``similarity``, the seconds between the frames that are scored.
            frame_tolerance: For ``similarity``, score the frames within this many seconds that are quickest to decode.
            objects: For ``tstar`` and ``guided``, what to look for where a question has no label named ``objects``.
            cues: Things that are probably near the objects.
            grounder: A vision-language model that names the objects and cues where none are given.
            effort: How hard the grounder thinks.
            detector: The name or folder of an OWL-ViT or OWLv2 model.
            grid: How many frames lie along each side of the picture that the detector is given.
            budget: The share of a video's seconds that the detector may look at.
            threshold: The detector's confidence at which an object counts as found.
            cache: Read frames through the frame cache.
            fetch: Download videos that are missing.

        Returns:
            The mean scores and costs, and the reasons why some questions got no frames.

        Raises:
            InvalidInput: There are no such questions, or an option does not apply to the method.
            ModelError: A model cannot be loaded or reached.
        """
        from kairos_datasets.search.benchmark import search_questions

        return search_questions(
            self._selection,
            self._resolver,
            method,
            k=k,
            predictions=predictions,
            benchmark=benchmark,
            stage=stage,
            sample=sample,
            seed=seed,
            tolerance_s=tolerance,
            whole_seconds=whole_seconds,
            visual=visual,
            output=output,
            plots=plots,
            fetch=fetch,
            options=SearchOptions(
                embedder=embedder,
                encoder=encoder,
                step=step,
                frame_tolerance=frame_tolerance,
                objects=objects,
                cues=cues,
                grounder=grounder,
                effort=effort,
                detector=detector,
                grid=grid,
                budget=budget,
                threshold=threshold,
                cache=cache,
            ),
        )

    def compare_search(
        self,
        methods: Sequence[SearchMethod],
        *,
        k: int = DEFAULT_K,
        model: ModelLike | None = None,
        protocol: ProtocolName | None = None,
        benchmark: str | Sequence[str] | None = None,
        stage: Stage = DEFAULT_STAGE,
        sample: int | Literal["all"] = "all",
        seed: int = DEFAULT_SEED,
        tolerance: float = DEFAULT_TOLERANCE_S,
        size: int | tuple[int, int] | None = DEFAULT_LONG_SIDE,
        effort: Effort | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        search: SearchOptions | None = None,
        fetch: bool = True,
    ) -> SearchComparison:
        """Compare ways of choosing frames, on the same questions and with the same number of frames.

        Args:
            methods: Two or more search methods. The first is the baseline.
            k: How many frames each method may choose for a question.
            model: A model that answers from each method's frames. Without one, only the frames are scored.
            protocol: How the model is asked. By default each benchmark has its own.
            benchmark: Only the questions of this benchmark, or of these.
            stage: Only the questions that have come this far in audit and review.
            sample: How many questions to draw.
            seed: Fixes the sample, and the seconds that ``tstar`` and ``guided`` draw.
            tolerance: Within how many seconds a chosen frame matches a keyframe.
            size: The width and height of the pictures that the model is shown, or their long side.
            effort: How hard the model thinks.
            concurrency: The most calls to the model at a time.
            search: The methods' options. Each method takes those that apply to it.
            fetch: Download videos that are missing.

        Returns:
            Each method's scores, and their differences from the baseline's with paired 95% intervals.

        Raises:
            InvalidInput: There is nothing to score against, or an option applies to none of the methods.
            ModelError: A model cannot be loaded or reached.
        """
        from kairos_datasets.search.comparing import compare_search

        return compare_search(
            self._selection,
            self._resolver,
            methods,
            k=k,
            model=model,
            protocol=protocol,
            evaluate=self.evaluate,
            benchmark=benchmark,
            stage=stage,
            sample=sample,
            seed=seed,
            tolerance_s=tolerance,
            size=size,
            effort=effort,
            concurrency=concurrency,
            search=search,
            fetch=fetch,
        )

    @property
    def _name_to_write(self) -> CorpusName:
        """The built-in sample goes by its name, under which writers refuse it."""
        # The name is compared first, as asking for the sample's path may write the sample.
        is_sample = Path(self.path).name == SAMPLE_NAME and self.path == sample_corpus()
        return SAMPLE_NAME if is_sample else self.path


def _selections_of(corpora: Corpus | CorpusName | Iterable[Corpus | CorpusName]) -> list[Selection]:
    """The videos of one corpus or several, each of them open already or given by its name."""
    if isinstance(corpora, Corpus):
        return [corpora._selection]
    if isinstance(corpora, str) or not isinstance(corpora, Iterable):
        return [Selection(open_named_reader(corpora))]
    return [selection for corpus in corpora for selection in _selections_of(corpus)]
