"""The code blocks of an expanded page, and what each declares in its opening fence."""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sybil import Document, Region
from sybil.parsers.markdown.lexers import RawFencedCodeBlockLexer

from hpcguide.errors import choices_hint
from hpcguide.pages.expand import Line, PageError
from hpcguide.pages.matching import MARK, is_all_wildcards, shown

# Where a block is typed, and what the page calls that.
PLACES = {
    "laptop": "Your laptop",
    "login": "Login node",
    "compute": "Compute node",
    "container": "In the container",
    "checkout": "In the site's folder",
    "anywhere": "Anywhere with hpcguide installed",
}
LOCAL_PLACES = ("checkout", "anywhere")
# All that the runner may do off the page, and how the page tells the reader of it.
STEPS = {
    "key-upload": "Once the site has your public key",
    "storage-request": "Once the site has made your folder",
    "job-start": "Once the job has started",
    "job-end": "Once the job has ended",
    "detach": "Once you have pressed Ctrl-b, then d",
    "download": "Once you have downloaded the archive",
}
ANSWERS = {
    "host-key": "your trust in a new host",
    "passphrase": "your key's passphrase",
    "password": "your password",
    "api-key": "your API key",
    "code": "your second factor",
    "y": "a yes",
    "n": "a no",
}
JOB_ENDS = ("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT")

_CHOICES: dict[str, Collection[str]] = {"on": PLACES, "after": STEPS, "ends": JOB_ENDS}
_CHOICES["live"] = ("yes", "prepare", "image")
_FLAGS = ("fails", "running", "repeat", "keep")
_OPTIONS = (
    *_CHOICES,
    *_FLAGS,
    "file",
    "append",
    "answers",
    "terminal",
    "timeout",
    "parsed",
    "title",
)
# These leave a run in the lab as it is, so they stay out of a block's hash.
_UNHASHED = ("title", "live")
# All that a live run can honour. It has one shell, and nobody at the keyboard.
_LIVE_OPTIONS = ("on", "file", "append", "after", "timeout", "fails", "keep")
_SUBMISSION = re.compile(
    r"(job=\$\()?(sbatch( --parsable)?|qsub) +(?P<script>\w[\w./+-]*)(\)\necho .*)?\s*"
)
_NEVER_LIVE = re.compile(
    r"^\s*(?:\w+=\$\()?"
    r"(salloc|sbatch(?! --test-only)|qsub|scancel|qdel|ssh|exit|srun .*--pty)(?=\s)",
    re.MULTILINE,
)
_LEXER = RawFencedCodeBlockLexer(re.compile(r"(?P<info>[^\n]*)\n"))
_INFO = re.compile(r"\s*(?P<language>[\w+-]*)\s*(?:\{(?P<braced>.*)\}|(?P<bare>.*?))\s*")


@dataclass(frozen=True, eq=False)
class Block:
    language: str
    source: str
    origin: str
    line_origins: tuple[str, ...]
    span: tuple[int, int]
    on: str | None = None
    file: str | None = None
    append: str | None = None
    parsed: str | None = None
    title: str | None = None
    after: str | None = None
    answers: tuple[str, ...] = ()
    ends: str = "COMPLETED"
    terminal: int = 1
    timeout: int = 180
    fails: bool = False
    running: bool = False
    repeat: bool = False
    keep: bool = False
    live: str | None = None

    @property
    def kind(self) -> Literal["output", "parsed", "file", "python", "command"]:
        if self.language == "output":
            return "output"
        if self.parsed:
            return "parsed"
        if self.path:
            return "file"
        return "python" if self.language == "python" else "command"

    @property
    def path(self) -> str | None:
        return self.file or self.append

    @property
    def text(self) -> str:
        """The command, the file or the output, as the page shows it."""
        return shown(self.source) if self.kind == "output" else self.source

    @property
    def submits(self) -> str | None:
        """The job script's name, if the block only submits one, and may keep its id in $job."""
        submission = self.kind == "command" and _SUBMISSION.fullmatch(self.source)
        return submission["script"] if submission else None

    @property
    def declared(self) -> dict[str, Any]:
        """The options that bear on how the block runs, where they differ from their defaults."""
        options = {name: getattr(self, name) for name in _OPTIONS if name not in _UNHASHED}
        return {name: value for name, value in options.items() if value != getattr(Block, name)}


