"""Read the form of the job-scripts page, whose fields are named as `hpcguide new`'s options."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from hpcguide.clusters import Profile
from hpcguide.errors import InputError
from hpcguide.pages.handover import Handover
from hpcguide.pages.requests import job

USUAL_TEMPLATE = "gpu"
_COUNTS = ("nodes", "gpus", "cpus", "warn-seconds")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\$`])*\"""")
_FOR_BASH = re.compile(r"[;&|<>$`*]|(?<![^\s=])[~#]")


def handover_for(profile: Profile, fields: Mapping[str, str]) -> Handover:
    """An empty field is an option that is left out. Raises HpcguideError, as `new` would."""
    given = {name: text.strip() for name, text in fields.items() if text.strip()}
    template = given.pop("template", USUAL_TEMPLATE)
    options = {name.replace("-", "_"): _value(name, text) for name, text in given.items()}
    line = options.get("shell") or shlex.join(options.get("command", ()))
    return Handover(profile, template, job(profile, template, **options), line)


def meant_for_bash(command: str) -> str | None:
    """A character that the reader's own shell would have read, had they typed this into one."""
    found = _FOR_BASH.search(_QUOTED.sub("_", _one_line(command)))
    return found[0] if found else None


def _value(name: str, text: str) -> Any:
    if name in _COUNTS:
        if not re.fullmatch(r"-?[0-9]{1,9}", text):
            raise InputError(f"{text[:50]!r} is no count. Give a whole number, as 2.", option=name)
        return int(text)
    if name == "command":
        return _words(_one_line(text))
    return {"resumes-itself": True, "shell": _one_line(text)}.get(name, text)


def _words(line: str) -> list[str]:
    if "\n" in _QUOTED.sub("_", line):
        raise InputError(
            "These are several commands. Join them with &&, and let bash read the line.",
            option="command",
        )
    try:
        return shlex.split(line)
    except ValueError:
        raise InputError(
            "A quote is never closed, or a \\ ends the command. Finish it.", option="command"
        ) from None


def _one_line(command: str) -> str:
    """A long command is often pasted with a backslash at the end of each line."""
    return re.sub(r"\\[ \t]*\n", "", command)
