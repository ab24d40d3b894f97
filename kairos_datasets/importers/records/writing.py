"""``write_corpus``."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal

from kairos_datasets.checks import one_of
from kairos_datasets.corpus.merge.policy import on_difference
from kairos_datasets.corpus.merge.video import merge_videos
from kairos_datasets.corpus.naming import DEFAULT_NAME, CorpusName
from kairos_datasets.corpus.results import WriteSummary
from kairos_datasets.corpus.write.transaction import check_writable
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.errors import InvalidInput, VideoNotFound
from kairos_datasets.importers.records.reading import Records, checked_records
from kairos_datasets.importers.rejects import Rejects
from kairos_datasets.importers.run import CollectedRow, ImportOptions, ImportRun, part_of
from kairos_datasets.importers.spill import Spilled
from kairos_datasets.schema.records import TABLES, Provenance, VideoRecord

TableName = Literal["videos", "shots", "frames", "entities", "audio", "captions", "qa"]
_UNNAMED_MAKER = "a Python program"


def write_corpus(
    records: Records,
    corpus: CorpusName = DEFAULT_NAME,
    *,
    table: TableName | None = None,
    update: bool = False,
    replace: bool = False,
    discard_verdicts: bool = False,
    made_by: str | None = None,
) -> WriteSummary:
    """Add records to a corpus, which is created if need be. Either everything is written or nothing is.

    The records are read to their end before the corpus is locked, so they may come from a stream of that corpus.

    Args:
        records: Records of ``kairos_datasets.schema`` in any mix and order, dicts with their fields, a dataset, or a
            table of Arrow, Polars or pandas. In a dict, ``labels`` may be given as ``{"name": "value"}``.
        corpus: The folder to write to. The name ``kairos`` means ``$KAIROS_CORPUS``, or else ``./kairos``.
        table: The table that dicts belong to. By default their keys tell.
        update: Change or add the rows given, and keep all others. A dict then needs only its key and what changes.
        replace: Overwrite each stored layer, caption track or question that differs, as a whole.
        discard_verdicts: Accept that a question whose wording or answer changes loses its verdicts.
        made_by: Who or what made the rows and labels, for the corpus's record.

    Returns:
        The videos added and updated, and the rows read.

    Raises:
        InvalidInput: A row is wrong. The message gives its number, counted from 0.
        ContentConflict: The corpus has different content, and neither ``update`` nor ``replace`` was given.
        VideoNotFound: An update has rows of a video that is neither stored nor among the records.
    """
    # Mistakes in the options should show before a model has spent hours on the records.
    on_difference(replace=replace, update=update)
    check_writable(corpus)
    given = _GivenRecords(records, one_of("table", table, TABLES) if table else None, is_update=update)
    write = writing(corpus, replace=replace, update=update, discard_verdicts=discard_verdicts)
    with Rejects(None) as rejects, write as writer:
        run = ImportRun(writer, ImportOptions(made_by=made_by), rejects, made_by=_UNNAMED_MAKER, split="train")
        given.hand_to(run)
    return writer.summary


class _GivenRecords:
    def __init__(self, records: Records, table: str | None, *, is_update: bool) -> None:
        self._videos: dict[str, VideoRecord] = {}
        self._first_places: dict[str, str] = {}
        # By video id, what its rows say of it.
        self._domains: dict[str, str] = {}
        self._parts: dict[str, set[str]] = defaultdict(set)
        self._rows = Spilled(self._without_videos(records, table, is_update))
        if not self._first_places:
            raise InvalidInput("There are no records to write.")

    def _without_videos(self, records: Records, table: str | None, is_update: bool) -> Iterator[CollectedRow]:
        """The annotations. The videos' own records are kept aside."""
        for own_table, record, place in checked_records(records, table, is_update=is_update):
            video_id = record.video_id
            self._first_places.setdefault(video_id, place)
            if isinstance(record, VideoRecord):
                earlier = self._videos.get(video_id)
                self._videos[video_id] = merge_videos(earlier, record, replace=False) if earlier else record
                continue
            row = CollectedRow(own_table, record.model_dump(), place)
            if own_table == "qa":
                _complete_answer(row.values)
            self._domains.setdefault(video_id, record.domain)
            self._parts[video_id].add(part_of(row))
            yield row

    def hand_to(self, run: ImportRun) -> None:
        videos = {video_id: self._video(run, video_id) for video_id in self._first_places}
        for video_id, video in videos.items():
            run.put(video, self._first_places[video_id])
        for row in self._rows:
            run.put_row(videos[row.values["video_id"]], row)
        run.flush()

    def _video(self, run: ImportRun, video_id: str) -> VideoRecord:
        """The video's record, with the credit that this write leaves as it is and that for new labels."""
        given = self._videos.get(video_id)
        video = given or VideoRecord(video_id=video_id, source_id=video_id)
        stored = run.writer.stored.match(video)
        is_described = given is not None and not given.model_fields_set <= {"video_id", "source_id", "labels"}
        if run.is_update and not (stored or is_described or run.writer.stored.of_source(video)):
            raise VideoNotFound(
                f"Nothing was written, as the corpus has no video {video_id!r} to update. "
                "To add it, give its record with its duration."
            )
        credit = video.layers
        if run.options.made_by:
            credit = [entry for entry in credit if entry.part not in self._parts[video_id]]
        has_new_labels = not set(video.labels) <= set(stored.labels if stored else ())
        if has_new_labels and (stored or run.options.made_by):
            credit = [*credit, Provenance(layer="labels", made_by=run.options.made_by or _UNNAMED_MAKER)]
        changes: dict[str, Any] = {"layers": credit}
        if stored and "split" not in video.model_fields_set:
            changes["split"] = stored.split
        if not stored and not given:
            changes["domain"] = self._domains[video_id]
        return video.model_copy(update=changes)


def _complete_answer(question: dict[str, Any]) -> None:
    """An answer may be given by its number or by its text alone."""
    options = question["options"]
    index = question["answer_index"]
    if index is None and question["answer"] is not None and options:
        if options.count(question["answer"]) != 1:
            raise InvalidInput(
                f"Nothing was written, as the answer of question {question['question_id']!r} is not exactly one of "
                "its options. Give its `answer_index`."
            )
        question["answer_index"] = options.index(question["answer"])
    elif index is not None and question["answer"] is None and index < len(options):
        question["answer"] = options[index]
