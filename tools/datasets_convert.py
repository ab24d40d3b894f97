"""The peer of ``kairos import kairos``: stock `datasets` converts each kind of file in the video folders to Parquet.

python tools/datasets_convert.py FOLDERS DEST PROCESSES
"""

import sys
from pathlib import Path

import datasets

FILE_NAMES = ("descriptions.jsonl", "entities_final.json", "audio_segments.json", "prep_cache.json")

if __name__ == "__main__":
    _, source, destination, processes = sys.argv
    datasets.disable_progress_bars()
    for name in FILE_NAMES:
        files = [str(file) for file in Path(source).glob(f"*/{name}")]
        if files:
            num_proc = int(processes) if int(processes) > 1 else None
            rows = datasets.load_dataset(
                "json", data_files=files, split="train", cache_dir=destination, num_proc=num_proc
            )
            rows.to_parquet(f"{destination}/{name}.parquet")
