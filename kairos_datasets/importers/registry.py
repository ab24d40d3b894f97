"""The formats that can be imported. The command line reads this module at start-up, so it loads nothing heavy."""

from typing import Final, Literal, NamedTuple

from kairos_datasets.errors import unknown_choice

FormatName = Literal[
    "kairos",
    "videos",
    "frame-captions",
    "activitynet",
    "youcook2",
    "captions",
    "subtitles",
    "mcq",
    "nextgqa",
    "nextqa",
    "videomme",
    "longvideobench",
    "mlvu",
    "lv-haystack",
    "haystack-lvbench",
    "videomme-v2",
    "lvbench",
    "cgbench",
    "qvhighlights",
    "charades-sta",
    "action100m",
    "finevideo",
]
AnswerFormat = Literal["letter", "text", "index0", "index1"]
TimeUnit = Literal["seconds", "milliseconds", "frames"]


class Format(NamedTuple):
    module: str
    """A module under ``formats`` that has ``FIELDS`` and ``read(run, paths)``."""
    made_by: str
    default_split: str
    options: tuple[str, ...] = ()
    """The options that it takes, of those that not every format does."""


_BENCHMARK: Final = ("benchmark",)
_ANY_TABLE: Final = ("benchmark", "platform", "video_id", "time_unit", "fps")
_CAPTIONS: Final = (*_ANY_TABLE, "track")
FORMATS: Final[dict[FormatName, Format]] = {
    "kairos": Format("kairos.importer", "files in the Kairos layout", "train", ("platform",)),
    "videos": Format("videos", "a list of videos", "train", ("platform",)),
    "frame-captions": Format("frame_captions", "caption files", "train", ("platform", "video_id")),
    "activitynet": Format("activitynet", "files in the ActivityNet Captions layout", "train", _CAPTIONS),
    "captions": Format("captions", "a table of captions", "train", _CAPTIONS),
    "subtitles": Format("subtitles", "subtitle files", "train", ("platform", "video_id", "time_unit", "clip_times")),
    "mcq": Format("mcq.importer", "a table of questions", "test", (*_ANY_TABLE, "answer_format")),
    "nextgqa": Format("nextgqa", "NExT-QA and NExT-GQA", "test", _BENCHMARK),
    "videomme": Format("videomme", "Video-MME", "test", _BENCHMARK),
    "longvideobench": Format("longvideobench", "LongVideoBench", "test", _BENCHMARK),
    "mlvu": Format("mlvu", "MLVU", "test", _BENCHMARK),
    "lv-haystack": Format("lv_haystack", "LV-Haystack", "test", _BENCHMARK),
    "haystack-lvbench": Format("haystack_lvbench", "LongVideoBench, as Haystack-LVBench", "test", _BENCHMARK),
    "videomme-v2": Format("videomme_v2", "Video-MME-v2", "test", _BENCHMARK),
    "lvbench": Format("lvbench", "LVBench", "test", _BENCHMARK),
    "cgbench": Format("cgbench", "CG-Bench", "test", _BENCHMARK),
    "qvhighlights": Format("qvhighlights", "QVHighlights", "test", ("benchmark", "track")),
    "charades-sta": Format("charades_sta", "Charades-STA", "test", ("benchmark", "track")),
    "action100m": Format("action100m", "Action100M", "train", ("track",)),
    "finevideo": Format("finevideo", "FineVideo", "train", ("benchmark", "platform", "track")),
}
_SAME_LAYOUT: Final[dict[str, FormatName]] = {"youcook2": "activitynet", "nextqa": "nextgqa"}


def format_name(text: str) -> FormatName:
    """The key of ``FORMATS`` that a name means, whatever its case and hyphens."""
    wanted = text.lower().replace("-", "").replace("_", "")
    if wanted in _SAME_LAYOUT:
        return _SAME_LAYOUT[wanted]
    for name in FORMATS:
        if name.replace("-", "") == wanted:
            return name
    raise unknown_choice("format", text, FORMATS)
