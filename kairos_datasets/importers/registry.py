"""The formats that can be imported. The command line reads this module at start-up, so it loads nothing heavy."""

from typing import Final, Literal, NamedTuple

from kairos_datasets.errors import unknown_choice

FormatName = Literal[
    "kairos",
    "videos",
    "frame-captions",
    "activitynet",
    "youcook2",
    "subtitles",
    "mcq",
    "nextgqa",
    "nextqa",
    "videomme",
    "longvideobench",
    "mlvu",
    "lv-haystack",
]
AnswerFormat = Literal["letter", "text", "index0", "index1"]


class Format(NamedTuple):
    module: str
    """A module under ``formats`` that has ``FIELDS`` and ``read(run, paths)``."""
    made_by: str
    default_split: str
    options: tuple[str, ...] = ()
    """The options that it takes, of those that not every format does."""


_BENCHMARK: Final = ("benchmark",)
FORMATS: Final[dict[FormatName, Format]] = {
    "kairos": Format("kairos.importer", "files in the Kairos layout", "train", ("platform",)),
    "videos": Format("videos", "a list of videos", "train", ("platform",)),
    "frame-captions": Format("frame_captions", "caption files", "train", ("platform", "video_id")),
    "activitynet": Format("activitynet", "files in the ActivityNet Captions layout", "train", ("platform",)),
    "subtitles": Format("subtitles", "subtitle files", "train", ("platform", "video_id")),
    "mcq": Format("mcq", "a table of questions", "test", ("benchmark", "platform", "video_id", "answer_format")),
    "nextgqa": Format("nextgqa", "NExT-QA and NExT-GQA", "test", _BENCHMARK),
    "videomme": Format("videomme", "Video-MME", "test", _BENCHMARK),
    "longvideobench": Format("longvideobench", "LongVideoBench", "test", _BENCHMARK),
    "mlvu": Format("mlvu", "MLVU", "test", _BENCHMARK),
    "lv-haystack": Format("lv_haystack", "LV-Haystack", "test", _BENCHMARK),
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
