"""Long-video annotations in the Kairos form: load, stream, import and measure them."""

import importlib
from typing import TYPE_CHECKING

from kairos_datasets.errors import (
    ContentConflict,
    CorpusChanged,
    CorpusDamaged,
    CorpusLocked,
    CorpusNotFound,
    CorpusUnreachable,
    FormatTooNew,
    InvalidInput,
    KairosError,
    MissingExtra,
    ModelError,
    StoreError,
    UnreadableVideo,
    VideoNotFound,
    VideoTakenDown,
    VideoUnavailable,
)

if TYPE_CHECKING:
    from kairos_datasets.api.annotating import annotate_videos
    from kairos_datasets.api.corpora import merge_corpora, open_corpus
    from kairos_datasets.api.corpus import Corpus
    from kairos_datasets.api.loader import load_dataset
    from kairos_datasets.api.video import Video
    from kairos_datasets.hf.features import VideoFrames
    from kairos_datasets.importers.catalogue.entry import list_catalogue
    from kairos_datasets.importers.catalogue.getting import get_corpus
    from kairos_datasets.importers.importing import import_corpus
    from kairos_datasets.importers.records.writing import write_corpus
    from kairos_datasets.media.fetch.options import FetchOptions
    from kairos_datasets.media.frames.reading import iter_frames, read_frames
    from kairos_datasets.media.results import Frames
    from kairos_datasets.media.sound import read_sound
    from kairos_datasets.training.chat import to_chat
    from kairos_datasets.training.collator import VideoCollator

__version__: str
# Imported on first use: `datasets` alone takes longer to load than most commands take to run.
_MODULES = {
    "Corpus": "api.corpus",
    "merge_corpora": "api.corpora",
    "open_corpus": "api.corpora",
    "load_dataset": "api.loader",
    "annotate_videos": "api.annotating",
    "VideoFrames": "hf.features",
    "Video": "api.video",
    "FetchOptions": "media.fetch.options",
    "get_corpus": "importers.catalogue.getting",
    "list_catalogue": "importers.catalogue.entry",
    "to_chat": "training.chat",
    "VideoCollator": "training.collator",
    "import_corpus": "importers.importing",
    "write_corpus": "importers.records.writing",
    "Frames": "media.results",
    "read_frames": "media.frames.reading",
    "iter_frames": "media.frames.reading",
    "read_sound": "media.sound",
}
__all__ = [
    "ContentConflict",
    "Corpus",
    "CorpusChanged",
    "CorpusDamaged",
    "CorpusLocked",
    "CorpusNotFound",
    "CorpusUnreachable",
    "FetchOptions",
    "FormatTooNew",
    "Frames",
    "InvalidInput",
    "KairosError",
    "MissingExtra",
    "ModelError",
    "StoreError",
    "UnreadableVideo",
    "Video",
    "VideoCollator",
    "VideoFrames",
    "VideoNotFound",
    "VideoTakenDown",
    "VideoUnavailable",
    "annotate_videos",
    "get_corpus",
    "import_corpus",
    "iter_frames",
    "list_catalogue",
    "load_dataset",
    "merge_corpora",
    "open_corpus",
    "read_frames",
    "read_sound",
    "to_chat",
    "write_corpus",
]


# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version("kairos-datasets")
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
