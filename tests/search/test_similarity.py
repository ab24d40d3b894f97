"""Choosing frames with an image-text model."""

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from footage import film
from helpers import write, write_videos
from kairos_datasets import InvalidInput, ModelError, VideoUnavailable, import_corpus, open_corpus, read_frames
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.schema import Span, VideoRecord
from kairos_datasets.search.encoder import ImageTextEncoder
from kairos_datasets.search.picking import pick_by_score
from searchable import ask, colour_encoder, film_colours
from writers import pictures_of, text_of


@pytest.fixture
def embedded(monkeypatch):
    """A grey video of 120 s with no annotations, red from 80 to 83 s and blue from 20 to 23 s.

    Gives the list of the pictures that the encoder is shown.
    """
    monkeypatch.setenv("KAIROS_VIDEOS", "mine")
    film_colours("mine/v.mp4", 120, red=80, blue=20)
    write_videos("kairos", [{"video": {"video_id": "v", "duration": 120}, "layers": []}])
    return colour_encoder(monkeypatch)


def search(question, k=1, **options):
    return open_corpus().video("v").search(question, k, method="similarity", **options)


def saved_embeddings():
    return list(Path(os.environ["KAIROS_HOME"]).rglob("embeddings-*"))


def test_a_second_question_embeds_no_frame(embedded):
    red = search("What is red?", 6)
    assert {80, 81, 82} < set(red.seconds)
    assert (len(red.scores), red.cost["frames_decoded"], red.cost["flops"], len(embedded)) == (120, 120, 1200, 120)
    blue = search("What is blue?")
    assert blue.seconds[0] in (20, 21, 22)
    assert (blue.cost["frames_decoded"], blue.cost["flops"], len(embedded)) == (0, 0, 120)
    assert search("What is red?", 6).scores == red.scores


def test_a_frame_tolerance_scores_keyframes(embedded):
    # Red starts with a keyframe, which is the nearest one to the 81 s that would be scored.
    assert search("What is red?", step=6, frame_tolerance=2).seconds == [80]
    assert search("What is red?", step=6).seconds == [81]


@pytest.mark.parametrize("removal", ["takedown", "clean"])
def test_embeddings_go_with_their_source(embedded, removal):
    search("red", step=10)
    assert len(saved_embeddings()) == 1
    if removal == "takedown":
        open_corpus().takedown("v")
    else:
        open_corpus().clean(caches=True)
    assert saved_embeddings() == []


def test_a_takedown_while_embedding_leaves_nothing(embedded, monkeypatch, wait_2_s):
    embed = ImageTextEncoder.embed_pictures

    def take_down_and_embed(encoder, pictures):
        open_corpus().takedown("v")
        wait_2_s()
        return embed(encoder, pictures)

    monkeypatch.setattr(ImageTextEncoder, "embed_pictures", take_down_and_embed)
    with pytest.raises(VideoUnavailable):
        search("red", step=10)
    assert (len(embedded), saved_embeddings()) == (12, [])


def test_embeddings_belong_to_the_file_and_the_weights(embedded):
    def frames_embedded(folder):
        return search("red", encoder=folder, step=30).cost["frames_decoded"]

    write("first/model.safetensors", "first")
    assert frames_embedded("first") == 4
    Path("first").rename("moved")
    assert frames_embedded("moved") == 0
    write("moved/model.safetensors", "tuned")
    assert frames_embedded("moved") == 4
    film_colours("mine/v.mp4", 120, red=44)
    assert search("red", encoder="moved", step=30).seconds == [45]


@pytest.mark.parametrize("kept_bytes", [0, 20, 140])
def test_damaged_embeddings_are_made_again(embedded, kept_bytes):
    scores = search("red", step=10).scores
    (path,) = saved_embeddings()
    path.write_bytes(path.read_bytes()[:kept_bytes])
    assert (search("red", step=10).scores, len(embedded)) == (scores, 24)


def test_a_longer_step_scores_fewer_frames_but_still_gives_k(embedded):
    sparse = search("red", step=3)
    assert (sparse.seconds, sparse.cost["frames_decoded"], len(sparse.scores)) == ([82], 40, 120)
    assert len(set(search("red", 8, step=60).seconds)) == 8
    with pytest.raises(InvalidInput, match="step must be a whole number"):
        search("red", step=0.5)


def test_a_clip_is_searched_in_its_own_time(embedded):
    with writing("clips") as writer:
        clip = VideoRecord(video_id="clip", source_id="v", is_clip=True, source_start=70, duration=20)
        writer.add(clip, {}, place="a test")
    search("red")
    assert open_corpus("clips").video("clip").search("red", 3, method="similarity").seconds == [10, 11, 12]


def test_the_commands_search_and_evaluate_by_similarity(embedded, kairos, chat):
    choices = {"options": ["a", "b"], "answer_index": 0}
    ask(
        "v",
        {"question": "What is red?", "evidence": [Span(start=80, end=83)], **choices},
        {"question": "What is blue?", "evidence": [Span(start=20, end=23)], **choices},
    )
    scores = kairos("search", "--method", "similarity", "-k", 1, "--json")
    assert (scores["evidence_hit_rate"], scores["cost"]["frames_decoded"]) == (1, 60)
    assert scores["search"]["encoder"] == "google/siglip2-base-patch16-224"

    chat.answer = lambda request: "A"
    kairos("eval", "--model", chat.spec, "--select", "similarity", "--frames", 3)
    (about_red,) = [entry["json"] for entry in chat.log if "What is red?" in text_of(entry["json"])]
    assert "at 80, 81, 82 s" in text_of(about_red)
    assert (len(pictures_of(about_red)), len(embedded)) == (3, 120)


@settings(max_examples=200)
@given(st.lists(st.sampled_from([0, 0.5, 1]) | st.floats(-1, 1, width=32), min_size=1, max_size=60), st.integers(1, 70))
def test_picks_are_distinct_and_hold_the_best_frame(scores, count):
    picks = pick_by_score(np.array(scores, float), count)
    assert picks == sorted(set(picks))
    assert len(picks) == min(count, len(scores))
    assert max(scores[pick] for pick in picks) == max(scores)


def test_picks_are_spread_by_score():
    scores = np.zeros(1000)
    scores[100:200] = 1
    scores[600:800] = 0.5
    # The weights are 100 and 25, since scores are cubed.
    picks = np.array(pick_by_score(scores, 11))
    assert np.histogram(picks, [0, 100, 200, 600, 800, 1000])[0].tolist() == [0, 9, 0, 2, 0]
    assert pick_by_score(np.zeros(100), 4) == [12, 37, 62, 87]


def test_the_real_encoder_finds_the_bicycle(real, downloaded):
    pictures = read_frames(real / "video" / "bikes.mp4", times=[0.5, 2.8, 8.6], size=(640, 360)).data
    film("mine/v.mp4", pictures[[0, 1, 0, 2]], 1)
    import_corpus("videos", "mine")
    encoder = downloaded("google/siglip2-base-patch16-224")
    bicycle = search("What colour is the BICYCLE?", encoder=encoder)
    assert bicycle.seconds == [3]
    assert 20e9 < bicycle.cost["flops"] / 4 < 50e9
    assert search("Where is the taxi sign?", encoder=encoder).seconds == [1]
    # The words past the model's 64 tokens count too.
    assert search("so " * 63 + "where is the taxi sign?", encoder=encoder).seconds == [1]
    with pytest.raises(ModelError, match="neither SigLIP nor CLIP"):
        search("?", encoder=downloaded("google/owlvit-base-patch32"))
