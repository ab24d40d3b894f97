"""Running an importer against a corpus."""

import importlib
import os
from collections.abc import Iterable, Mapping
from typing import cast, get_args

from kairos_datasets.checks import check_names, one_of
from kairos_datasets.corpus.naming import corpus_path
from kairos_datasets.corpus.write.splitting import split_name
from kairos_datasets.corpus.write.writer import WriteSummary, writing
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.paths import File, resolve_paths
from kairos_datasets.importers.parsing.video_fields import platform_name
from kairos_datasets.importers.registry import FORMATS, AnswerFormat, FormatName, TimeUnit, format_name
from kairos_datasets.importers.rejects import Rejects
from kairos_datasets.importers.run import ImportOptions, ImportRun
from kairos_datasets.media.local.imported import remember_paths
from kairos_datasets.schema.sources import Platform
from kairos_datasets.schema.taxonomy import find_domain

PathLike = str | os.PathLike[str]


def import_corpus(
    format: FormatName,
    *paths: PathLike | Iterable[PathLike],
    corpus: PathLike = "kairos",
    domain: str | None = None,
    split: str | None = None,
    replace: bool = False,
    update: bool = False,
    discard_verdicts: bool = False,
    skip_invalid: bool = False,
    keys: Mapping[str, str] | None = None,
    platform: Platform | None = None,
    video_id: str | None = None,
    benchmark: str | None = None,
    answer_format: AnswerFormat | None = None,
    time_unit: TimeUnit | None = None,
    fps: float | None = None,
    clip_times: bool = False,
    made_by: str | None = None,
    track: str | None = None,
    encoding: str | None = None,
    max_files: int | None = None,
    storage_options: Mapping[str, object] | None = None,
) -> WriteSummary:
    """Add annotation files to a corpus, which is created if need be. Either everything is written or nothing is.

    Args:
        format: The layout of the files: a dataset's name, or a general one such as `mcq` or `subtitles`.
        paths: Files, folders, zip or tar archives, or patterns with `*`. Each is a local path or an fsspec URL.
        corpus: The folder to write to. The name `kairos` means `$KAIROS_CORPUS`, or else `./kairos`.
        domain: The domain of every video, as a letter, slug or name.
        split: The split of new videos. The default is `test` for questions and `train` for all else.
        replace: Overwrite each stored layer or question that differs, as a whole.
        update: Change or add the rows given, and keep all others.
        discard_verdicts: Accept that a question whose wording or answer changes loses its verdicts.
        skip_invalid: Go on past bad rows, and save them in `CORPUS.invalid.jsonl` next to the corpus.
        keys: For each field, the key or column that holds it in your files. An empty name ignores the field.
        platform: Where videos that are named by a bare id come from. Without it they are local.
        video_id: The video, for files that do not name it.
        benchmark: The name of the question set. The default is the dataset's name or, for `mcq`, the file's.
            With `captions` and `activitynet`, it makes each sentence a grounding question too.
        answer_format: For `mcq`, how answers name an option. The default is the one way that fits the file.
        time_unit: What the times in a table count. The default is seconds, unless the file shows otherwise.
        fps: The frame rate, for times in frames where the file gives none.
        clip_times: For `subtitles` of a clip that has its source's id: their times count from the clip's start.
        made_by: Who or what made the annotations. The default is the dataset or format.
        track: The track that captions go to, beside those that a video has. The default is `default`.
        encoding: The encoding of text files, if it is not a usual one.
        max_files: Read only this many files, in the order of `paths` and by name within each.
        storage_options: What fsspec needs to open the URLs, such as credentials.

    Returns:
        The videos added and updated, the rows read, and how often each rule adjusted the input.

    Raises:
        InvalidInput: An option, a file or a row is wrong. The message names the file and the place in it.
        ContentConflict: The corpus has different content, and neither `update` nor `replace` was given.
        CorpusUnreachable: A URL cannot be read right now.
    """
    name = format_name(format)
    importer = importlib.import_module(f"kairos_datasets.importers.formats.{FORMATS[name].module}")
    options = ImportOptions(
        domain=find_domain(domain) if domain else None,
        split=split_name(split) if split else None,
        platform=platform_name(platform) if platform else None,
        video_id=video_id,
        benchmark=benchmark,
        answer_format=_answer_format(answer_format) if answer_format else None,
        time_unit=_time_unit(time_unit) if time_unit else None,
        fps=fps,
        clip_times=clip_times,
        made_by=made_by,
        track=track.lower() if track else None,
        encoding=encoding,
        max_files=max_files,
        keys=keys or {},
    )
    _check_options_apply(options, name)
    check_names("field in --key FIELD=YOUR_NAME:", options.keys, importer.FIELDS.aliases)
    inputs = resolve_paths(_flattened(paths), storage_options or {})
    if not inputs:
        raise InvalidInput("Give at least one file or folder to import.")

    rejects = Rejects(beside=corpus_path(corpus) if skip_invalid else None)
    reject = rejects if skip_invalid else None
    write = writing(corpus, replace=replace, update=update, discard_verdicts=discard_verdicts, reject=reject)
    with rejects, write as writer:
        default_split = "test" if benchmark else FORMATS[name].default_split
        run = ImportRun(writer, options, rejects, made_by=FORMATS[name].made_by, split=default_split)
        importer.read(run, inputs)
        run.flush()
        if not run.video_count:
            raise _nothing_to_import(inputs[0], rejects.count, +run.notes)
    if run.video_paths:
        remember_paths(writer.reader, run.video_paths)
    if rejects.path:
        writer.summary.skipped = rejects.count
        writer.summary.invalid_file = str(rejects.path)
    return writer.summary


def _answer_format(name: str) -> AnswerFormat:
    return cast(AnswerFormat, one_of("answer format", name, get_args(AnswerFormat)))


def _time_unit(name: str) -> TimeUnit:
    return cast(TimeUnit, one_of("time unit", name, get_args(TimeUnit)))


def _check_options_apply(options: ImportOptions, name: FormatName) -> None:
    special_options = {option for entry in FORMATS.values() for option in entry.options}
    for option in sorted(special_options):
        if getattr(options, option) and option not in FORMATS[name].options:
            raise InvalidInput(f"--{option.replace('_', '-')} does not apply to the format {name}.")


def _flattened(paths: Iterable[PathLike | Iterable[PathLike]]) -> list[PathLike]:
    flat: list[PathLike] = []
    for entry in paths:
        if isinstance(entry, str | os.PathLike):
            flat.append(entry)
        else:
            flat.extend(entry)
    return flat


def _nothing_to_import(path: File, invalid_count: int, notes: Mapping[str, int]) -> InvalidInput:
    if invalid_count:
        cause = f"all {invalid_count} rows are invalid; run without --skip-invalid to see why"
    elif notes:
        counts = "; ".join(f"{note}: {count:,}" for note, count in notes.items())
        cause = f"it has no rows that can be kept ({counts})"
    else:
        cause = "it has no rows"
    return InvalidInput(f"Nothing to import from {path}: {cause}.")
