"""What a corpus holds: the records of its tables, and the taxonomy."""

from kairos_datasets.schema.records import (
    TABLES,
    Appearance,
    AudioSegment,
    Caption,
    Entity,
    Frame,
    Label,
    Provenance,
    Question,
    Shot,
    Span,
    VideoRecord,
)
from kairos_datasets.schema.taxonomy import DOMAINS

__all__ = [
    "DOMAINS",
    "TABLES",
    "Appearance",
    "AudioSegment",
    "Caption",
    "Entity",
    "Frame",
    "Label",
    "Provenance",
    "Question",
    "Shot",
    "Span",
    "VideoRecord",
]
