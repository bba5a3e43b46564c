"""Rewrite docs/cli.md from the commands' own help."""

from collections import Counter
from collections.abc import Iterator
from inspect import cleandoc
from pathlib import Path
from typing import Any

import typer

from ctxsim.cli.app import build

PAGE = Path(__file__).parent.parent / "docs" / "cli.md"

_OPENING = """\
# Command reference

Generated from `--help` by `make docs`. Flags that commands share are [listed once](#shared-flags).
One marked … can be repeated."""

Flag = tuple[str, str, str]
"""Its panel, spelling and help."""


def commands(group: Any = None, name: str = "ctxsim") -> Iterator[tuple[str, Any]]:
    """Subcommands too, each under the words that run it."""
    for word, command in (group or typer.main.get_command(build())).commands.items():
        yield f"{name} {word}", command
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} {word}")


def reference() -> str:
    flags = {name: list(map(_flag, command.params)) for name, command in commands()}
    uses = Counter(flag for own in flags.values() for flag in own)
    shared: dict[str, list[Flag]] = {}
    for flag, count in uses.items():
        if flag[0] and count > 1:
            shared.setdefault(flag[0], []).append(flag)
    parts = [_OPENING]
    for name, command in commands():
        parts += _section(name, cleandoc(command.help), flags[name], shared)
    parts.append("## Shared flags")
    for panel, members in shared.items():
        parts += [f"### {panel}", _table(members)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _section(name: str, text: str, flags: list[Flag], shared: dict[str, list[Flag]]) -> list[str]:
    about, _, example = text.partition("\n\nExample: ")
    taken = {panel: [f for f in members if f in flags] for panel, members in shared.items()}
    links = [_link(panel, some, shared[panel]) for panel, some in taken.items() if some]
    return [
        f"## {name}",
        about,
        f"```sh\n{example}\n```",
        _table([flag for flag in flags if flag not in shared.get(flag[0], ())]),
        f"Also: {', '.join(links)}." if links else "",
    ]


def _link(panel: str, taken: list[Flag], members: list[Flag]) -> str:
    names = ", ".join(f"`{spelling.split()[0]}`" for _, spelling, _ in taken)
    return f"[{panel}](#{panel.lower()})" + (f" ({names})" if taken != members else "")


def _flag(parameter: Any) -> Flag:
    if parameter.param_type_name == "argument":
        return "", parameter.metavar or parameter.name.upper(), parameter.help
    spelling = " / ".join([*parameter.opts, *parameter.secondary_opts])
    if not parameter.is_flag:
        spelling += f" {parameter.metavar or 'TEXT'}" + (" …" if parameter.multiple else "")
    return parameter.rich_help_panel or "", spelling, parameter.help


def _table(flags: list[Flag]) -> str:
    rows = [[f"`{spelling}`", text] for _, spelling, text in flags]
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in rows]
    return "\n".join(f"| {line} |" for line in ("Takes | Meaning", "--- | ---", *lines)) * bool(
        rows
    )


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
