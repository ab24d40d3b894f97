"""The reports, in Chromium."""

from pathlib import Path
from xml.etree import ElementTree

from helpers import write
from kairos_datasets import import_corpus, open_corpus
from pages import HOSTILE, expect


def test_the_report_stands_alone(page, sample, kairos):
    assert kairos("stats", "--corpus", sample, "--report", "r.html", "--charts", "charts", "--json")["videos"] == 25
    page.goto(Path("r.html").absolute().as_uri())
    expect(page.locator(".finding")).to_contain_text("25 videos")
    expect(page.locator("h2")).to_have_text(["Taxonomy", "Lengths", "Questions", "Leakage", "How this was made"])
    expect(page.locator(".warning")).to_contain_text("Synthetic")
    widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert all(widths)
    assert [len(list(Path("charts").glob(f"*.{suffix}"))) for suffix in ("svg", "pdf", "png")] == [len(widths)] * 3
    assert b"/Type3" not in Path("charts/platforms.pdf").read_bytes()
    assert "T2 up to 60 s" in Path("charts/question-tiers.svg").read_text()
    assert "A perception" in Path("charts/question-capabilities.svg").read_text()
    assert str(sample.parent) not in Path("r.html").read_text()
    page.set_viewport_size({"width": 390, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def import_questions(benchmark, options, answer):
    questions = [
        {"video_id": f"v{number}", "question": "Which?", "options": options, "answer": answer(number)}
        | {"question_id": f"q{number}", "capability": HOSTILE if number % 2 else "plain"}
        for number in range(40)
    ]
    import_corpus("mcq", write("q.jsonl", questions), benchmark=benchmark)


def test_the_largest_leak_comes_first_whichever_solver_finds_it(page, kairos):
    options = ["tiny", "a far longer option"]
    import_questions("fair", options, lambda number: "AB"[number % 2])
    import_questions(HOSTILE, options, lambda number: "B")
    kairos(
        "leakage", "--solver", "shortest", "--solver", "longest", "--options-only", "--quoted", "--split", "test",
        "--report", "r.html", "--charts", "charts",
    )  # fmt: skip
    page.goto(Path("r.html").absolute().as_uri())
    expect(page.locator(".finding")).to_contain_text(
        f"{HOSTILE} leaks most: without the video or the question, longest scores +50.0 points"
    )
    expect(page.locator("h2").first).to_have_text("Leakage")
    expect(page.locator("table").first.locator("td:first-child")).to_have_text([HOSTILE, "fair"])
    for stated in ("only the options", "split is test", "stage 'kept'"):
        expect(page.locator("#method")).to_contain_text(stated)
    assert "+50.0" in Path("charts/leakage.svg").read_text()
    assert page.locator("script, img:not([src^='data:'])").count() == 0
    nodes = [node for file in Path("charts").glob("*.svg") for node in ElementTree.parse(file).iter()]
    tags = {node.tag.rpartition("}")[2] for node in nodes}
    assert "path" in tags
    assert not tags & {"script", "img"}


def test_an_evaluation_says_what_it_counted_as_wrong(page, kairos):
    import_questions("toy", ["yes", "no"], lambda number: "A")
    predictions = [{"question_id": f"q{number}", "prediction": "AB"[number % 2]} for number in range(30)]
    kairos("eval", "--predictions", write("p.jsonl", predictions), "--by", "capability", "--report", "out/r.html")
    page.goto(Path("out/r.html").absolute().as_uri())
    expect(page.locator(".finding")).to_contain_text("Accuracy 37.50%")
    expect(page.locator("tr", has_text="plain")).to_contain_text("75.00%")
    expect(page.locator("#method")).to_contain_text("Counted as wrong: 10 that the file lacks")

    corpus = open_corpus()
    corpus.report("model.html", evaluation=corpus.evaluate(lambda prompt: "A", frames=0))
    page.goto(Path("model.html").absolute().as_uri())
    expect(page.locator("#method")).to_contain_text("The model saw no frames, without subtitles")


def test_a_wrong_name_is_refused_before_any_work(kairos):
    for command in ("leakage", "eval"):
        assert "must end in .html" in kairos(command, "--corpus", "missing", "--report", "r.pdf", code=1)


def test_the_leakage_report_says_what_became_of_failed_and_unread_replies(page, chat, kairos):
    questions = [
        {"video_id": f"w{n}", "question": f"Is it {n}?", "options": ["a", "b"], "answer": "A"} for n in range(12)
    ]
    import_corpus("mcq", write("more.jsonl", questions))
    chat.answer = lambda request: (400, {"error": {"message": "no"}}) if len(chat.log) <= 2 else "It is hard to say."
    kairos("leakage", "--solver", chat.spec, "--concurrency", 1, "--report", "r.html", code=1)
    page.goto(Path("r.html").absolute().as_uri())
    expect(page.locator("#method")).to_contain_text("2 questions whose call failed")
    expect(page.locator("#method")).to_contain_text("the 100.00% of replies that chose no option")
