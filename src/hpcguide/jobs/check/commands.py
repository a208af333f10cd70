"""See through variables and wrappers to the programs that a script runs."""

import re
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from hpcguide.jobs.check.shell import DEFERRED, Command

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL | re.ASCII)
_REFERENCE = re.compile(r"\$(?:(\w+)|\{(\w+)\})", re.ASCII)
_LAST_REFERENCE = re.compile(r"\$(\w+)\Z", re.ASCII)
_NAME_CHARACTER = re.compile(r"\w", re.ASCII)
_DEFERRED_REFERENCE = re.compile(r"\0(?:(\w+)|\{(\w+)\})", re.ASCII)
_SHELL_WITH_C = re.compile(r"(?:^|[ /])(?:ba|z)?sh(?: -[-a-z]{1,12}| pipefail){0,4} -[a-z]{0,8}c ")
_ONE_PIECE = re.compile(r"""[^\s"'\\]+""")
_DECLARERS = {"export", "declare", "local", "readonly", "typeset"}
_PREFIXES = {"env", "eval", "exec", "nohup", "time", "command"}
# Bounds on substitution, so that a=$a$a cannot grow without end.
_LONGEST_VALUE = 2000
_BUDGET = 1024**2


class Assignment(NamedTuple):
    name: str
    value: str
    line: int
    # True if programs see the variable: it is exported, or set in front of a command.
    passed_on: bool
    certain: bool


class Call(NamedTuple):
    """A program's words, with known variables filled in and strings split at spaces."""

    words: list[str]
    command: Command
    # What `bash -c` is given, if that is among the words.
    script: str = ""

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]


class Program(NamedTuple):
    """All that a script sets and runs, in order."""

    assignments: list[Assignment]
    calls: list[Call]
    exported: set[str]


def follow(commands: Iterable[Command]) -> Program:
    program = Program([], [], set())
    variables = _Variables()
    for command in commands:
        words = command.words
        settings = [_ASSIGNMENT.match(word) if "=" in word else None for word in words]
        start = next(
            (i for i, word in enumerate(words) if not (settings[i] or word in _PREFIXES)),
            len(words),
        )
        declares = start < len(words) and words[start] in _DECLARERS
        for match in filter(None, settings if declares else settings[:start]):
            name, value = match[1], variables.expand(f"${match[1]}" * bool(match[2]) + match[3])
            program.assignments.append(
                Assignment(name, value, command.line, start < len(words), command.certain)
            )
            if declares or start == len(words):
                variables.set(name, value if command.certain else None)
        if declares:
            if words[start] == "export" or any(re.match("-[a-z]*x", word) for word in words):
                program.exported.update(word.partition("=")[0] for word in words[start + 1 :])
            continue
        expanded = list(map(variables.expand, words[start:]))
        script = ""
        if _SHELL_WITH_C.search(" ".join(expanded)):
            # The inner shell inherits what is exported, unless this command sets it again.
            own = set(re.findall(r"\b(\w+)(?:=| in )", " ".join(words + expanded), re.ASCII))
            expanded = [variables.inherit(word, program.exported, own) for word in expanded]
            script = _inner_script(expanded)
        if split := list(_split(expanded)):
            program.calls.append(Call(split, command, script))
    return program


def _inner_script(words: list[str]) -> str:
    """The argument of `bash -c`. It is empty if one string held both, and has lost its quotes."""
    shell = _SHELL_WITH_C.search(" ".join(words))
    start = 0
    for word in words:
        if shell and start == shell.end():
            return word
        start += len(word) + 1
    return ""


def _split(words: Iterable[str]) -> Iterator[str]:
    for word in words:
        if _ONE_PIECE.fullmatch(word):
            yield word
            continue
        # `$(hostname -i)` stays one word.
        for piece in re.findall(r"(?:[$\0]\([^()]*\)|\S)+", word, re.ASCII):
            if piece != "\\":
                yield piece.replace('"', "").replace("'", "")


class _Variables:
    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._budget = _BUDGET

    def set(self, name: str, value: str | None) -> None:
        if value and len(value) <= _LONGEST_VALUE:
            self._values[name] = value
        else:
            self._values.pop(name, None)

    def expand(self, word: str) -> str:
        return _REFERENCE.sub(self._value, word) if "$" in word else word

    def inherit(self, word: str, exported: Container[str], hidden: Container[str]) -> str:
        """Fill in what quoting leaves to an inner shell."""

        def value(reference: re.Match[str]) -> str:
            name = reference[1] or reference[2]
            return (
                self._value(reference) if name in exported and name not in hidden else reference[0]
            )

        return _DEFERRED_REFERENCE.sub(value, word) if DEFERRED in word else word

    def _value(self, reference: re.Match[str]) -> str:
        value = self._values.get(reference[1] or reference[2])
        if value is None or self._budget < 0:
            return reference[0]
        self._budget -= len(value)
        if _NAME_CHARACTER.match(reference.string, reference.end()):
            return _LAST_REFERENCE.sub(r"${\1}", value)  # Or its name would run on.
        return value