def find_blocks(lines: Sequence[Line], path: str) -> list[Block]:
    """Every fenced block. Sybil's stock parser would pass over those with options."""
    document = Document("\n".join(line.text for line in lines), path)
    end = 0
    for region in sorted(_LEXER(document), key=lambda region: region.start):
        if region.start >= end:  # A fence inside a longer one is only text.
            document.add(region)
            end = region.end
    return [_block(example.region, lines, example.line - 1) for example in document.examples()]


def _block(region: Region, lines: Sequence[Line], index: int) -> Block:
    opening, source = lines[index], str(region.lexemes["source"])
    length = source.count("\n")
    info = _INFO.fullmatch(region.lexemes["info"])
    assert info
    try:
        block = Block(
            language=info["language"],
            source=source,
            origin=opening.origin,
            line_origins=tuple(line.origin for line in lines[index + 1 : index + 1 + length]),
            span=(region.start, region.end),
            **dict(_options(info["braced"] or info["bare"] or "")),
        )
        closing = lines[index + 1 + length].text if index + 1 + length < len(lines) else ""
        if "```" not in closing and "~~~" not in closing:
            raise ValueError("this block is never closed. End it with a fence, equally indented.")
        _check(block)
    except ValueError as error:
        raise PageError(f"{opening.origin}: {error}") from None
    return block


def _options(text: str) -> Iterator[tuple[str, Any]]:
    for word in shlex.split(text):
        name, _, value = ("live=yes" if word == "live" else word).partition("=")
        if name not in _OPTIONS:
            raise ValueError(f"unknown block option {name!r}. {choices_hint(name, _OPTIONS)}")
        if (name in _FLAGS) == bool(value):
            raise ValueError(f"{name} takes {'no' if value else 'a'} value.")
        if name in _FLAGS:
            yield name, True
        elif name == "answers":
            yield name, tuple(_choice(name, answer, ANSWERS) for answer in value.split(","))
        elif name in ("terminal", "timeout"):
            if not value.isdecimal() or not int(value):
                raise ValueError(f"{name}={value} is not valid. Give a whole number above zero.")
            yield name, int(value)
        else:
            yield name, _choice(name, value, _CHOICES[name]) if name in _CHOICES else value


def _choice(name: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise ValueError(f"{name}={value} is not valid. {choices_hint(value, choices)}")
    return value


def _check(block: Block) -> None:
    if not block.source.strip():
        raise ValueError("this block is empty.")
    if block.kind == "output":
        if block.declared or block.live:
            raise ValueError("an output block takes no options. Put them on its command.")
        if is_all_wildcards(block.source):
            raise ValueError("this output is all wildcards, so it proves nothing. Show some text.")
    elif not block.on:
        raise ValueError(
            "this block does not say where it is typed. Add { on=PLACE } to its fence, or make "
            f"its language `output`. Places: {', '.join(PLACES)}."
        )
    elif block.kind == "command" and block.language != "bash":
        raise ValueError(
            f'only bash is typed. Give this {block.language} block a file=PATH, or parsed="WHY".'
        )
    elif block.kind == "python" and block.on not in LOCAL_PLACES:
        raise ValueError(
            'Python runs on a cluster from a file. Give this block a file=PATH, or parsed="WHY".'
        )
    elif block.language != "markdown" and (mark := MARK.search(block.source)):
        raise ValueError(
            f"a reader would have to edit {mark[0]}. Keep the value in a variable, or look it up."
        )
    if block.keep and not block.file:
        raise ValueError("keep is for a block with file=PATH.")
    if block.live and (obstacle := _live_obstacle(block)):
        raise ValueError(f"this block cannot run live, since {obstacle}. Remove `live`.")


def _live_obstacle(block: Block) -> str | None:
    if block.on not in ("login", "compute"):
        return "it is typed neither on a login node nor on a compute node"
    if others := [name for name in block.declared if name not in _LIVE_OPTIONS]:
        return f"it has the option {others[0]}"
    if block.live == "prepare" and block.on != "login":
        return "--prepare runs on a login node"
    if block.after not in (None, "storage-request", "job-start", "job-end"):
        return f"it comes after={block.after}"
    if block.path and (block.path.startswith("/") or ".." in block.path.split("/")):
        return f"{block.path} may be outside the run's own folder"
    if block.kind == "command" and not block.submits and (call := _NEVER_LIVE.search(block.source)):
        return f"it calls {call[1].split()[0]}"
    return None
