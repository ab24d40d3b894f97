"""Write docs/api.md and docs/commands-reference.md from the source. With a folder as its argument, it writes there."""

import importlib
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import griffe
import typer

from kairos_datasets.cli import app

ROOT = Path(__file__).parents[1]
PUBLIC_MODULES = [f"kairos_datasets{name}" for name in ("", ".models", ".schema", ".bench", ".types")]
NOTICE = "`tools/write_reference.py` writes this page from the source."
LONGEST_SIGNATURE = 110
# Options under these headings of `--help` are the same in every command that has them.
SHARED_PANELS = ("Selection", "Videos")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
    if not lines:
        return ""
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


def page(blocks: Iterable[str]) -> str:
    text = "\n\n".join(block for block in blocks if block)
    return re.sub(r"(?<!`)``(?!`)", "`", text) + "\n"


def python_reference() -> Iterator[str]:
    package = griffe.load("kairos_datasets", search_paths=[ROOT], docstring_parser="google")
    yield "# Python reference"
    yield f"These are the public names; whatever is not listed here may change. {NOTICE}"
    for module_name in PUBLIC_MODULES:
        module = package.modules_collection[module_name]
        yield f"## `{module_name}`"
        yield module.docstring.value
        for name in importlib.import_module(module_name).__all__:
            member = module[name]
            yield from describe(name, member.final_target if member.is_alias else member, "###")


def describe(name: str, member: griffe.Object, level: str) -> Iterator[str]:
    yield f"{level} `{name}`"
    if isinstance(member, griffe.Function):
        yield signature(name, member)
    elif not member.is_class and not name.isupper():
        yield f"`{member.value}`"
    yield from prose(member)
    if isinstance(member, griffe.Class):
        yield from describe_class(name, member)


def describe_class(name: str, cls: griffe.Class) -> Iterator[str]:
    members = {key: member for key, member in cls.all_members.items() if not key.startswith("_")}
    fields = [member for member in members.values() if member.is_attribute and member.docstring]
    constructor = cls.members.get("__init__")
    if constructor and constructor.docstring:
        yield signature(name, constructor)
        yield from prose(constructor)
    rows = [
        (f"`{field.name}`", f"`{field.annotation}`" if field.annotation else "", field.docstring.value)
        for field in fields
    ]
    yield table(["Field", "Type", "Meaning"], rows)
    for key, member in members.items():
        if member.is_function and member.docstring:
            yield from describe(f"{name}.{key}", member.final_target if member.is_alias else member, "####")


def signature(name: str, function: griffe.Function) -> str:
    parts = []
    for parameter in function.parameters:
        if parameter.name in ("self", "cls"):
            continue
        if parameter.kind is griffe.ParameterKind.var_positional:
            parts.append(f"*{parameter.name}: {parameter.annotation}")
            continue
        is_first_keyword = not any(part.startswith("*") for part in parts)
        if parameter.kind is griffe.ParameterKind.keyword_only and is_first_keyword:
            parts.append("*")
        default = "" if parameter.default is None else f" = {default_text(function, parameter)}"
        parts.append(f"{parameter.name}: {parameter.annotation}{default}")
    returns = "" if function.name == "__init__" else f" -> {function.returns}"
    text = f"{name}({', '.join(parts)}){returns}"
    if len(text) > LONGEST_SIGNATURE:
        text = f"{name}(\n" + "".join(f"    {part},\n" for part in parts) + f"){returns}"
    return f"```text\n{text}\n```"


def default_text(function: griffe.Function, parameter: griffe.Parameter) -> str:
    """A default that the source gives as a constant is shown by its value."""
    text = str(parameter.default)
    return repr(getattr(importlib.import_module(function.module.path), text)) if text.isupper() else text


def prose(member: griffe.Object) -> Iterator[str]:
    if member.docstring is None:
        return
    for section in member.docstring.parse(
        "google", warnings=False, returns_multiple_items=False, returns_named_value=False
    ):
        match section.kind.value:
            case "text":
                yield section.value
            case "parameters" | "attributes":
                yield table(["Name", "Meaning"], [(f"`{entry.name}`", entry.description) for entry in section.value])
            case "returns" | "yields":
                yield f"**{section.kind.value.title()}:** {section.value[0].description}"
            case "raises":
                yield table(
                    ["Raises", "When"], [(f"`{entry.annotation}`", entry.description) for entry in section.value]
                )
            case other:
                raise ValueError(f"The docstring of {member.path} has a section of a kind that is not shown: {other}")


def command_reference() -> Iterator[str]:
    root = typer.main.get_command(app)
    context = typer.Context(root)
    commands = dict(leaf_commands("kairos", root))
    yield "# Command reference"
    yield f"[The command line](commands.md) says what all commands have in common. {NOTICE}"
    for panel in SHARED_PANELS:
        shared = {
            each.name: each for command in commands.values() for each in command.params if panel_of(each) == panel
        }
        yield f"## {panel} options"
        yield table(["Option", "Default", "Meaning"], [option_row(context, each) for each in shared.values()])
    for name, command in commands.items():
        yield f"## `{name}`"
        yield command.help
        own = [each for each in command.params if panel_of(each) not in SHARED_PANELS and not each.hidden]
        yield table(["Option", "Default", "Meaning"], [option_row(context, each) for each in own])
        for panel in SHARED_PANELS:
            flags = [f"`{each.opts[0]}`" for each in command.params if panel_of(each) == panel]
            yield f"[{panel} options](#{panel.lower()}-options): {', '.join(flags)}." if flags else ""


def leaf_commands(name, command):
    if not hasattr(command, "commands"):
        yield name, command
        return
    for word, subcommand in command.commands.items():
        yield from leaf_commands(f"{name} {word}", subcommand)


def panel_of(parameter) -> str | None:
    return getattr(parameter, "rich_help_panel", None)


def option_row(context, parameter) -> list[str]:
    # A help record is the usage, such as `--seed <int>`, and then the help text.
    usage, _ = parameter.get_help_record(context)
    default = parameter.default
    if parameter.required:
        shown = "required"
    elif isinstance(default, bool):
        shown = f"`{(parameter.opts if default else parameter.secondary_opts)[0]}`" if parameter.secondary_opts else ""
    else:
        shown = f"`{default}`" if isinstance(default, str | int | float) and parameter.show_default else ""
    return [f"`{usage}`", shown, parameter.help or ""]


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "docs"
    (folder / "api.md").write_text(page(python_reference()), "utf-8", newline="\n")
    (folder / "commands-reference.md").write_text(page(command_reference()), "utf-8", newline="\n")
