"""What the importers of large, dense sets share. Each row of such a set is a whole video with all its layers."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.tables import read_table
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import Layer, Provenance, Record, VideoRecord

# A video may have megabytes of text.
_VIDEOS_A_BATCH = 8


def rows_of_dense_file(run: ImportRun, file: File, fields: Fields) -> Iterator[Row]:
    """Of a Parquet file, only the columns of ``fields`` are read, and a few rows at a time."""
    if file.suffix.lower() != ".parquet":
        yield from read_table(run, file, fields)
        return
    for number, values in enumerate(_parquet_rows(file, fields), start=1):
        yield Row(f"{file}, row {number}", values, fields)


def _parquet_rows(file: File, fields: Fields) -> Iterator[dict[str, object]]:
    is_local = isinstance(file, Path)
    explaining = contextlib.nullcontext() if isinstance(file, Path) else file.explaining_failures()
    with explaining, file.open("rb") as stream:
        try:
            # Buffering joins the reads of a nested column's many pieces into one request.
            parquet = pq.ParquetFile(stream, pre_buffer=not is_local)
            names = parquet.schema_arrow.names
            fields.require(names, file)
            columns = list(fields.bind(names).values())
            for group in range(parquet.num_row_groups):
                for batch in parquet.iter_batches(_VIDEOS_A_BATCH, [group], columns, use_threads=False):
                    yield from batch.to_pylist()
        except pa.ArrowException as error:
            raise InvalidInput(f"{file} is not a whole Parquet file: {error}") from None


def put_credited(
    run: ImportRun,
    video: VideoRecord,
    place: str,
    records: Mapping[Layer, Sequence[Record]],
    credit: Mapping[Layer, str],
) -> None:
    """Collect a video with its rows, and name the maker of each layer, unless the user has named one."""
    if not run.options.made_by:
        layers = [Provenance(layer=layer, made_by=credit[layer]) for layer in records if records[layer]]
        video = video.model_copy(update={"layers": layers})
    run.put(video, place)
    for record in itertools.chain.from_iterable(records.values()):
        run.put(video, place, record)
