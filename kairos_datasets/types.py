"""The types that the public functions take and return, for use in your own annotations."""

from kairos_datasets.annotate.defaults import RedoLayer
from kairos_datasets.annotate.results import AnnotationEstimate, AnnotationSummary
from kairos_datasets.api.entity_tracks import Track
from kairos_datasets.api.evaluation_result import Evaluation
from kairos_datasets.api.loader import SeveralSplits
from kairos_datasets.api.second_row import SecondRow
from kairos_datasets.bench.evaluate.grounding import Grounding
from kairos_datasets.bench.evaluate.protocols import Metric, ProtocolName, SubtitleRule
from kairos_datasets.bench.evaluate.results import (
    Breakdown,
    ClueScores,
    Difference,
    Headline,
    Leaderboard,
    PromptRecord,
    QuestionCoverage,
    RankedRun,
)
from kairos_datasets.bench.generate.results import Generation
from kairos_datasets.bench.leakage.results import (
    Audit,
    AuditMember,
    Leakage,
    LeakingQuestion,
    LengthFit,
    QuotedBenchmark,
    QuotedLeakage,
    SolverLeakage,
)
from kairos_datasets.bench.options import Benchmarks, SampleSize, Stage
from kairos_datasets.corpus.manifest import Takedown
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.options import Stratify
from kairos_datasets.corpus.read.selection import Labels, Names
from kairos_datasets.corpus.results import Fault, Validation, WriteSummary
from kairos_datasets.corpus.views.windows import WindowLength
from kairos_datasets.export.results import Export, ExportFormat, SftTask
from kairos_datasets.importers.catalogue.entry import CatalogueEntry, FileSet, Part, PublishedFile
from kairos_datasets.importers.catalogue.results import GetSummary
from kairos_datasets.importers.importing import PathLike
from kairos_datasets.importers.registry import AnswerFormat, FormatName, TimeUnit
from kairos_datasets.media.frames.sampling import Decoder, Size, Times
from kairos_datasets.media.local.own_videos import VideoFolders
from kairos_datasets.media.results import (
    CachedFrames,
    Coverage,
    FetchEstimate,
    Frame,
    PlatformPause,
    Sound,
    SourceReport,
    State,
    UnusableVideos,
)
from kairos_datasets.models.backends.function import ModelFunction
from kairos_datasets.models.messages import ReplySettings
from kairos_datasets.models.model import ModelLike
from kairos_datasets.publishing.results import Publication
from kairos_datasets.schema.records import AuditVerdict, ReviewVerdict
from kairos_datasets.schema.sources import Platform, Source
from kairos_datasets.search.options import ObjectNames, SearchMethod, SearchOptions
from kairos_datasets.search.results import (
    KeyframeScores,
    MeanCost,
    MethodRun,
    Moment,
    PairedScore,
    PairedScores,
    SearchComparison,
    SearchCost,
    SearchRecord,
    SearchResult,
    SearchRound,
    SearchScores,
    TemporalScores,
)
from kairos_datasets.stats.results import (
    Agreement,
    Bin,
    CategoryStats,
    Count,
    Distribution,
    DomainStats,
    DurationStats,
    EntityStats,
    FrameStats,
    QuestionStats,
    QuestionTotals,
    ReviewStats,
    ShotStats,
    SpeechStats,
    Stats,
    VideoTotals,
    WordStats,
)
from kairos_datasets.training.chat import Chat, Message, MessagePart, VideoMetadata

__all__ = [
    "Agreement",
    "AnnotationEstimate",
    "AnnotationSummary",
    "AnswerFormat",
    "Audit",
    "AuditMember",
    "AuditVerdict",
    "Benchmarks",
    "Bin",
    "Breakdown",
    "CachedFrames",
    "CatalogueEntry",
    "CategoryStats",
    "Chat",
    "ClueScores",
    "CorpusName",
    "Count",
    "Coverage",
    "Decoder",
    "Difference",
    "Distribution",
    "DomainStats",
    "DurationStats",
    "EntityStats",
    "Evaluation",
    "Export",
    "ExportFormat",
    "Fault",
    "FetchEstimate",
    "FileSet",
    "FormatName",
    "Frame",
    "FrameStats",
    "Generation",
    "GetSummary",
    "Grounding",
    "Headline",
    "KeyframeScores",
    "Labels",
    "Leaderboard",
    "Leakage",
    "LeakingQuestion",
    "LengthFit",
    "MeanCost",
    "Message",
    "MessagePart",
    "MethodRun",
    "Metric",
    "ModelFunction",
    "ModelLike",
    "Moment",
    "Names",
    "ObjectNames",
    "PairedScore",
    "PairedScores",
    "Part",
    "PathLike",
    "Platform",
    "PlatformPause",
    "PromptRecord",
    "ProtocolName",
    "Publication",
    "PublishedFile",
    "QuestionCoverage",
    "QuestionStats",
    "QuestionTotals",
    "QuotedBenchmark",
    "QuotedLeakage",
    "RankedRun",
    "RedoLayer",
    "ReplySettings",
    "ReviewStats",
    "ReviewVerdict",
    "SampleSize",
    "SearchComparison",
    "SearchCost",
    "SearchMethod",
    "SearchOptions",
    "SearchRecord",
    "SearchResult",
    "SearchRound",
    "SearchScores",
    "SecondRow",
    "SeveralSplits",
    "SftTask",
    "ShotStats",
    "Size",
    "SolverLeakage",
    "Sound",
    "Source",
    "SourceReport",
    "SpeechStats",
    "Stage",
    "State",
    "Stats",
    "Stratify",
    "SubtitleRule",
    "Takedown",
    "TemporalScores",
    "TimeUnit",
    "Times",
    "Track",
    "UnusableVideos",
    "Validation",
    "VideoFolders",
    "VideoMetadata",
    "VideoTotals",
    "WindowLength",
    "WordStats",
    "WriteSummary",
]
