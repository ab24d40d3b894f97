"""Dropping taken-down rows from whatever a stream gives: a row or a batch, in any of the formats of `datasets`."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa


def without_videos(rows: Any, withheld: frozenset[str]) -> Any:
    """The row or batch, less these videos, or None if nothing is left."""
    if not withheld:
        return rows
    column_names = rows.column_names if isinstance(rows, pa.Table) else rows
    if "video_id" not in column_names:
        return rows
    video_ids = rows["video_id"]
    if _is_one_value(video_ids):
        return None if str(video_ids) in withheld else rows
    is_kept = [str(video_id) not in withheld for video_id in video_ids]
    if all(is_kept):
        return rows
    if not any(is_kept):
        return None
    if isinstance(rows, Mapping):
        return {name: _masked(values, is_kept) for name, values in rows.items()}
    return _masked(rows, is_kept)


def _is_one_value(values: Any) -> bool:
    return isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0


def _masked(values: Any, is_kept: list[bool]) -> Any:
    if isinstance(values, list):
        return [value for value, keeps in zip(values, is_kept, strict=True) if keeps]
    # Arrow and Polars filter. NumPy, pandas and torch index.
    return values.filter(is_kept) if hasattr(values, "to_pandas") else values[is_kept]
