"""The seven tables. Arrow schemas, `datasets` features, JSON Schemas and column checks all derive from these."""

from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from kairos_datasets.schema.sources import MOST_PAGES, Platform, Source
from kairos_datasets.schema.taxonomy import DOMAIN_SLUGS, UNLABELED

MAX_DURATION_S = 100 * 3600
SPLIT_PATTERN = r"^[a-z0-9_]{1,40}$"
TRACK_PATTERN = r"^[a-z0-9][a-z0-9_.-]{0,63}$"
# The longest evidence span of each tier.
TIER_LIMITS_S = {"T1": 1.0, "T2": 60.0, "T3": 300.0, "T4": 900.0, "T5": float("inf")}

# What reviewers judge, and how many must agree before a question is verified.
CRITERIA = ("valid", "grounded", "unique", "needs_video")
FEWEST_REVIEWERS = 2

DEFAULT_TRACK = "default"

Id = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]{1,255}$")]
Fingerprint = Annotated[str, Field(pattern=r"^[0-9]{1,16}-[0-9a-f]{32}$")]
Text = Annotated[str, Field(min_length=1)]
Time = Annotated[float, Field(ge=0, le=MAX_DURATION_S)]
Length = Annotated[float, Field(gt=0, le=MAX_DURATION_S)]
Second = Annotated[int, Field(ge=0, le=MAX_DURATION_S)]
Index = Annotated[int, Field(ge=0, le=2**31 - 1)]
DomainSlug = Annotated[str, Field(pattern=f"^({'|'.join(DOMAIN_SLUGS)})$")]
TrackName = Annotated[str, Field(pattern=TRACK_PATTERN)]
SplitName = Annotated[str, Field(pattern=SPLIT_PATTERN)]
Layer = Literal["shots", "frames", "entities", "speech", "ambient", "captions", "qa", "labels"]
EntityType = Literal["person", "animal", "object", "vehicle", "text", "location", "food", "clothing"]
Technique = Literal["cut", "fade", "dissolve", "wipe"]
TECHNIQUES = get_args(Technique)
Sampler = Literal[
    "ref_perception",
    "ref_ocr",
    "ref_audio",
    "diff_change",
    "diff_sequence",
    "entity_tracking",
    "transition",
    "cross_shot",
    "long_range",
    "full_video",
]


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Label(_Model):
    """A label as the origin of the data gives it."""

    name: str
    """Such as `duration`. A row may have several labels of one name."""
    value: str
    """Such as `long`."""


class Provenance(_Model):
    """Who or what made one layer of one video."""

    layer: Layer
    """The kind of annotation."""
    made_by: Text
    """A dataset, a model or a program."""
    settings: str | None = None
    """JSON text with whatever is needed to make the layer again."""
    track: TrackName | None = None
    """For captions, which track. Null for the default one."""

    @property
    def part(self) -> str:
        """What is credited, added and replaced as a whole: the layer, or one track of captions."""
        return part_name(self.layer, self.track)


def part_name(layer: str, track: str | None) -> str:
    return layer if track in (None, DEFAULT_TRACK) else f"{layer}:{track}"


class Span(_Model):
    """A stretch of a video."""

    start: Time
    """In seconds from the video's start."""
    end: Time
    """In seconds from the video's start."""


class Appearance(_Model):
    """One sighting of an entity."""

    second: Second
    """The second at which the entity is seen."""
    shot_id: Index | None = None
    """The shot that holds that second, if shots are known."""
    phrase: str | None = None
    """The words that mention the entity there."""


class AuditVerdict(_Model):
    """What one model made of a question without the video."""

    model: Text
    """The model's name."""
    correct: bool
    """Whether it chose the right option."""


class ReviewVerdict(_Model):
    """One person's judgement of a question."""

    reviewer: Text
    """The person's name. Names that differ only in case are one person."""
    valid: bool
    """The question is clear and its answer is right."""
    grounded: bool
    """The evidence shows the answer."""
    unique: bool
    """No other option or moment fits as well."""
    needs_video: bool
    """It cannot be answered without the video."""


class Record(_Model):
    """What every row of every table carries."""

    video_id: Id
    """The id as the origin spells it."""
    domain: DomainSlug = UNLABELED
    """The slug of the video's domain, the top level of the taxonomy."""


