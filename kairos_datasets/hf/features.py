"""Columns of pictures and sound for `datasets`. They store references, and decode them when a row is read."""

import warnings
from dataclasses import dataclass, field
from typing import Any, ClassVar

import datasets
import numpy as np
import pyarrow as pa

from kairos_datasets.hf.decoded import remember_origin
from kairos_datasets.hf.internals import ReferenceFeature, teach_datasets
from kairos_datasets.hf.row_decoder import RowDecoder
from kairos_datasets.media.rows.references import RowMedia


@dataclass
class _MediaFeature(ReferenceFeature):
    decode: bool = True
    id: str | None = field(default=None, repr=False)

    dtype: ClassVar[str] = "numpy.ndarray"
    pa_type: ClassVar[pa.DataType] = pa.string()

    def __post_init__(self) -> None:
        teach_datasets()
        self._decoder = RowDecoder.shared()

    def __call__(self) -> pa.DataType:
        return self.pa_type

    def encode_example(self, value: Any) -> Any:
        """A stream encodes and decodes again after some of its steps. What it has decoded stays as it is."""
        return value

    def decode_example(self, value: Any, token_per_repo_id: object = None) -> Any:
        """The array that a reference stands for."""
        if not isinstance(value, str):
            return value
        array = self._read(value)
        remember_origin(array, value, self)
        return array

    def cast_storage(self, storage: pa.Array) -> pa.Array:
        """Refuse all but references. `datasets` then gives a column of other values a type of its own."""
        if storage.type not in (pa.string(), pa.large_string(), pa.null()):
            raise TypeError(f"{type(self).__name__} holds references to videos, not {storage.type}.")
        return storage.cast(self.pa_type)

    def _read(self, reference: str) -> np.ndarray:
        raise NotImplementedError


@dataclass
class VideoFrames(_MediaFeature):
    """The `datasets` feature of the ``frames`` column: RGB pictures as a uint8 array of frames, height, width, 3.

    Import it before ``datasets.load_from_disk`` opens a dataset with frames.

    Args:
        decode: Whether to give the pictures. Otherwise a row has the reference, which is text.
        id: A name for the feature, as all features of `datasets` may have.
    """

    _type: str = field(default="kairos_datasets.VideoFrames", init=False, repr=False)

    def _read(self, reference: str) -> np.ndarray:
        return self._decoder.frames(reference).data


@dataclass
class FrameSeconds(_MediaFeature):
    """The feature of the ``frame_seconds`` column: when each of a row's frames appears."""

    _type: str = field(default="kairos_datasets.FrameSeconds", init=False, repr=False)

    def _read(self, reference: str) -> np.ndarray:
        return self._decoder.frame_seconds(reference)


@dataclass
class VideoSound(_MediaFeature):
    """The feature of the ``sound`` column: mono float32 samples from -1 to 1."""

    _type: str = field(default="kairos_datasets.VideoSound", init=False, repr=False)

    def _read(self, reference: str) -> np.ndarray:
        return self._decoder.sound(reference)


def media_features(media: RowMedia) -> dict[str, ReferenceFeature]:
    """The columns that these settings add to a row."""
    features: dict[str, ReferenceFeature] = {}
    if media.has_frames:
        features["frames"] = VideoFrames()
        features["frame_seconds"] = FrameSeconds()
    if media.has_sound:
        features["sound"] = VideoSound()
    return features


# `datasets` warns that registering is experimental.
with warnings.catch_warnings(action="ignore", category=UserWarning):
    for _feature in (VideoFrames, FrameSeconds, VideoSound):
        datasets.features.features.register_feature(_feature, _feature._type)
