"""Which saved files are programs, and whether a command runs one."""

import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath
from typing import Literal

from hpcguide.pages.blocks import Block

# The first .py file after a launcher. With -m, Python runs that module and not the file.
_PYTHON_RUN = re.compile(
    r"(?:\b(?:python[\d.]*(?! -m (?!torch\.distributed|pytest))|torchrun|accelerate launch"
    r"|deepspeed|pytest|uv run)\s.*?|(?:^|\s)\./)([\w.-]+\.py)\b"
)
_MODULE_RUN = re.compile(r"\bpython[\d.]* -m (?:\w+\.)*(\w+)")


def program_kind(block: Block) -> Literal["job script", "script", "Python file"] | None:
    """None for a file that is only read, such as data or settings."""
    if re.search(r"^#(SBATCH|PBS)\b", block.source, re.MULTILINE):
        return "job script"
    if block.language == "python" or name_of(block).endswith(".py"):
        return "Python file"
    return "script" if block.language in ("bash", "sh") or name_of(block).endswith(".sh") else None


def name_of(block: Block) -> str:
    return PurePosixPath(block.path or "").name


def is_submitted(block: Block, commands: Iterable[str]) -> bool:
    submission = rf"\b(sbatch|qsub)\s(.*[\s/])?{re.escape(name_of(block))}(?![\w.-])"
    return any(re.search(submission, command) for command in commands)


def python_files_run(commands: Iterable[str], files: Collection[Block]) -> set[str]:
    """The names of the files that these commands run, and of the `files` that those import."""
    names: set[str] = set()
    for command in commands:
        names.update(_PYTHON_RUN.findall(command))
        names.update(f"{module}.py" for module in _MODULE_RUN.findall(command))
    for _ in files:
        for source in [file.source for file in files if name_of(file) in names]:
            imports = re.findall(r"^\s*(?:from|import) (.*)", source, re.MULTILINE)
            names |= {f"{word}.py" for word in re.findall(r"\w+", " ".join(imports))}
    return names
