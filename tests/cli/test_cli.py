import subprocess
import sys

import typer

from helpers import write
from kairos_datasets.cli import app
from kairos_datasets.importers.importing import FORMATS


def test_import_show_and_validate(kairos):
    hostile = "[bold]x[/nope] :smile: \x1b[2J"
    write("all.json", {"-bcdefghijK": ["A field.", hostile]})
    assert "1 added" in kairos("import", "frame-captions", "all.json", "--domain", "a", "--platform", "youtube")
    assert kairos("import", "frame-captions", "all.json", "--json")["changed"] is False
    shown = kairos("show", "-bcdefghijK")
    assert "[bold]x[/nope] :smile: \\x1b[2J" in shown
    assert "https://www.youtube.com/watch?v=-bcdefghijK" in shown
    assert [row["description"] for row in kairos("show", "-bcdefghijK", "--start", "0:01", "--json")["seconds"]] == [
        hostile
    ]
    assert "is valid" in kairos("validate")


def test_selection_options(sample, kairos):
    def count(*options):
        return kairos("stats", "--corpus", sample, "--json", *options)["videos"]

    assert count("--domain", "a,B", "--domain", "Arts & Crafts", "--split", "test") == 3
    assert count("--video-id", f"@{write('ids.txt', 'synthetic-formal-1')}", "--video-id", "synthetic-arts-2") == 3
    text = kairos("stats", "--corpus", sample, "--full")
    assert all(word in text for word in ("SYNTHETIC", "Shot length", "ref_ocr", "#####"))
    assert "How many shots" in kairos("show", "synthetic-arts-1", "--corpus", sample)


def test_commas_separate_ids_unless_the_whole_text_is_one(kairos):
    write("all.json", {name: ["A field."] for name in ("a", "my clip", "hello, world")})
    kairos("import", "frame-captions", "all.json")
    assert kairos("stats", "--json", "--video-id", "a,my clip")["videos"] == 2
    assert kairos("stats", "--json", "--video-id", "hello, world")["videos"] == 1
    assert "no video 'b'" in kairos("stats", "--video-id", "a, b", code=1)
    assert len(kairos("takedown", "a,my clip", "hello, world", "--json")["takedowns"]) == 3


def test_every_option_and_argument_has_help():
    def without_help(command, name):
        for parameter in command.params:
            if not parameter.help:
                yield f"{name} {parameter.name}"
        for child_name, child in getattr(command, "commands", {}).items():
            yield from without_help(child, f"{name} {child_name}")

    assert list(without_help(typer.main.get_command(app), "kairos")) == []


def test_errors_have_no_traceback_and_reach_json_readers(kairos):
    result = subprocess.run([sys.executable, "-m", "kairos_datasets", "stats"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("Error: There is no corpus at")
    assert kairos("import", "mcq", "gone.csv", "--json", code=1) == {
        "error": "gone.csv does not exist.",
        "type": "InvalidInput",
    }


def test_help_names_every_format_and_loads_nothing_heavy(kairos):
    assert all(name in kairos("import", "--help") for name in FORMATS)
    script = "import sys, kairos_datasets.cli; print(*{'pyarrow', 'numpy', 'datasets'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split() == []
