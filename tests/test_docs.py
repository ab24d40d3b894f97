import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from kairos_datasets.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
UNCHECKED_LIBRARIES = ["datasets", "pyarrow", "torch", "transformers", "openai", "anthropic", "google", "ray", "trl"]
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


def test_links_lead_to_files_and_headings():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8"))]
    assert links
    assert [f"{page.name}: {link}" for page, link in links if not leads_somewhere(page, link)] == []


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not target.exists() or not anchor:
        return target.exists()
    headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
    return anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_references_are_those_that_the_source_gives():
    pytest.importorskip("griffe")
    subprocess.run([sys.executable, ROOT / "tools" / "write_reference.py", "."], check=True)
    for name in ("api.md", "commands-reference.md"):
        assert Path(name).read_text("utf-8") == (ROOT / "docs" / name).read_text("utf-8"), (
            "Run tools/write_reference.py"
        )


@pytest.mark.slow
def test_the_examples_pass_strict_mypy_which_catches_misspelt_names(monkeypatch):
    pytest.importorskip("mypy")
    for page in PAGES:
        if examples(page):
            Path(f"{page.stem.replace('-', '_')}_page.py").write_text("\n".join(examples(page)), "utf-8")
    Path("misspelt.py").write_text(
        "from kairos_datasets import load_dataset, open_corpus, open_corpse\n"
        "load_dataset('kairos', domains='sports')\n"
        "open_corpus().leakage(sead=1)\n"
        "open_corpus().stats()['huors']\n"
    )
    monkeypatch.setenv("MYPYPATH", str(ROOT))
    # As for an installed package, errors within it are not the user's. The heavy libraries only slow it down.
    Path("mypy.ini").write_text(
        "[mypy]\nstrict = true\nfollow_imports = silent\n"
        f"[mypy-{','.join(f'{name}.*' for name in UNCHECKED_LIBRARIES)}]\n"
        "follow_imports = skip\nignore_missing_imports = true\n"
    )
    printed = subprocess.run([sys.executable, "-m", "mypy", "."], capture_output=True, text=True, check=False).stdout
    errors = set(re.findall(r"(?m)^(\S+:\d+): error", printed))
    assert errors == {f"misspelt.py:{line}" for line in (1, 2, 3, 4)}, printed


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
