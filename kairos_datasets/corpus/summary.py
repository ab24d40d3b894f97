"""Totals for each video, stored beside its rows so that statistics need not read any text."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.arrays import Bools, Floats, Ints, as_numpy, joined
from kairos_datasets.schema.records import EntityType

ENTITY_TYPES = (*get_args(EntityType), "unknown")
_COUNTS = (
    *("references", "deltas", "empty_deltas", "sentences", "ambient_windows"),
    *("reference_words", "delta_words", "speech_words", "caption_words"),
    *(f"entities_{name}" for name in ENTITY_TYPES),
)
# The totals of the tables `frames` and `entities`.
PICTURE_TOTALS = (
    *("references", "deltas", "empty_deltas", "reference_words", "delta_words"),
    *(f"entities_{name}" for name in ENTITY_TYPES),
)
SUMMARY_SCHEMA = pa.schema(
    [("video_id", pa.string()), *((name, pa.int64()) for name in _COUNTS), ("speech_s", pa.float64())]
)


def count_words(texts: pa.ChunkedArray) -> Ints:
    """Words in each text: runs between ASCII white space, with each Chinese character starting a word of its own."""
    return joined(_count_words_of_array(chunk) for chunk in texts.chunks if len(chunk))


def _count_words_of_array(texts: pa.Array) -> Ints:
    """Its masks have one bit for each byte of text, which makes shifting and counting eight times less work."""
    _, offset_buffer, text_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    utf8 = np.frombuffer(text_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    bounds = (offsets - offsets[0]).astype(np.int64)
    # Which 64-bit block of a mask each text starts in, and at which bit.
    blocks = bounds >> 6
    bits = np.uint64(1) << (bounds & 63).astype(np.uint64)

    visible = _bit_mask(utf8 > ord(" "))
    starts_text = np.zeros_like(visible)
    np.bitwise_or.at(starts_text, blocks, bits)
    follows_visible = visible << np.uint64(1)
    follows_visible[1:] |= visible[:-1] >> np.uint64(63)
    starts_word = visible & (~follows_visible | starts_text)
    if utf8.max(initial=0) >= 0xE4:
        # In UTF-8 these six lead bytes, and no others, open U+4000 to U+9FFF.
        starts_word |= _bit_mask(utf8 - np.uint8(0xE4) < 6)

    in_earlier_blocks = np.concatenate([[0], np.cumsum(np.bitwise_count(starts_word), dtype=np.int64)])
    in_own_block = np.bitwise_count(starts_word[blocks] & (bits - np.uint64(1)))
    words_before: Ints = in_earlier_blocks[blocks] + in_own_block
    return np.diff(words_before)


def _bit_mask(flags: Bools) -> npt.NDArray[np.uint64]:
    blocks = np.zeros(len(flags) // 64 + 1, "<u8")
    blocks.view(np.uint8)[: (len(flags) + 7) // 8] = np.packbits(flags, bitorder="little")
    return blocks


def summarise(tables: Mapping[str, pa.Table]) -> pa.Table:
    """One row for each video of a shard, whose tables are valid."""
    video_ids = tables["videos"]["video_id"].combine_chunks()
    owners = {
        name: as_numpy(pc.index_in(table["video_id"], video_ids)).astype(np.int64) for name, table in tables.items()
    }

    def total(table: str, values: npt.NDArray[Any]) -> Floats:
        return np.bincount(owners[table], values, len(video_ids)).astype(np.float64)

    audio = tables["audio"]
    is_reference = as_numpy(tables["frames"]["is_reference"])
    words = count_words(tables["frames"]["description"])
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
    spoken_ms = _not_yet_covered(owners["audio"], as_numpy(audio["start"]), as_numpy(audio["end"]) * is_speech)
    columns = {name: values.astype(np.int64) for name, values in counts.items()}
    speech_s = total("audio", spoken_ms) / 1000
    return pa.table({"video_id": video_ids, **columns, "speech_s": speech_s}, SUMMARY_SCHEMA)


def _not_yet_covered(owners: Ints, starts: Floats, ends: Floats) -> Ints:
    """The milliseconds that each span adds to the earlier spans of its video, so that overlaps count once."""
    # Each video gets a stretch of its own on one axis of time.
    shifts_ms = owners.astype(np.int64) << 32
    starts_ms = np.rint(starts * 1000).astype(np.int64) + shifts_ms
    ends_ms = np.rint(ends * 1000).astype(np.int64) + shifts_ms
    reached_ms = np.concatenate([[0], np.maximum.accumulate(ends_ms)])[:-1]
    added: Ints = np.maximum(ends_ms - np.maximum(starts_ms, reached_ms), 0)
    return added
