import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import typer

import kairos_datasets
from kairos_datasets.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)


def examples(page):
    return EXAMPLE.findall(page.read_text("utf-8"))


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


@pytest.mark.parametrize("commit", ["366214f"])
def test_the_examples_of_each_release_still_run(commit, sample):
    def git(*arguments):
        return subprocess.run(["git", "-C", ROOT, *arguments], capture_output=True, encoding="utf-8", check=False)

    if not shutil.which("git") or git("cat-file", "-e", commit).returncode:
        pytest.skip("This copy has no history")
    shutil.copytree(sample, "kairos")
    count = 0
    for name in git("ls-tree", "-r", "--name-only", commit, "README.md", "docs").stdout.split():
        names = {}
        for example in EXAMPLE.findall(git("show", f"{commit}:{name}").stdout if name.endswith(".md") else ""):
            exec(example, names)
            count += 1
    assert count >= 9
