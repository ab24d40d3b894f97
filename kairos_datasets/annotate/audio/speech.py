"""Speech, by Whisper. It hears only what a voice detector has found, since it makes up words for anything else."""

import functools
import re
import threading
from collections import Counter
from typing import Any, Literal, NamedTuple, TypedDict

from kairos_datasets.annotate.audio.track import SAMPLE_RATE_HZ, Samples
from kairos_datasets.errors import ModelError, import_extra

# Whisper hears 30 seconds at a time.
_LONGEST_STRETCH_S = 28
_LONGEST_PAUSE_S = 2
_PADDING_MS = 200
_STRETCHES_THAT_VOTE = 7
# Such as "[Music]", or only punctuation.
_ONLY_A_REMARK = re.compile(r"\W*|[\[(*♪].*[\])*♪]")
_ONE_AT_A_TIME = threading.Lock()


class Sentence(TypedDict):
    """The fields of an ``AudioSegment`` that Whisper gives."""

    kind: Literal["speech"]
    start: float
    end: float
    text: str


class Transcript(TypedDict):
    """It is kept as JSON until its video is finished."""

    rows: list[Sentence]
    language: str | None
    """As given or detected. None if nothing is said, or the model knows only English."""


class _Stretch(NamedTuple):
    """Samples with a voice in them."""

    first: int
    stop: int


def transcribe(samples: Samples, *, model: str, weights: str, language: str | None) -> Transcript:
    with _ONE_AT_A_TIME:
        return _load(model, weights).transcribe(samples, language)


@functools.lru_cache(maxsize=1)
def _load(model: str, weights: str) -> _Transcriber:
    """``weights`` is only a key for the cache, which must not serve old ones."""
    return _Transcriber(model)


class _Transcriber:
    def __init__(self, model: str) -> None:
        torch = import_extra("torch", "speech")
        transformers = import_extra("transformers", "speech")
        # Importing the voice detector leaves torch with a single thread.
        threads = torch.get_num_threads()
        self._silero = import_extra("silero_vad", "speech")
        torch.set_num_threads(threads)
        dtype = "auto" if torch.accelerator.is_available() else torch.float32
        try:
            # Its other form is TorchScript, which torch no longer loads.
            self._voice_detector = self._silero.load_silero_vad(onnx=True)
            self._whisper = transformers.pipeline("automatic-speech-recognition", model, dtype=dtype)
        except (OSError, ValueError) as error:
            raise ModelError(f"The speech model {model} cannot be loaded: {error}", is_fatal=True) from None

    def transcribe(self, samples: Samples, language: str | None) -> Transcript:
        stretches = self._voiced_stretches(samples)
        options: dict[str, Any] = {"num_beams": 1}
        if getattr(self._whisper.model.generation_config, "is_multilingual", False):
            language = language or self._detect_language([samples[first:stop] for first, stop in stretches])
            options |= {"task": "transcribe", "language": language}
        sentences = []
        for first, stop in stretches:
            sentences += self._sentences(samples[first:stop], first / SAMPLE_RATE_HZ, options)
        return Transcript(rows=sentences, language=language)

    def _voiced_stretches(self, samples: Samples) -> list[_Stretch]:
        """The stretches with a voice, joined as far as Whisper can take them at once."""
        spans = self._silero.get_speech_timestamps(
            samples, self._voice_detector, max_speech_duration_s=_LONGEST_STRETCH_S, speech_pad_ms=_PADDING_MS
        )
        stretches: list[_Stretch] = []
        for span in spans:
            stretch = _Stretch(span["start"], span["end"])
            if stretches and _can_join(stretches[-1], stretch):
                stretch = _Stretch(stretches.pop().first, stretch.stop)
            stretches.append(stretch)
        return stretches

    def _detect_language(self, stretches: list[Samples]) -> str | None:
        """One for the whole video, by a vote of its longest stretches. On a short one Whisper often guesses wrong."""
        model = self._whisper.model
        languages = {token_id: token.strip("<|>") for token, token_id in model.generation_config.lang_to_id.items()}
        votes = Counter[str]()
        for samples in sorted(stretches, key=len)[-_STRETCHES_THAT_VOTE:]:
            inputs = self._whisper.feature_extractor(samples, sampling_rate=SAMPLE_RATE_HZ, return_tensors="pt")
            (token_id,) = model.detect_language(inputs.input_features.to(model.device, model.dtype))
            votes[languages[int(token_id)]] += len(samples)
        return max(votes, key=lambda language: votes[language], default=None)

    def _sentences(self, samples: Samples, offset_s: float, options: dict[str, Any]) -> list[Sentence]:
        try:
            heard = self._whisper(samples, return_timestamps=True, generate_kwargs=dict(options))
        except ValueError as error:
            raise ModelError(f"Whisper failed: {error!s:.300}", is_fatal="language" in str(error)) from None
        length_s = len(samples) / SAMPLE_RATE_HZ
        sentences = []
        for chunk in heard["chunks"]:
            start_s, end_s = chunk["timestamp"]
            start_s = start_s or 0
            end_s = min(end_s or length_s, length_s)
            text = chunk["text"].strip()
            if start_s < end_s and not _ONLY_A_REMARK.fullmatch(text):
                start_s = round(offset_s + start_s, 2)
                end_s = round(offset_s + end_s, 2)
                sentences.append(Sentence(kind="speech", start=start_s, end=end_s, text=text))
        return sentences


def _can_join(earlier: _Stretch, later: _Stretch) -> bool:
    is_near = later.first - earlier.stop < _LONGEST_PAUSE_S * SAMPLE_RATE_HZ
    return is_near and later.stop - earlier.first <= _LONGEST_STRETCH_S * SAMPLE_RATE_HZ
