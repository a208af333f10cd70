"""The command that writes a block's file. The page shows it, Copy gives it, the runner types it."""

import itertools
import posixpath
import shlex
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The browser runs this module too, and has no Markdown parser.
    from hpcguide.pages.blocks import Block


def around_file(block: "Block") -> tuple[str, str]:
    assert block.path
    return around_text(block.path, block.text, append=bool(block.append), keep=block.keep)


def around_text(
    path: str, text: str, *, append: bool = False, keep: bool = False
) -> tuple[str, str]:
    """The lines before and after a file's text, for bash and zsh alike."""
    # Quoted, the end mark keeps the shell from expanding anything in the text.
    marks = itertools.chain(["EOF"], (f"EOF{number}" for number in itertools.count(2)))
    end = next(mark for mark in marks if mark not in text.split("\n"))
    folder = posixpath.dirname(path)
    make = f"mkdir -p {shell_path(folder)} && " if folder not in ("", "~") else ""
    make += f"[ -e {shell_path(path)} ] || " if keep else ""
    return f"{make}cat {'>>' if append else '>'} {shell_path(path)} <<'{end}'\n", end


def pasted(block: "Block") -> str:
    before, after = around_file(block) if block.path else ("", "")
    return f"{before}{block.text}{after}".removesuffix("\n") + "\n"


def shell_path(path: str) -> str:
    if path.startswith("~/"):
        return f"~/{shlex.quote(path[2:])}"
    return shlex.quote(f"./{path}" if path.startswith("-") else path)
