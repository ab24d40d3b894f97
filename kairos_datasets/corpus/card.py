"""The dataset card, through which stock `datasets` finds the tables."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import yaml

from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.schema.records import TABLES

OWN_TEXT_MARK = "<!-- Text above this line is rewritten on every change. Text below it is kept. -->"
_PACKAGE = Path(__file__).parents[1]
# A wheel holds cards/ inside the package; a checkout has it alongside.
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader([_PACKAGE / "cards", _PACKAGE.parent / "cards"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TITLE = "Video annotations in the Kairos form"
_SYNTHETIC_TITLE = "Synthetic sample in the Kairos form"


def _format_number(value: float | None, digits: int = 0) -> str:
    return "unknown" if value is None else f"{value:,.{digits}f}"


def _escape_markdown(value: object) -> str:
    """Text from a corpus stays text: no links, tags or table cells of its own."""
    one_line = " ".join(str(value).split())
    return re.sub(r"[^\w ,'()-]|_", lambda match: f"&#{ord(match[0])};", one_line)


_TEMPLATES.filters |= {"number": _format_number, "text": _escape_markdown}


def split_card(card: str) -> tuple[str, str]:
    """The YAML header and the text."""
    match = re.match(r"---\r?\n(.*?)\r?\n---(\r?\n|$)", card, re.DOTALL)
    return (match[1], card[match.end() :]) if match else ("", card)


def own_text(card: str) -> str:
    """What the owner added. A card without the mark is all the owner's; only its header gives way."""
    _, mark, below = card.partition(OWN_TEXT_MARK)
    if mark:
        return below
    _, text = split_card(card)
    return "\n" + text


def render_card(
    manifest: Manifest,
    previous: str = "",
    *,
    prefix: str = "",
    template: str = "corpus.md.jinja",
    header: Mapping[str, Any] = {},
    features: Mapping[str, Any] = {},
    **values: Any,
) -> str:
    """The card for this content, ending with whatever the owner added to the previous one.

    ``prefix`` goes before each file's path. ``header`` has further keys, and ``features`` are by table.
    """
    rows = _count_rows(manifest)
    videos_by_domain: Counter[str] = Counter()
    for shard in manifest.shards:
        videos_by_domain[shard.domain] += len(shard.video_ids)
    durations_s = [duration for shard in manifest.shards for duration in shard.durations if duration is not None]
    synthetic_videos = sum(shard.synthetic_videos for shard in manifest.shards)
    values.setdefault("address", "PATH")
    text = _TEMPLATES.get_template(template).render(
        rows=rows,
        videos=videos_by_domain,
        hours=sum(durations_s) / 3600,
        unknown_durations=rows["videos"] - len(durations_s),
        synthetic=synthetic_videos,
        takedowns=len(manifest.takedowns),
        **values,
    )

    keys = _with_title_and_tags(header, videos=rows["videos"], synthetic_videos=synthetic_videos)
    keys["configs"] = _configs(manifest, prefix)
    if features:
        names = [config["config_name"] for config in keys["configs"]]
        keys["dataset_info"] = [{"config_name": name, "features": features[name.partition(".")[0]]} for name in names]
    header_text = yaml.dump(keys, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)
    return f"---\n{header_text}---\n\n{text.strip()}\n\n{OWN_TEXT_MARK}{own_text(previous)}"


def _count_rows(manifest: Manifest) -> Counter[str]:
    rows: Counter[str] = Counter()
    for table in TABLES:
        rows[table] = sum(sum(shard.files[table].rows) for shard in manifest.shards if table in shard.files)
    return +rows


def _with_title_and_tags(header: Mapping[str, Any], *, videos: int, synthetic_videos: int) -> dict[str, Any]:
    """A title that the owner chose stays, and so do their tags."""
    keys = dict(header)
    if keys.get("pretty_name", _TITLE) in (_TITLE, _SYNTHETIC_TITLE):
        keys["pretty_name"] = _SYNTHETIC_TITLE if 0 < synthetic_videos == videos else _TITLE
    tags = [*(header.get("tags") or []), "kairos", "long-video"]
    if synthetic_videos:
        tags.append("synthetic")
    keys["tags"] = list(dict.fromkeys(tags))
    return keys


def _configs(manifest: Manifest, prefix: str) -> list[dict[str, Any]]:
    paths = _paths_by_config(manifest, prefix)
    default = "frames" if "frames" in paths else "videos"
    configs = []
    for name, paths_by_split in paths.items():
        config: dict[str, Any] = {"config_name": name}
        if name == default:
            config["default"] = True
        # The digest renews the cache of stock `datasets`, and tells our readers which manifest the card belongs to.
        config["description"] = f"content {manifest.digest}"
        config["data_files"] = [{"split": split, "path": files} for split, files in paths_by_split.items()]
        configs.append(config)
    return configs


def _paths_by_config(manifest: Manifest, prefix: str) -> dict[str, dict[str, list[str]]]:
    """Each split's files, for each table and for each domain of a table."""
    paths: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    # Stock `datasets` cannot leave out single videos, so a shard with a withheld one is left out whole.
    shards = [shard for shard in manifest.shards if manifest.withheld.isdisjoint(shard.video_ids)]
    for table in TABLES:
        for shard in shards:
            if table in shard.files:
                for name in (table, f"{table}.{shard.domain}"):
                    paths[name][shard.split].append(prefix + shard.files[table].path)
    if not paths:
        # Without a config, stock `datasets` would take any file in the folder for data.
        paths["videos"]["train"] = ["data/the-corpus-is-empty.parquet"]
    return paths
