"""``activitynet``: the layout of ActivityNet Captions, which copies of YouCook2 share."""

from collections.abc import Sequence
from pathlib import Path

from kairos_datasets.errors import InvalidInput
from kairos_datasets.formats.files import find_files, parse_json
from kairos_datasets.formats.job import Job
from kairos_datasets.formats.rows import Fields
from kairos_datasets.formats.tables import rows_from_json
from kairos_datasets.formats.values import to_id, to_list, to_seconds, to_span, to_text
from kairos_datasets.formats.video_fields import video_named
from kairos_datasets.schema.records import Caption
from kairos_datasets.schema.sources import source_from_id

FIELDS = Fields(
    {"video_id": "", "duration": "", "timestamps": "", "sentences": "captions"}, required=("timestamps", "sentences")
)


def read(job: Job, paths: Sequence[Path]) -> None:
    for file in find_files(paths, [".json"]):
        for row in rows_from_json(job, parse_json(job.read_text(file), file), file, job.fields(FIELDS), "video_id"):
            with job.checking(row.place, row.values):
                name = row.need("video_id", to_id)
                on_youtube = name.startswith("v_") and len(name) == 13 and source_from_id(name[2:])
                platform = job.options.platform or ("youtube" if on_youtube else None)
                video = video_named(job, name, platform=platform, duration=row.get("duration", to_seconds))
                spans, sentences = row.need("timestamps", to_list), row.need("sentences", to_list)
                if len(spans) != len(sentences):
                    raise InvalidInput(f"it has {len(spans)} timestamps for {len(sentences)} sentences")
                job.put(video, row.place)
                for number, (span, sentence) in enumerate(zip(spans, sentences, strict=True), 1):
                    with job.checking(
                        place := f"{row.place}, caption {number}", {"timestamp": span, "sentence": sentence}
                    ):
                        job.put(video, place, Caption(video_id=video.video_id, **to_span(span), text=to_text(sentence)))
        job.flush()
