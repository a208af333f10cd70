"""qsub's options, from its command line and from a script's directives."""

import getopt
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .base import Refusal, complaint, not_implemented

_LETTERS = "a:A:c:C:e:fhIj:J:k:l:m:M:N:o:p:q:r:R:S:u:v:VW:XzP:"
_NOT_IMPLEMENTED = "acCpRuX"
_NAME = r"(?:(?![#@,])[!-~])+"
_ADDRESS = f" *{_NAME}(@{_NAME})? *"
_FORMS = {
    "e": r"[ -~]+",
    "j": r"oe|eo|n",
    "J": r"(\d{1,18})-(\d{1,18})(:0*[1-9]\d{0,17})?(%\d+)?",
    "k": r"d*[oe][oed]*|d*n[nd]*",
    "m": r" *(n|[abej]+)",
    "M": f"{_ADDRESS}(,{_ADDRESS})*",
    "o": r"[ -~]+",
    "S": r"/.*",
}
_LONGEST_NAME = 230
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\\.?|[^\s"'\\])+|["']""", re.ASCII)
_QUOTING = re.compile(r""""([^"]*)"|'([^']*)'|\\(.?)""")
_RESOURCE = re.compile(r"""([^=,\s]+)[^=,]*(?:=\s*((?:"[^"]*"|'[^']*'|[^,\s])*))?""")


class _Misuse(Refusal):
    """A fault that qsub finds while it parses. In a script, it also names the directive."""

    def __init__(self, message: str) -> None:
        super().__init__(message, 2)


@dataclass
class GivenOptions:
    """`values` are by letter, `resources` are those of -l, and `attributes` those of -W."""

    values: dict[str, str] = field(default_factory=dict)
    resources: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    # The letters and attributes on the command line, which no directive changes.
    _fixed: set[str] = field(default_factory=set)

    def read(self, words: list[str], *, directive: bool = False) -> list[str]:
        """Take in the options, and return the operands."""
        pairs, operands = getopt.getopt(words, _LETTERS)
        for option, value in pairs:
            letter = option[1]
            if letter in _NOT_IMPLEMENTED:
                raise not_implemented(option)
            if letter == "l":
                for name, amount in _resources(value):
                    # Among directives, the first request for a resource stands.
                    if not (directive and name in self.resources):
                        self.resources[name] = amount
            elif letter == "W":
                self.attributes |= {k: v for k, v in _attributes(value) if k not in self._fixed}
            elif letter not in self._fixed:
                # A stray word in a directive is reported before any value is judged.
                if not (directive and operands):
                    _check_value(letter, value)
                self.values[letter] = value
        self._check_together()
        return operands

    def read_directives(self, script: str) -> None:
        if "\r\n" in script:
            raise Refusal("script contains cr, lf")
        self._fixed = {*self.values, *self.attributes}
        for text in _directives(script):
            words = _WORD.findall(text)
            if quote := next((word for word in words if word in "\"'"), None):
                raise Refusal(f"unmatched {quote}")
            words = list(map(_unquoted, words))
            error = f"directive error: {' '.join(words)} "
            try:
                if self.read(words, directive=True) or "--" in words:
                    raise Refusal(error)
            except getopt.GetoptError as fault:
                raise Refusal(f"{complaint(fault)}\nqsub: {error}") from None
            except _Misuse as fault:
                raise Refusal(f"{fault}\nqsub: {error}") from None

    def validate(self) -> None:
        """Of the name and the queue, qsub judges only the value that counts."""
        if not re.fullmatch(r"[^@#\s]{0,15}(@[^@#\s]+)?", self.values.get("q", "")):
            raise Refusal(f"illegally formed destination: {self.values['q']}", 2)
        if len(self.values["N"]) > _LONGEST_NAME:
            raise Refusal("Job name is too long ", 2)
        if not re.fullmatch(r"[\w+.-]+", self.values["N"], re.ASCII):
            raise Refusal("illegal -N value", 2)

    def _check_together(self) -> None:
        if "J" not in self.values:
            if "j" in self.values.get("m", ""):
                raise Refusal("mail option 'j' can not be used without array job")
        elif self.values.get("m") == "j":
            raise Refusal("illegal -m value", 2)
        elif "I" in self.values:
            raise _Misuse("interactive and array job submission cannot be used together")
        elif self.values.get("r") == "n":
            raise _Misuse(" cannot submit non-rerunable Array Job")


def _check_value(letter: str, value: str) -> None:
    if letter == "r" and value not in ("y", "n"):
        raise _Misuse("illegal -r value")
    if letter == "P" and re.search(r'[/\[\]";:|<>+,?*]', value):
        raise Refusal("Illegal attribute or resource value project", 166)
    match = re.fullmatch(_FORMS.get(letter, "(?s).*"), value, re.ASCII)
    if not match or (letter == "J" and int(match[1]) >= int(match[2])):
        raise Refusal(f"illegal -{letter} value", 2)


def _directives(script: str) -> Iterator[str]:
    lines = iter(script.split("\n"))
    for line in lines:
        text = line.strip(" \t\v\f\r")
        if text.startswith("#PBS"):
            while text.endswith("\\"):
                text = text[:-1] + next(lines, "").rstrip()
            yield text.removeprefix("#PBS")
        elif text and not text.startswith("#") and not line.startswith(":"):
            return


def _unquoted(text: str) -> str:
    return _QUOTING.sub(r"\1\2\3", text)


def split_list(text: str) -> list[str]:
    """The items between commas, less the quotes that may protect one. The last may end in one."""
    items = re.findall(r"""(?=.)((?:"[^"]*"|'[^']*'|\\.|[^,])*),?""", text, re.DOTALL)
    return list(map(_unquoted, items))


def _resources(text: str) -> Iterator[tuple[str, str]]:
    if re.search(r"(^|,)\s*[,=]|,\s*$", text):
        raise _Misuse("illegal -l value")
    for name, value in _RESOURCE.findall(text):
        yield name, _unquoted(value)


def _attributes(text: str) -> Iterator[tuple[str, str]]:
    for item in re.split(r",(?= *\w+=)", text):
        name, equals, value = (part.strip() for part in item.partition("="))
        if not equals or (name == "block" and value.lower() not in ("true", "false")):
            raise _Misuse("illegal -W value")
        if name == "depend":
            if not re.fullmatch(r"((after|before)(ok|notok|any)?|on|runone):[0-9][^$]*", value):
                raise Refusal("illegal -W value", 2)
            if not value.startswith("after") or "," in value:
                raise not_implemented(f"-W {item}")
        elif name != "block":
            raise not_implemented(f"-W {name}")
        yield name, value
