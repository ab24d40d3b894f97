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
_TEMPLATES.filters["number"] = lambda value, digits=0: "unknown" if value is None else f"{value:,.{digits}f}"
# Text from a corpus stays text: no links, tags or table cells of its own.
_TEMPLATES.filters["text"] = lambda value: re.sub(
    r"[^\w ,'()-]|_", lambda m: f"&#{ord(m[0])};", " ".join(str(value).split())
)
_TITLES = ("Video annotations in the Kairos form", "Synthetic sample in the Kairos form")


def split_card(card: str) -> tuple[str, str]:
    """The YAML header and the text."""
    match = re.match(r"---\r?\n(.*?)\r?\n---(\r?\n|$)", card, re.DOTALL)
    return (match[1], card[match.end() :]) if match else ("", card)


def own_text(card: str) -> str:
    """What the owner added. A card without the mark is all the owner's; only its header gives way."""
    _, mark, text = card.partition(OWN_TEXT_MARK)
    return text if mark else "\n" + split_card(card)[1]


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
    rows = Counter(
        {
            table: count
            for table in TABLES
            if (count := sum(sum(s.files[table].rows) for s in manifest.shards if table in s.files))
        }
    )
    videos: Counter[str] = Counter()
    for shard in manifest.shards:
        videos[shard.domain] += len(shard.video_ids)
    durations = [duration for shard in manifest.shards for duration in shard.durations if duration is not None]
    synthetic = sum(shard.synthetic_videos for shard in manifest.shards)
    title = _TITLES[0 < synthetic == rows["videos"]]
    configs = _configs(manifest, prefix)
    keys = {
        **header,
        "pretty_name": title if header.get("pretty_name", title) in _TITLES else header["pretty_name"],
        "tags": [
            *dict.fromkeys([*(header.get("tags") or []), "kairos", "long-video", *["synthetic"] * bool(synthetic)])
        ],
        "configs": configs,
    }
    if features:
        names = (config["config_name"] for config in configs)
        keys["dataset_info"] = [{"config_name": name, "features": features[name.partition(".")[0]]} for name in names]
    text = _TEMPLATES.get_template(template).render(
        rows=rows,
        videos=videos,
        hours=sum(durations) / 3600,
        unknown_durations=rows["videos"] - len(durations),
        synthetic=synthetic,
        takedowns=len(manifest.takedowns),
        **{"address": "PATH", **values},
    )
    dumped = yaml.dump(keys, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)
    return f"---\n{dumped}---\n\n{text.strip()}\n\n{OWN_TEXT_MARK}{own_text(previous)}"


def _configs(manifest: Manifest, prefix: str) -> list[dict[str, Any]]:
    paths: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    # Stock `datasets` cannot leave out single videos, so a shard with a withheld one is left out whole.
    shards = [shard for shard in manifest.shards if manifest.withheld.isdisjoint(shard.video_ids)]
    for table in TABLES:
        for shard in shards:
            if file := shard.files.get(table):
                for name in (table, f"{table}.{shard.domain}"):
                    paths[name][shard.split].append(prefix + file.path)
    if not paths:
        # Without a config, stock `datasets` would take any file in the folder for data.
        paths["videos"]["train"] = ["data/the-corpus-is-empty.parquet"]
    default = "frames" if "frames" in paths else "videos"
    return [
        {
            "config_name": name,
            **({"default": True} if name == default else {}),
            "description": f"content {manifest.digest}",
            "data_files": [{"split": split, "path": files} for split, files in splits.items()],
        }
        for name, splits in paths.items()
    ]
