"""Count what annotating sends for each second of video, to a made-up server with a prefix cache.

    python tools/benchmark_tokens.py VIDEO... --work FOLDER [--earlier CHECKOUT]

The server counts text with a real tokenizer, and pictures as Qwen3-VL does. Like vLLM's, its cache holds blocks of 16
tokens. Its replies are random words, of the lengths below. A made-up screen recording is added to the videos.
``--earlier`` names a checkout of another release to run as well.
"""

import argparse
import base64
import itertools
import json
import os
import random
import re
import shutil
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import simplejpeg
import tokenizers

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests" / "support"))
from footage import screen_recording  # noqa: E402
from servers import Chat, serving  # noqa: E402

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
BLOCK_TOKENS = 16
CACHED_PRICE = 0.1
VOCABULARY = "a the man woman table window red dark stands moves left right slowly near behind holds wall floor and in"
REFERENCE_WORDS = (90, 170)
DELTA_WORDS = (8, 24)
DETAILS_WORDS = (5, 12)
SHARE_OF_DELTAS_WITH_A_NEWCOMER = 0.05


class CountingServer:
    def __init__(self) -> None:
        self.tokenizer = tokenizers.Tokenizer.from_pretrained(TOKENIZER)
        self.lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        self.counts = Counter()
        self.blocks = set()
        self.rng = random.Random(0)

    def __call__(self, request: dict) -> str:
        parts = request["messages"][0]["content"]
        tokens = [token for part in parts for token in self.tokens_of(part)]
        with self.lock:
            prefix = 0
            for block in itertools.batched(tokens, BLOCK_TOKENS, strict=False):
                prefix = hash((prefix, block))
                if len(block) < BLOCK_TOKENS or prefix not in self.blocks:
                    self.counts["uncached"] += len(block)
                self.blocks.add(prefix)
            self.counts.update(calls=1, total=len(tokens))
            return self.reply(request, "".join(part.get("text", "") for part in parts))

    def tokens_of(self, part: dict) -> list:
        if "text" in part:
            return self.tokenizer.encode(part["text"]).ids
        jpeg = base64.b64decode(part["image_url"]["url"].partition(",")[2])
        height, width, *_ = simplejpeg.decode_jpeg_header(jpeg)
        return [hash(jpeg)] * (2 + max(64, round(width / 32) * round(height / 32)))

    def reply(self, request: dict, text: str) -> str:
        fields = request.get("response_format", {}).get("json_schema", {}).get("schema", {}).get("properties", {})
        if "description" in fields:
            entities = [self.entity(number) for number in (1, 2, 3, 0, 0, 0)]
            return json.dumps({"description": self.words(REFERENCE_WORDS), "entities": entities})
        if "entities" in fields:
            return json.dumps({"entities": [self.entity(0)]})
        if fields:
            return json.dumps({"purpose": self.words(DELTA_WORDS), "contrast": self.words(DELTA_WORDS)})
        lines = []
        for start in re.findall(r'"(\d+ s:)"', text) or [""]:
            has_newcomer = "ENTERS" in text and self.rng.random() < SHARE_OF_DELTAS_WITH_A_NEWCOMER
            lines.append(f"{start} {self.words(DELTA_WORDS)}{' ENTERS: a man' * has_newcomer}")
        return "\n".join(lines)

    def entity(self, number: int) -> dict:
        label = f"known thing {number}" if number else self.words((3, 3))
        return {"id": number, "label": label, "type": "object", "visual_details": self.words(DETAILS_WORDS)}

    def words(self, lengths: tuple[int, int]) -> str:
        return " ".join(self.rng.choices(VOCABULARY.split(), k=self.rng.randint(*lengths)))


def annotate(checkout: Path, work: Path, *arguments: object) -> dict:
    shutil.rmtree(work, ignore_errors=True)
    command = [sys.executable, "-m", "kairos_datasets", "annotate", "--corpus", work / "corpus", "--json", *arguments]
    environment = os.environ | {"KAIROS_HOME": str(work / "home")}
    return json.loads(subprocess.check_output(list(map(str, command)), cwd=checkout, env=environment))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--earlier", type=Path)
    arguments = parser.parse_args()
    work = arguments.work.absolute()
    screen_recording(work / "screen.mp4", 240, seed=1)
    modes = {
        "Earlier release": (arguments.earlier, []),
        "Default": (ROOT, []),
        "`--concurrency 1`": (ROOT, ["--concurrency", 1]),
        "`--seconds-per-call 8`": (ROOT, ["--seconds-per-call", 8]),
    }
    print("| Video | Mode | Calls | Input | Uncached | Billed | `--dry-run` |\n|---|---|--:|--:|--:|--:|--:|")
    server = CountingServer()
    with serving(Chat(server)) as chat:
        for video, (mode, (checkout, options)) in itertools.product(
            [*arguments.videos, work / "screen.mp4"], modes.items()
        ):
            if checkout is None:
                continue
            server.reset()
            chat.log.clear()
            command = [video.absolute(), "--model", chat.spec, *options]
            estimate = annotate(checkout, work / "run", *command, "--dry-run")
            annotate(checkout, work / "run", *command)
            counts = server.counts
            billed = counts["uncached"] + CACHED_PRICE * (counts["total"] - counts["uncached"])
            seconds = estimate["hours"] * 3600
            cells = [f"{count / seconds:,.0f}" for count in (counts["total"], counts["uncached"], billed)]
            error = f"{estimate['input_tokens'] / counts['total'] - 1:+.0%}"
            print(
                "|", " | ".join([video.stem, mode, f"{counts['calls'] / seconds:.2f}", *cells, error]), "|", flush=True
            )


if __name__ == "__main__":
    main()
