"""``webdataset``: rows as samples in tar files."""

import io
import itertools
import tarfile
from collections.abc import Iterator
from typing import NamedTuple

import orjson

from kairos_datasets.corpus.views.view import View
from kairos_datasets.errors import NO_PICTURES
from kairos_datasets.export.output import ExportRun, Row
from kairos_datasets.media.frames.cache import to_jpeg
from kairos_datasets.media.rows.options import media_settings
from kairos_datasets.media.rows.references import RowMedia
from kairos_datasets.media.rows.video_rows import VideoRows

_TAR_BYTES = 256 << 20
# The first of these that a row has becomes KEY.txt.
_TEXT_COLUMNS = ("text", "question", "description")


class _Sample(NamedTuple):
    row: Row
    jpegs: list[bytes]


def write_webdataset(run: ExportRun) -> None:
    name = run.options.name or "windows"
    run.rows[name] = 0
    samples = _samples(run, name)
    # Each turn starts a tar file, and takes samples until that is full.
    for tar_number, first_sample in enumerate(samples):
        with tarfile.open(run.path / f"{name}-{tar_number:05}.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
            for sample in itertools.chain([first_sample], samples):
                # Keys are numbers, since a dot in a video's id would end the key.
                _add_sample(tar, f"{run.rows[name]:09}", sample)
                run.rows[name] += 1
                if tar.offset >= _TAR_BYTES:
                    break


def _samples(run: ExportRun, name: str) -> Iterator[_Sample]:
    options = run.options
    view = View.parse(name, **options.of_view)
    media = media_settings(
        run.selection.reader,
        view,
        frames=options.frames,
        fps=options.fps,
        size=options.size,
        cache=options.cache,
        fetch=options.fetch,
    )
    if media is not None:
        yield from _samples_with_pictures(run, view, media)
        return
    for batch in run.batches(view):
        for row in batch.to_pylist():
            yield _Sample(row, [])


def _samples_with_pictures(run: ExportRun, view: View, media: RowMedia) -> Iterator[_Sample]:
    video_rows = None
    for batch in run.batches(media.with_span_columns(view)):
        rows = batch.select(view.schema.names).to_pylist()
        for row, span in zip(rows, media.spans(batch), strict=True):
            try:
                if video_rows is None or video_rows.video_id != span.video_id:
                    video_rows = VideoRows(run.resolver, media, span.video_id)
                frames = video_rows.read(span)
            except NO_PICTURES as error:
                run.skip_or_raise(error, span.video_id, rows=1)
                continue
            jpegs = [to_jpeg(picture) for picture in frames.data]
            yield _Sample(row | {"frame_seconds": frames.seconds.tolist()}, jpegs)


def _add_sample(tar: tarfile.TarFile, key: str, sample: _Sample) -> None:
    members = {"json": orjson.dumps(sample.row)}
    text_columns = [column for column in _TEXT_COLUMNS if column in sample.row]
    if text_columns:
        text = sample.row[text_columns[0]] or ""
        members["txt"] = text.encode()
    for number, jpeg in enumerate(sample.jpegs):
        members[f"{number:04}.jpg"] = jpeg
    for suffix, content in members.items():
        header = tarfile.TarInfo(f"{key}.{suffix}")
        header.size = len(content)
        tar.addfile(header, io.BytesIO(content))
