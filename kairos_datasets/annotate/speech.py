"""Speech, by Whisper. It hears only what a voice detector has found, since it makes up words for anything else."""

import functools
import re
import threading
from typing import Any

import numpy as np
import numpy.typing as npt

from kairos_datasets.annotate.settings import SAMPLE_RATE
from kairos_datasets.errors import ModelError, import_extra

_LONGEST_PIECE_S = 28
_LONGEST_PAUSE_S = 2
_ONLY_A_REMARK = re.compile(r"\W*|[\[(*♪].*[\])*♪]")
_ONE_AT_A_TIME = threading.Lock()


@functools.cache
def _load(model: str) -> tuple[Any, Any, Any]:
    torch, transformers = (import_extra(name, "annotate") for name in ("torch", "transformers"))
    # Importing the detector leaves torch with a single thread.
    threads = torch.get_num_threads()
    silero = import_extra("silero_vad", "annotate")
    torch.set_num_threads(threads)
    try:
        kind = "auto" if torch.accelerator.is_available() else torch.float32
        return (
            silero,
            silero.load_silero_vad(),
            transformers.pipeline("automatic-speech-recognition", model, dtype=kind),
        )
    except (OSError, ValueError) as error:
        raise ModelError(f"The speech model {model} cannot be loaded: {error}", is_fatal=True) from None


def transcribe(samples: npt.NDArray[np.float32], model: str, language: str | None) -> list[dict[str, Any]]:
    """The sentences, as rows of ``audio``."""
    with _ONE_AT_A_TIME:
        silero, detector, whisper = _load(model)
        pieces: list[list[int]] = []
        for span in silero.get_speech_timestamps(
            samples, detector, max_speech_duration_s=_LONGEST_PIECE_S, speech_pad_ms=200
        ):
            is_near = pieces and span["start"] - pieces[-1][1] < _LONGEST_PAUSE_S * SAMPLE_RATE
            joins = is_near and span["end"] - pieces[-1][0] <= _LONGEST_PIECE_S * SAMPLE_RATE
            pieces.append([pieces.pop()[0] if joins else span["start"], span["end"]])
        options = (
            {"task": "transcribe", "language": language}
            if getattr(whisper.model.generation_config, "is_multilingual", False)
            else {}
        )
        rows = []
        for first, stop in pieces:
            try:
                heard = whisper(samples[first:stop], return_timestamps=True, generate_kwargs=options | {"num_beams": 1})
            except ValueError as error:
                raise ModelError(f"Whisper failed: {error!s:.300}", is_fatal="language" in str(error)) from None
            start_s, length_s = first / SAMPLE_RATE, (stop - first) / SAMPLE_RATE
            for chunk in heard["chunks"]:
                begin, end = chunk["timestamp"][0] or 0, min(chunk["timestamp"][1] or length_s, length_s)
                if begin < end and not _ONLY_A_REMARK.fullmatch(text := chunk["text"].strip()):
                    rows.append(
                        {
                            "kind": "speech",
                            "start": round(start_s + begin, 2),
                            "end": round(start_s + end, 2),
                            "text": text,
                        }
                    )
        return rows
