"""The layout of the paper's authors."""

from pathlib import Path

import pytest

from helpers import column, content, write
from kairos_datasets import InvalidInput, import_corpus, open_corpus


def write_authors_folder(name, offset=0, rename=None):
    shots = {0: (0.0, 2.36, 0, 59), 2: (2.6, 4.96, 65, 124)}
    records = [
        dict(zip(("shot_start_time", "shot_end_time"), (t + offset for t in shots[shot][:2]), strict=True))
        | {"shot_start_frame": shots[shot][2], "shot_end_frame": shots[shot][3]}
        | {"timestamp": second + offset, "shot_id": shot, "is_reference": text.endswith("room."), "description": text}
        | ({"transition": {"technique": "Fade", "purpose": "time passes"}} if second == 3 else {})
        for second, (shot, text) in enumerate(
            [(0, "A red room."), (0, ""), (0, "A cat enters."), (2, "A blue room."), (2, "")]
        )
    ]
    write(
        f"{name}/descriptions.jsonl",
        [{(rename or {}).get(key, key): value for key, value in r.items()} for r in records],
    )
    entities = [
        {"canonical_label": "cat", "type": "Animal", "visual_details": "grey", "first_appearance": 2.0 + offset}
    ]
    write(f"{name}/entities_final.json", {"entities": entities})
    speech, ambient = (
        {"start": 0.5 + offset, "end": 2 + offset, "text": "Here."},
        {"start": offset, "end": 30 + offset, "summary": "Rain."},
    )
    write(f"{name}/audio_segments.json", {"speech": [speech], "ambient": [ambient]})


def test_the_authors_layout():
    write_authors_folder("in/abcdefghijk")
    write_authors_folder("in/sports/BV17x411w7KC-part02", offset=1800)
    prepared = [{"start_time": a, "end_time": b} for a, b in ((0, 2.36), (2.4, 2.56), (2.6, 4.96))]
    write("in/abcdefghijk/prep_cache.json", {"duration": 5, "shots": prepared})
    import_corpus("kairos", "in")
    whole, part = open_corpus().video("abcdefghijk"), open_corpus().video("BV17x411w7KC")
    assert [(s.shot_id, s.start, s.end) for s in whole.shots] == [(0, 0, 2.4), (1, 2.4, 2.6), (2, 2.6, 5)]
    assert (whole.shots[2].technique, whole.shots[2].first_frame, whole.entities[0].type) == ("fade", 65, "animal")
    assert (part.info.platform, part.info.part, part.info.source_start, part.duration) == ("bilibili", 2, 1800, 4.96)
    for video in (whole, part):
        seconds = video.between()
        assert [row["reference"] for row in seconds] == ["A red room."] * 3 + ["A blue room."] * 2
        assert (seconds[1]["speech"], seconds[2]["entities"], seconds[4]["ambient"]) == (["Here."], ["cat"], ["Rain."])
        assert seconds[3]["transition"] == "technique: Fade; purpose: time passes"
    assert not import_corpus("kairos", "in").changed


def test_unknown_keys_are_listed_and_can_be_mapped():
    write_authors_folder("a/abcdefghijk")
    write_authors_folder("b/abcdefghijk", rename={"timestamp": "when", "description": "what"})
    with pytest.raises(
        InvalidInput, match=r"for: timestamp, description. Found: .*'when', 'shot_id', 'is_reference', 'what'"
    ):
        import_corpus("kairos", "b")
    import_corpus("kairos", "b", keys={"timestamp": "when", "description": "what"})
    import_corpus("kairos", "a/abcdefghijk", corpus="expected")
    assert content() == content("expected")


def test_a_bad_reference_takes_its_deltas_with_it():
    write_authors_folder("abcdefghijk")
    path = Path("abcdefghijk/descriptions.jsonl")
    path.write_text(path.read_text().replace('"A blue room."', "oops"))
    with pytest.raises(InvalidInput, match=r"descriptions\.jsonl, line 4: the line is not valid JSON"):
        import_corpus("kairos", "abcdefghijk")
    assert import_corpus("kairos", "abcdefghijk", skip_invalid=True).skipped == 2
    assert column("frames", "second") == [0, 1, 2]


@pytest.mark.parametrize("entity", ['{"label": "dog \\ud83d"}', '{"label": "dog", "visual_details": {"a": "\\ud83d"}}'])
def test_half_an_emoji_is_a_fault_of_its_row(entity):
    write("in/v/descriptions.jsonl", [{"timestamp": 0, "shot_id": 0, "is_reference": True, "description": "A dog."}])
    write("in/v/entities_final.json", f"[{entity}]")
    with pytest.raises(InvalidInput, match=r"entities_final.json, row 1: .* half a character"):
        import_corpus("kairos", "in")
