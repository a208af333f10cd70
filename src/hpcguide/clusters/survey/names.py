"""Which of a scheduler's names a profile can hold. Theirs reach configuration files unquoted."""

from typing import Any

from hpcguide.clusters.forms import Hosts, Name
from hpcguide.clusters.structure import Problem, structure


def is_name(text: str) -> bool:
    return _fits(Name, text)


def is_host(text: str) -> bool:
    return _fits(Hosts, text) and not set(text) & set(",[]")


def _fits(kind: Any, text: str) -> bool:
    problems: list[Problem] = []
    structure(kind, text, (), problems)
    return not problems
