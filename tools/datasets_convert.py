"""The peer of ``kairos import kairos``: stock `datasets` converts each kind of file in the video folders to Parquet.

python tools/datasets_convert.py FOLDERS DEST PROCESSES
"""

import sys
from pathlib import Path

import datasets
from datasets import Features, List, Value

SEGMENTS = List({"start": Value("float64"), "end": Value("float64"), "text": Value("string")})
# Without these options it fails on a video in which nobody speaks, and on one with a single shot.
OPTIONS_OF_FILE = {
    "descriptions.jsonl": {},
    "entities_final.json": {},
    "audio_segments.json": {"features": Features(speech=SEGMENTS, ambient=SEGMENTS)},
    "prep_cache.json": {"field": "shots"},
}

if __name__ == "__main__":
    _, source, destination, processes = sys.argv
    num_proc = int(processes) if int(processes) > 1 else None
    datasets.disable_progress_bars()
    for name, options in OPTIONS_OF_FILE.items():
        files = [str(file) for file in Path(source).glob(f"*/{name}")]
        if files:
            rows = datasets.load_dataset(
                "json", data_files=files, split="train", cache_dir=destination, num_proc=num_proc, **options
            )
            rows.to_parquet(f"{destination}/{name}.parquet")
