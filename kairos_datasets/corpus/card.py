"""The dataset card, through which stock `datasets` finds the tables."""

from collections import Counter, defaultdict
from pathlib import Path

import jinja2

from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.schema.records import TABLES

_OWN_TEXT_MARK = "<!-- Text above this line is rewritten on every change. Text below it is kept. -->"
_PACKAGE = Path(__file__).parents[1]
# A wheel holds cards/ inside the package; a checkout has it alongside.
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader([_PACKAGE / "cards", _PACKAGE.parent / "cards"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_card(manifest: Manifest, previous: str = "") -> str:
    """The card for this content, ending with whatever the owner added to the previous one."""
    paths: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    rows: Counter[str] = Counter()
    videos: Counter[str] = Counter()
    for table in TABLES:
        for shard in manifest.shards:
            if file := shard.files.get(table):
                paths[table][shard.split].append(file.path)
                paths[f"{table}.{shard.domain}"][shard.split].append(file.path)
                rows[table] += sum(file.rows)
    for shard in manifest.shards:
        videos[shard.domain] += len(shard.video_ids)
    durations = [duration for shard in manifest.shards for duration in shard.durations if duration is not None]
    text = _TEMPLATES.get_template("corpus.md.jinja").render(
        configs=paths,
        default="frames" if "frames" in paths else "videos",
        digest=manifest.digest,
        rows=rows,
        videos=videos,
        hours=sum(durations) / 3600,
        unknown_durations=rows["videos"] - len(durations),
        synthetic=sum(shard.synthetic_videos for shard in manifest.shards),
        takedowns=len(manifest.takedowns),
    )
    _, mark, own_text = previous.partition(_OWN_TEXT_MARK)
    # A card without the mark is all the owner's; only its header gives way.
    own_text = (
        own_text if mark else "\n" + (previous.partition("\n---\n")[2] if previous.startswith("---\n") else previous)
    )
    return f"{text}\n\n{_OWN_TEXT_MARK}{own_text}"