class VideoRecord(Record):
    """A video: a whole source, a part of a long one, or a clip."""

    category: str | None = None
    """The taxonomy's second level, by name."""
    scenario: str | None = None
    """The taxonomy's third level, by name."""
    split: SplitName = "train"
    """All videos of one source are in the same split."""
    platform: Platform = "local"
    """Where the source comes from."""
    source_id: Id
    """The platform's id, or a local file's name without its extension."""
    page: Annotated[int, Field(ge=1, le=MOST_PAGES)] | None = None
    """Which page of a Bilibili upload; null elsewhere."""
    part: Annotated[int, Field(ge=0, le=100_000)] | None = None
    """The NN of `-partNN`; null unless the source was divided."""
    is_clip: bool = False
    """True for an excerpt that the origin chose from a longer source."""
    source_start: Time = 0.0
    """The time in the source at which this video starts."""
    duration: Length | None = None
    """In seconds; null if unknown."""
    duration_is_inferred: bool = False
    """True when the duration is that of the annotated seconds, not a stated one."""
    source_duration: Length | None = None
    """The length of the whole source, for parts and clips."""
    synthetic: bool = False
    """True when a script drew the video and wrote its annotations."""
    labels: list[Label] = []
    """The origin's own labels."""
    layers: list[Provenance] = []
    """The layers that were annotated, even if they came out empty."""
    fingerprint: Fingerprint | None = None
    """The size and a digest of the video file that was imported, by which it is known under any name."""

    @property
    def source(self) -> Source:
        """The upload or file that it is a window on."""
        return Source(self.platform, self.source_id, self.page)

    @property
    def identity(self) -> Source:
        """What its pictures are filed under: the upload, else the file's content, else the name."""
        if self.platform == "local" and self.fingerprint:
            return Source.of_file(self.fingerprint)
        return self.source

    @property
    def is_whole(self) -> bool:
        """Whether it is all of its source, rather than a part or a clip."""
        return self.part is None and not self.is_clip


class Shot(Record):
    """A shot, from `start` up to but not including `end`."""

    shot_id: Index
    """Ascending within the video."""
    start: Time
    """In seconds from the video's start."""
    end: Time
    """In seconds from the video's start."""
    first_frame: Index | None = None
    """The number of the shot's first frame in the source."""
    last_frame: Index | None = None
    """The number of the shot's last frame in the source."""
    transition: str | None = None
    """How and why the previous shot gives way to this one."""
    technique: Technique | None = None
    """How the transition from the previous shot is edited."""


class Frame(Record):
    """An annotated second: the picture on screen at that time."""

    second: Second
    """Counts from 0 at the video's start."""
    shot_id: Index | None = None
    """The shot that it belongs to, if shots are known."""
    is_reference: bool
    """True if it describes the whole picture, and false for a delta, which says what changed."""
    description: str
    """The whole picture on a reference. Otherwise what changed, and empty if nothing did."""


class Entity(Record):
    """An entry in a video's entity bank."""

    entity_id: Index
    """Unique within the video."""
    label: Text
    """A short name, such as `red kayak`."""
    type: EntityType | None = None
    """What kind of thing it is; null if unknown."""
    visual_details: str | None = None
    """What it looks like."""
    appearances: list[Appearance] = []
    """The seconds at which it is seen."""


class AudioSegment(Record):
    """A spoken sentence, or a summary of the other sound in a window."""

    kind: Literal["speech", "ambient"]
    """`speech` for spoken words, and `ambient` for other sound."""
    start: Time
    """In seconds from the video's start."""
    end: Time
    """In seconds from the video's start."""
    text: Text
    """The words, or the description of the sound."""


class Caption(Record):
    """A timed caption. Captions may overlap."""

    start: Time
    """In seconds from the video's start."""
    end: Time
    """In seconds from the video's start."""
    text: Text
    """What happens during that time."""
    track: TrackName = DEFAULT_TRACK
    """The set of captions that it belongs to. A video may have several, as from different models."""
    score: float | None = None
    """How good it is, on the scale of whoever scored the track; null if nobody did."""


class Question(Record):
    """A question. Its id is unique within its benchmark."""

    question_id: Id
    """Unique within the benchmark."""
    benchmark: Id
    """The name of the set of questions that it belongs to."""
    question: Text
    """What is asked, without the options."""
    options: list[str] = []
    """Without their letters; empty for an open question."""
    answer_index: Index | None = None
    """Counts from 0; null when the answer is withheld or the question is open."""
    answer: str | None = None
    """The answer in words."""
    reasoning: str | None = None
    """Why the answer is right."""
    evidence: list[Span] | None = None
    """The spans of the video that show the answer; null if unknown."""
    keyframes: list[Time] | None = None
    """The times, in seconds, of frames that show the answer; null if unknown."""
    tier: Literal["T1", "T2", "T3", "T4", "T5"] | None = None
    """Follows from the time between the first start and the last end of the evidence."""
    capability: str | None = None
    """A Kairos code such as `A5`, or the origin's own type of question."""
    source_type: Sampler | None = None
    """The sampler that chose the evidence."""
    labels: list[Label] = []
    """The origin's own labels."""
    audit: list[AuditVerdict] | None = None
    """What models made of it without the video; null if it was not audited."""
    passed_audit: bool | None = None
    """False if enough models answered it without the video."""
    review: list[ReviewVerdict] | None = None
    """People's judgements of it; null if it was not reviewed."""
    verified: bool | None = None
    """True only if at least two people reviewed it and all passed it; null if nobody did."""


TABLES: dict[str, type[Record]] = {
    "videos": VideoRecord,
    "shots": Shot,
    "frames": Frame,
    "entities": Entity,
    "audio": AudioSegment,
    "captions": Caption,
    "qa": Question,
}
ANNOTATION_TABLES = tuple(name for name in TABLES if name != "videos")
