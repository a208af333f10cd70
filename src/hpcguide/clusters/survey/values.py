"""Single values as Slurm prints them. Each parser raises ValueError with what it expected."""

import re
from collections import Counter

from hpcguide.clusters.hosts import expand
from hpcguide.clusters.units import Mebibytes, Minutes

# The type of a GPU that the site gave none.
UNTYPED = "untyped"
_NOTHING = {"", "(null)", "n/a", "none", "unlimited", "infinite"}
_TIME = re.compile(r"(?:([0-9]{1,4})-)?(?:([0-9]{1,2}):)?([0-5]?[0-9]):([0-5][0-9])")
_AMOUNT = re.compile(r"([0-9]{1,12}(?:\.[0-9]+)?)([KMGTP]?)")
_WORD = re.compile(r"[\w.+:/=@-]+", re.ASCII)


def word(text: str) -> str | None:
    """The text, unless it is one of Slurm's ways to say that there is none."""
    return None if text.lower() in _NOTHING else text


def words(text: str) -> tuple[str, ...]:
    return tuple(filter(None, (word(text) or "").split(",")))


def number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise ValueError("Expected a whole number.")
    return int(text)


def count(text: str) -> int:
    if not number(text):
        raise ValueError("Expected a number above zero.")
    return int(text)


def limit(text: str) -> int | None:
    return (number(text) or None) if word(text) else None


def minutes(text: str) -> Minutes | None:
    if not word(text):
        return None
    match = _TIME.fullmatch(text)
    if not match:
        raise ValueError("Expected a time, as 1-00:00:00.")
    days, hours, whole, seconds = (int(part or 0) for part in match.groups())
    total = (days * 24 + hours) * 60 + whole + bool(seconds)
    return Minutes(total) if total else None


def mebibytes(text: str) -> Mebibytes | None:
    return Mebibytes(amount) if (amount := limit(text)) else None


def host(text: str) -> str:
    if not text or set(text) & set(",[]"):
        raise ValueError("Expected one node's name, as `scontrol show nodes` prints it.")
    return text


def hosts(text: str) -> list[str]:
    return expand(text) if word(text) else []


def gpus(text: str) -> tuple[tuple[str, int], ...]:
    """Each GPU type's count in a list such as `gpu:a100:4(S:0,2),shard:a100:16,nvme:3600`."""
    counts: Counter[str] = Counter()
    for entry in words(re.sub(r"\([^()]*\)", "", text)):
        resource, *parts = (part for part in entry.split(":") if part != "no_consume")
        if resource == "gpu":
            amount = number(parts.pop()) if len(parts) > 1 or "".join(parts).isdigit() else 1
            counts[":".join(parts) or UNTYPED] += amount
    return tuple(sorted((+counts).items()))


def resources(text: str) -> dict[str, int]:
    """A list such as `cpu=8,gres/gpu=2,mem=187.50G`, with memory in MiB."""
    amounts = {}
    for entry in words(text):
        name, _, amount = entry.rpartition("=")
        match = _AMOUNT.fullmatch(amount)
        if not match or not _WORD.fullmatch(name):
            raise ValueError("Expected resources, as cpu=8,mem=48G.")
        unit = "M" if name == "mem" else ""
        steps = " KMGTP".index(match[2] or unit or " ") - " KMGTP".index(unit or " ")
        amounts[name] = int(float(match[1]) * 1024.0**steps)
    return amounts
