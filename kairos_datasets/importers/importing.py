"""Running an importer against a corpus."""

import importlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from kairos_datasets.checks import check_names, one_of
from kairos_datasets.corpus.naming import corpus_path
from kairos_datasets.corpus.write.splitting import split_name
from kairos_datasets.corpus.write.writer import WriteSummary, writing
from kairos_datasets.errors import InvalidInput, unknown_choice
from kairos_datasets.importers.parsing.choices import ANSWER_FORMATS
from kairos_datasets.importers.parsing.video_fields import platform_name
from kairos_datasets.importers.rejects import Rejects
from kairos_datasets.importers.run import ImportOptions, ImportRun
from kairos_datasets.media.local.imported import remember_paths
from kairos_datasets.schema.taxonomy import find_domain

PathLike = str | os.PathLike[str]


class _Format(NamedTuple):
    module: str
    made_by: str
    default_split: str
    options: tuple[str, ...] = ()
    """Beyond those that every format takes."""


_QUESTIONS = ("benchmark",)
FORMATS = {
    "kairos": _Format("kairos.importer", "files in the Kairos layout", "train", ("platform",)),
    "videos": _Format("videos", "a list of videos", "train", ("platform",)),
    "frame-captions": _Format("frame_captions", "caption files", "train", ("platform", "video_id")),
    "activitynet": _Format("activitynet", "files in the ActivityNet Captions layout", "train", ("platform",)),
    "subtitles": _Format("subtitles", "subtitle files", "train", ("platform", "video_id")),
    "nextgqa": _Format("nextgqa", "NExT-QA and NExT-GQA", "test", _QUESTIONS),
    "videomme": _Format("videomme", "Video-MME", "test", _QUESTIONS),
    "longvideobench": _Format("longvideobench", "LongVideoBench", "test", _QUESTIONS),
    "mlvu": _Format("mlvu", "MLVU", "test", _QUESTIONS),
    "lv-haystack": _Format("lv_haystack", "LV-Haystack", "test", _QUESTIONS),
    "mcq": _Format("mcq", "a table of questions", "test", ("benchmark", "platform", "video_id", "answer_format")),
}
_SAME_LAYOUT = {"youcook2": "activitynet", "nextqa": "nextgqa"}


def import_corpus(
    format: str,
    *paths: PathLike | Iterable[PathLike],
    corpus: PathLike = "kairos",
    domain: str | None = None,
    split: str | None = None,
    replace: bool = False,
    update: bool = False,
    discard_verdicts: bool = False,
    skip_invalid: bool = False,
    keys: Mapping[str, str] | None = None,
    platform: str | None = None,
    video_id: str | None = None,
    benchmark: str | None = None,
    answer_format: str | None = None,
    made_by: str | None = None,
    encoding: str | None = None,
) -> WriteSummary:
    """Add the annotations in some files, folders or zip archives to a corpus, which is created if need be.

    The options are those of ``kairos import``. Either everything is written or nothing is.
    """
    folded = {name.replace("-", ""): _SAME_LAYOUT.get(name, name) for name in (*FORMATS, *_SAME_LAYOUT)}
    if (name := folded.get(format.lower().replace("-", "").replace("_", ""))) is None:
        raise unknown_choice("format", format, FORMATS)
    spec = FORMATS[name]
    module = importlib.import_module(f"kairos_datasets.importers.formats.{spec.module}")
    inputs = [Path(p).expanduser() for item in paths for p in ([item] if isinstance(item, str | os.PathLike) else item)]
    if not inputs:
        raise InvalidInput("Give at least one file or folder to import.")
    options = ImportOptions(
        domain=domain and find_domain(domain),
        split=split and split_name(split),
        platform=platform and platform_name(platform),
        video_id=video_id,
        benchmark=benchmark,
        answer_format=answer_format and one_of("answer format", answer_format, ANSWER_FORMATS),
        made_by=made_by,
        encoding=encoding,
        keys=keys or {},
    )
    for option in FORMATS["mcq"].options:
        if getattr(options, option) and option not in spec.options:
            raise InvalidInput(f"--{option.replace('_', '-')} does not apply to the format {name}.")
    check_names("field in --key FIELD=YOUR_NAME:", options.keys, module.FIELDS.aliases)

    rejects = Rejects(corpus_path(corpus) if skip_invalid else None)
    reject = rejects if skip_invalid else None
    write = writing(corpus, replace=replace, update=update, discard_verdicts=discard_verdicts, reject=reject)
    with rejects, write as writer:
        run = ImportRun(writer, options, rejects, made_by=spec.made_by, split=spec.default_split)
        module.read(run, inputs)
        run.flush()
        if not run.videos:
            cause = f"all {rejects.count} rows are invalid; run without --skip-invalid to see why"
            raise InvalidInput(f"Nothing to import from {inputs[0]}: {cause if rejects.count else 'it has no rows'}.")
    if run.video_places:
        remember_paths(writer.reader, run.video_places)
    if rejects.path:
        writer.summary.skipped, writer.summary.invalid_file = rejects.count, str(rejects.path)
    return writer.summary
