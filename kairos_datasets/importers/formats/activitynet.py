"""``activitynet``: the layout of ActivityNet Captions, which copies of YouCook2 share."""

from collections.abc import Sequence

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.files import parse_json
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields
from kairos_datasets.importers.parsing.tables import rows_from_json
from kairos_datasets.importers.parsing.values import to_id, to_list, to_seconds, to_span, to_text
from kairos_datasets.importers.parsing.video_fields import video_named
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.schema.records import Caption
from kairos_datasets.schema.sources import source_from_id

FIELDS = Fields(
    {"video_id": "", "duration": "", "timestamps": "", "sentences": "captions"}, required=("timestamps", "sentences")
)


def read(run: ImportRun, paths: Sequence[File]) -> None:
    for file in run.find_files(paths, [".json"]):
        for row in rows_from_json(run, parse_json(run.read_text(file), file), file, run.fields(FIELDS), "video_id"):
            with run.checking(row.place, row.values):
                name = row.need("video_id", to_id)
                on_youtube = name.startswith("v_") and len(name) == 13 and source_from_id(name[2:])
                platform = run.options.platform or ("youtube" if on_youtube else None)
                video = video_named(run, name, platform=platform, duration=row.get("duration", to_seconds))
                spans, sentences = row.need("timestamps", to_list), row.need("sentences", to_list)
                if len(spans) != len(sentences):
                    raise InvalidInput(f"it has {len(spans)} timestamps for {len(sentences)} sentences")
                run.put(video, row.place)
                for number, (span, sentence) in enumerate(zip(spans, sentences, strict=True), 1):
                    with run.checking(
                        place := f"{row.place}, caption {number}", {"timestamp": span, "sentence": sentence}
                    ):
                        run.put(video, place, Caption(video_id=video.video_id, **to_span(span), text=to_text(sentence)))
        run.flush()
