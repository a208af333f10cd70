"""The command that writes a block's file. The page shows it, Copy gives it, the runner types it."""

import itertools
import posixpath
import shlex

from hpcguide.pages.blocks import Block


def around_file(block: Block) -> tuple[str, str]:
    """The lines before and after the file's text, for bash and zsh alike."""
    assert block.path
    # Quoted, the end mark keeps the shell from expanding anything in the text.
    marks = itertools.chain(["EOF"], (f"EOF{number}" for number in itertools.count(2)))
    end = next(mark for mark in marks if mark not in block.text.split("\n"))
    folder = posixpath.dirname(block.path)
    make = f"mkdir -p {shell_path(folder)} && " if folder not in ("", "~") else ""
    make += f"[ -e {shell_path(block.path)} ] || " if block.keep else ""
    return f"{make}cat {'>>' if block.append else '>'} {shell_path(block.path)} <<'{end}'\n", end


def pasted(block: Block) -> str:
    before, after = around_file(block) if block.path else ("", "")
    return f"{before}{block.text}{after}".removesuffix("\n") + "\n"


def shell_path(path: str) -> str:
    if path.startswith("~/"):
        return f"~/{shlex.quote(path[2:])}"
    return shlex.quote(f"./{path}" if path.startswith("-") else path)
