"""Views of a whole profile: its graded facts, and the values that evidence depends on."""

import dataclasses
import functools
from collections.abc import Hashable, Iterator
from typing import Any, cast, get_args

from hpcguide.clusters.forms import PROSE, Fact
from hpcguide.clusters.structure import Key


def graded_facts(value: Any, key: Key = ()) -> Iterator[tuple[Key, Fact]]:
    """Every group of facts in a profile, with its key."""
    if isinstance(value, Fact):
        yield key, value
    if dataclasses.is_dataclass(value):
        yield from graded_facts(vars(value), key)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from graded_facts(item, (*key, name))


def enforced_values(value: Any) -> Any:
    """A profile as plain data, less its prose, sources and dates.

    Values at their default are left out too, so that a key added in a later release
    leaves stored evidence valid.
    """
    if isinstance(value, dict):
        return {name: enforced_values(item) for name, item in value.items()}
    if not dataclasses.is_dataclass(value):
        return value
    values = {
        field.name: enforced_values(item)
        for field in dataclasses.fields(value)
        if not _is_prose(cast("Hashable", field.type))
        and (item := getattr(value, field.name)) not in (field.default, {})
    }
    if isinstance(value, Fact):
        values["grade"] = value.enforced
    return values


@functools.cache
def _is_prose(kind: Any) -> bool:
    return PROSE in get_args(kind) or any(PROSE in get_args(member) for member in get_args(kind))
