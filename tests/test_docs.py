import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import kairos_datasets
from kairos_datasets.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_python_examples_run(page, sample):
    shutil.copytree(sample, "kairos")
    names = {}
    for example in examples(page):
        exec(example, names)
    assert len(names) > 1


def test_links_lead_to_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_reference_lists_every_public_name():
    text = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("api.md", "loading.md"))
    names = [*kairos_datasets.__all__, *dir(kairos_datasets.Corpus), *dir(kairos_datasets.Video)]
    assert [name for name in names if not name.startswith("_") and not re.search(rf"`{name}\b", text)] == []


def test_every_command_line_in_the_docs_has_real_options():
    text = "\n".join(page.read_text("utf-8").replace("\\\n", "") for page in PAGES)
    lines = re.findall(r"(?m)(?:^|`|&& )kairos ([a-z][^`#\n]*)", text)
    assert len(lines) > 60
    for words in map(shlex.split, lines):
        command = typer.main.get_command(app)
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if word.startswith("-")} <= known | {"--help"}, words
