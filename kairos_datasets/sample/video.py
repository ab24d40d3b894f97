"""One of the sample's videos: a whole source, or a part of a long one."""

from kairos_datasets.sample.script import FPS, Script, ScriptedShot
from kairos_datasets.schema.records import Span
from kairos_datasets.schema.sources import PART_LENGTH_S, part_id


class SampleVideo:
    def __init__(self, script: Script, part: int | None) -> None:
        """Parts count from 1, and a whole source has none."""
        self.script = script
        self.part = part
        self.video_id = part_id(script.source_id, part) if part else script.source_id
        self.offset_s = (part - 1) * PART_LENGTH_S if part else 0
        self.duration_s = round(min(PART_LENGTH_S, script.duration_s - self.offset_s), 6)
        frames = range(self.offset_s * FPS, (self.offset_s + PART_LENGTH_S) * FPS)
        self.shots = [shot for shot in script.shots if shot.first_frame in frames]

    def time_of(self, source_time_s: float) -> float:
        return round(source_time_s - self.offset_s, 6)

    def span_of(self, shot: ScriptedShot) -> Span:
        return Span(start=self.time_of(shot.first_frame / FPS), end=self.time_of(shot.stop_frame / FPS))
