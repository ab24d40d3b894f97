"""Speech, by Whisper. It hears only what a voice detector has found, since it makes up words for anything else."""

import functools
import re
import threading
from collections import Counter
from typing import Any, TypedDict

import numpy as np
import numpy.typing as npt

from kairos_datasets.annotate.settings import SAMPLE_RATE
from kairos_datasets.errors import ModelError, import_extra

Samples = npt.NDArray[np.float32]
_LONGEST_PIECE_S = 28
_PIECES_FOR_THE_LANGUAGE = 7
_LONGEST_PAUSE_S = 2
_ONLY_A_REMARK = re.compile(r"\W*|[\[(*♪].*[\])*♪]")
_ONE_AT_A_TIME = threading.Lock()


class Transcript(TypedDict):
    rows: list[dict[str, Any]]
    """The sentences, as rows of ``audio``."""
    language: str | None
    """As given or detected. None if nothing is said, or the model knows only English."""


@functools.lru_cache(maxsize=1)
def _load(model: str, weights: str) -> tuple[Any, Any, Any]:
    """``weights`` is only for the cache, which must not serve old ones."""
    torch, transformers = (import_extra(name, "annotate") for name in ("torch", "transformers"))
    # Importing the detector leaves torch with a single thread.
    threads = torch.get_num_threads()
    silero = import_extra("silero_vad", "annotate")
    torch.set_num_threads(threads)
    try:
        kind = "auto" if torch.accelerator.is_available() else torch.float32
        return (
            silero,
            # Its other form is TorchScript, which torch no longer loads.
            silero.load_silero_vad(onnx=True),
            transformers.pipeline("automatic-speech-recognition", model, dtype=kind),
        )
    except (OSError, ValueError) as error:
        raise ModelError(f"The speech model {model} cannot be loaded: {error}", is_fatal=True) from None


def transcribe(samples: Samples, model: str, weights: str, language: str | None) -> Transcript:
    with _ONE_AT_A_TIME:
        silero, detector, whisper = _load(model, weights)
        pieces = _voiced(samples, silero, detector)
        options: dict[str, Any] = {"num_beams": 1}
        if getattr(whisper.model.generation_config, "is_multilingual", False):
            language = language or _language([samples[first:stop] for first, stop in pieces], whisper)
            options |= {"task": "transcribe", "language": language}
        rows = []
        for first, stop in pieces:
            rows += _sentences(samples[first:stop], first / SAMPLE_RATE, whisper, options)
        return {"rows": rows, "language": language}


def _voiced(samples: Samples, silero: Any, detector: Any) -> list[tuple[int, int]]:
    """The stretches with a voice, joined as far as Whisper can take them at once."""
    spans = silero.get_speech_timestamps(samples, detector, max_speech_duration_s=_LONGEST_PIECE_S, speech_pad_ms=200)
    pieces: list[tuple[int, int]] = []
    for span in spans:
        is_near = pieces and span["start"] - pieces[-1][1] < _LONGEST_PAUSE_S * SAMPLE_RATE
        joins = is_near and span["end"] - pieces[-1][0] <= _LONGEST_PIECE_S * SAMPLE_RATE
        first = pieces.pop()[0] if joins else span["start"]
        pieces.append((first, span["end"]))
    return pieces


def _language(pieces: list[Samples], whisper: Any) -> str | None:
    """One for the whole video, by a vote of its longest pieces. On a short piece Whisper often guesses wrong."""
    model = whisper.model
    marks = {number: mark for mark, number in model.generation_config.lang_to_id.items()}
    votes = Counter[str]()
    for piece in sorted(pieces, key=len)[-_PIECES_FOR_THE_LANGUAGE:]:
        features = whisper.feature_extractor(piece, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        number = int(model.detect_language(features.to(model.device, model.dtype))[0])
        votes[marks[number].strip("<|>")] += len(piece)
    return max(votes, key=votes.__getitem__, default=None)


def _sentences(piece: Samples, start_s: float, whisper: Any, options: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        heard = whisper(piece, return_timestamps=True, generate_kwargs=dict(options))
    except ValueError as error:
        raise ModelError(f"Whisper failed: {error!s:.300}", is_fatal="language" in str(error)) from None
    length_s = len(piece) / SAMPLE_RATE
    rows = []
    for chunk in heard["chunks"]:
        begin = chunk["timestamp"][0] or 0
        end = min(chunk["timestamp"][1] or length_s, length_s)
        text = chunk["text"].strip()
        if begin < end and not _ONLY_A_REMARK.fullmatch(text):
            times = {"start": round(start_s + begin, 2), "end": round(start_s + end, 2)}
            rows.append({"kind": "speech", **times, "text": text})
    return rows
