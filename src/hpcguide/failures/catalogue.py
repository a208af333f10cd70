"""The catalogue of failures, behind `hpcguide why` and the troubleshooting page."""

import dataclasses
import functools
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from hpcguide.clusters import Profile

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PAGE = "troubleshooting"
ANY_TEXT = "…"
# Most telling first. A verdict is the scheduler's, and explains the errors above it in the log too.
# A job may go on after an interruption, and a symptom mostly follows from something else.
Rank = Literal["verdict", "cause", "interruption", "symptom"]
RANKS: tuple[Rank, ...] = get_args(Rank)

_HERE = Path(__file__).parent
_SPECIAL = re.compile(r"[\\^$.*+?()[\]{}|/]")


@dataclass(frozen=True, kw_only=True)
class Failure:
    """One table of a file in entries/. docs/maintaining/add-a-failure.md explains each key."""

    id: str
    section: str
    messages: Sequence[str]
    cause: str
    fix: str
    rank: Rank = "cause"
    pattern: str | None = None
    broad: bool = False
    is_time_limit: bool = False
    printed_as_warning: bool = False
    scheduler: Literal["slurm", "pbs"] | None = None
    clusters: Sequence[str] = ()
    shown_on: str | None = None
    not_reproduced: str | None = None
    source: str | None = None

    @property
    def title(self) -> str:
        return self.cause.partition("\n")[0].removesuffix(".")

    @property
    def url(self) -> str:
        """From the site's root."""
        return f"{PAGE}/#{self.id}"

    @property
    def expressions(self) -> list[str]:
        if self.pattern:
            return [self.pattern]
        escaped = (_SPECIAL.sub(r"\\\g<0>", message) for message in self.messages)
        return [message.replace(ANY_TEXT, ".{0,300}?") for message in escaped]


@dataclass(frozen=True, kw_only=True)
class Wait:
    """A reason to wait that passes by itself. Those that never do are failures."""

    slurm: Sequence[str]
    pbs: Sequence[str] = ()
    means: str
    advice: str

    def covers(self, reason: str) -> bool:
        starts = (re.escape(each).replace(ANY_TEXT, ".*") for each in (*self.slurm, *self.pbs))
        return any(re.match(start, reason.replace("_", " ")) for start in starts)


def failures(clusters: Sequence[Profile]) -> list[Failure]:
    """All but those that need something which none of these clusters has."""
    return [
        failure
        for file in sorted((_HERE / "entries").glob("*.toml"))
        for name, table in _read(file).items()
        for failure in _for_clusters({"id": name, "section": file.stem, **table}, clusters)
    ]


def possible_on(clusters: Sequence[Profile]) -> list[Failure]:
    """Less those of a scheduler that none of these clusters has."""
    schedulers = {None, *(each.scheduler for each in clusters)}
    return [failure for failure in failures(clusters) if failure.scheduler in schedulers]


def waits() -> list[Wait]:
    return [Wait(**table) for table in _read(_HERE / "waits.toml")["wait"]]


def plain_text(markdown: str) -> str:
    """A cause or a fix for a terminal, where a link to another page is of no use."""
    return re.sub(r"\[([^\]]+)\]\([^)]+\)", r"\1", markdown).replace("\n", " ")


def _for_clusters(table: dict[str, Any], clusters: Sequence[Profile]) -> Iterator[Failure]:
    key = table.pop("where", None)
    failure = Failure(**{"messages": (), **table})
    if key is None:
        yield failure
        return
    values = {each.title: functools.reduce(getattr, key.split("."), each) for each in clusters}
    values = {title: value for title, value in values.items() if value}
    worded = (getattr(value, "message", None) for value in values.values())
    messages = list(dict.fromkeys([*failure.messages, *filter(None, worded)]))
    if values and messages:
        yield dataclasses.replace(failure, clusters=list(values), messages=messages)


@functools.cache
def _read(file: Path) -> dict[str, Any]:
    return tomllib.loads(file.read_text(encoding="utf-8"))
