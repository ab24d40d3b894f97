"""Totals for each video, stored beside its rows so that statistics need not read any text."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.arrays import Bools, Floats, Ints, as_numpy
from kairos_datasets.schema.records import EntityType

ENTITY_TYPES = (*get_args(EntityType), "unknown")
_COUNTS = (
    *("references", "deltas", "empty_deltas", "sentences", "ambient_windows"),
    *("reference_words", "delta_words", "speech_words", "caption_words"),
    *(f"entities_{name}" for name in ENTITY_TYPES),
)
SUMMARY_SCHEMA = pa.schema(
    [("video_id", pa.string()), *((name, pa.int64()) for name in _COUNTS), ("speech_s", pa.float64())]
)


def count_words(texts: pa.ChunkedArray) -> Ints:
    """Words in each text: runs between ASCII white space, with each Chinese character starting a word of its own."""
    counts = [np.zeros(0, np.int64)]
    for chunk in texts.chunks:
        if not len(chunk):
            continue
        _, offset_buffer, text_buffer = chunk.buffers()
        offsets = np.frombuffer(offset_buffer, np.int32)[chunk.offset : chunk.offset + len(chunk) + 1]
        text = np.frombuffer(text_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
        bounds = (offsets - offsets[0]).astype(np.int64)
        # One bit a byte, in which shifting and counting are eight times less work.
        visible, first = _bits(text > 32), np.zeros(len(text) // 64 + 1, np.uint64)
        np.bitwise_or.at(first, bounds >> 6, _bit(bounds))
        follows = visible << np.uint64(1)
        follows[1:] |= visible[:-1] >> np.uint64(63)
        opens = visible & (~follows | first)
        if text.max(initial=0) >= 0xE4:
            # In UTF-8 these lead bytes, and no others, open U+4000 to U+9FFF.
            opens |= _bits(text - np.uint8(0xE4) < 6)
        earlier = np.concatenate([[0], np.cumsum(np.bitwise_count(opens), dtype=np.int64)])
        counts.append(
            np.diff(earlier[bounds >> 6] + np.bitwise_count(opens[bounds >> 6] & (_bit(bounds) - np.uint64(1))))
        )
    return np.concatenate(counts)


def _bits(flags: Bools) -> npt.NDArray[np.uint64]:
    words = np.zeros(len(flags) // 64 + 1, "<u8")
    words.view(np.uint8)[: (len(flags) + 7) // 8] = np.packbits(flags, bitorder="little")
    return words


def _bit(places: Ints) -> npt.NDArray[np.uint64]:
    return np.uint64(1) << (places & 63).astype(np.uint64)


def summarise(tables: Mapping[str, pa.Table]) -> pa.Table:
    """One row for each video of a shard, whose tables are valid."""
    video_ids = tables["videos"]["video_id"].combine_chunks()
    owners = {
        name: as_numpy(pc.index_in(table["video_id"], video_ids)).astype(np.int64) for name, table in tables.items()
    }

    def total(table: str, values: npt.NDArray[Any]) -> Floats:
        return np.bincount(owners[table], values, len(video_ids)).astype(np.float64)

    frames, audio = tables["frames"], tables["audio"]
    is_reference, words = as_numpy(frames["is_reference"]), count_words(frames["description"])
    is_speech = as_numpy(pc.equal(audio["kind"], "speech"))
    types = as_numpy(tables["entities"]["type"], null="unknown")
    counts = {
        "references": total("frames", is_reference),
        "deltas": total("frames", ~is_reference),
        "empty_deltas": total("frames", ~is_reference & (words == 0)),
        "sentences": total("audio", is_speech),
        "ambient_windows": total("audio", ~is_speech),
        "reference_words": total("frames", words * is_reference),
        "delta_words": total("frames", words * ~is_reference),
        "speech_words": total("audio", count_words(audio["text"]) * is_speech),
        "caption_words": total("captions", count_words(tables["captions"]["text"])),
        **{f"entities_{name}": total("entities", types == name) for name in ENTITY_TYPES},
    }
    spoken = _not_yet_covered(owners["audio"], as_numpy(audio["start"]), as_numpy(audio["end"]) * is_speech)
    columns = {name: values.astype(np.int64) for name, values in counts.items()}
    return pa.table({"video_id": video_ids, **columns, "speech_s": total("audio", spoken) / 1000}, SUMMARY_SCHEMA)


def _not_yet_covered(owners: Ints, starts: Floats, ends: Floats) -> Ints:
    """The milliseconds that each span adds to the earlier spans of its video, so that overlaps count once."""
    starts_ms, ends_ms = (
        np.rint(times * 1000).astype(np.int64) + (owners.astype(np.int64) << 32) for times in (starts, ends)
    )
    reached_ms = np.concatenate([[0], np.maximum.accumulate(ends_ms)])[:-1]
    added: Ints = np.maximum(ends_ms - np.maximum(starts_ms, reached_ms), 0)
    return added
