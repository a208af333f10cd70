"""Which of a page's commands have their exit status tested, as by `if` or `||`.

Bash turns its ERR trap off for those, but also before `&&`, in the early parts of a pipeline, and
in all that a tested function calls. Only the page's text tells these cases apart.
"""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Literal, get_args

from hpcguide.jobs.check.shell import DEFERRED, skim

# A status is "handed on" where it becomes that of a function or a group, which may be tested.
Use = Literal["read from $?", "tested", "handed on", "before &&", "untested"]
_KEYWORDS = {"if", "elif", "while", "until", "then", "else", "do", "{", "!", "time"}
_CONDITIONS = {"if", "elif", "while", "until"}
_SEPARATORS = {"\n", ";", "&", "&&", "||", "|", "|&", "(", ")"}
_PIPES = ("|", "|&")
_READS_STATUS = re.compile(r"(\[\[?|test|case|\(\(.*|(local )?\w+=)[^;]*\$\?")
_SUBSTITUTION = re.compile(r"(?:[$<]\((?!\()|`)(.*)[)`]", re.DOTALL)


def fingerprint(command: str) -> str:
    """What is the same in a command's source and in bash's own spelling of it."""
    return re.sub(r"""[\s'"\\$\0]|[\d&]?[<>].*""", "", command)


def uses_in(scripts: Iterable[str]) -> dict[str, Use]:
    """Each pipeline's use, by the fingerprint of its last command, with the | before it.

    It is also listed by its last two, of which the first is `done` for a loop.
    Of two that look alike, the more lenient counts.
    """
    found = (pair for script in scripts for pair in _uses(script))
    return dict(sorted(found, key=lambda pair: -get_args(Use).index(pair[1])))


@functools.cache
def _uses(script: str) -> list[tuple[str, Use]]:
    commands = list(_commands(script))
    found: list[tuple[str, Use]] = []
    lines = script.split("\n")
    document = "\n".join(lines[n - 1] for n in sorted(skim(script).data_lines) if n <= len(lines))
    # A here-document may be a script.
    found += _uses(document) if 0 < len(document) < len(script) else []
    in_condition = is_negated = False
    for index, (keywords, words, after) in enumerate(commands):
        for keyword in keywords:
            if keyword in _CONDITIONS or keyword in ("then", "do"):
                in_condition = keyword in _CONDITIONS
            is_negated |= keyword == "!"
        for word in words:  # Any text may be code for `bash -c`. If not, it never runs.
            inner = match[1] if (match := _SUBSTITUTION.search(word)) else word
            if " " in inner and len(inner) < len(script):
                found += _uses(inner.replace(DEFERRED, "$"))
        if after in _PIPES:
            continue
        later = commands[index:]
        joins = list(itertools.takewhile(("&&", "||", *_PIPES).__contains__, (c[2] for c in later)))
        name = "|" * (commands[index - 1][2] in _PIPES) + fingerprint(" ".join(words))
        if name.startswith("|"):
            found.append((fingerprint(" ".join(commands[index - 1][1])) + name, "handed on"))
        following = next((each for each in later[1:] if each[1]), ([], [""], ""))[1]
        ends_a_loop = after == "&&" and following[0] in ("break", "continue")
        if in_condition or is_negated or ends_a_loop or "||" in joins:
            found.append((name, "tested"))
        elif after in ";\n" and _READS_STATUS.match(" ".join(following)):
            found.append((name, "read from $?"))
        elif after == "&&":
            found.append((name, "before &&"))
        else:
            found.append((name, "untested" if _keeps_its_status(later) else "handed on"))
        is_negated = False
    return found


def _keeps_its_status(later: list[tuple[list[str], list[str], str]]) -> bool:
    """False for the last command of a function, group or branch, whose status its caller gets.

    Also false before a subshell or a compound command, which the traps take for part of it.
    """
    if later[0][2] in ("&", "(", ")") or later[0][1][:1] in (["return"], ["exit"]):
        return False
    following = next((each for each in later[1:] if each[1] or each[2] != "\n"), None)
    if not following:
        return False
    keywords, words, _ = following
    ends = {"}", "fi", "done", "esac", "return", "exit"}
    return bool(words) and words[0] not in ends and not {"{", "else", "elif"} & set(keywords)


def _commands(script: str) -> Iterator[tuple[list[str], list[str], str]]:
    """Each simple command's leading keywords, its words, and the separator after it."""
    keywords: list[str] = []
    words: list[str] = []
    after = "\n"
    for token, _ in skim(script + "\n").tokens:
        if token not in _SEPARATORS or words.count("[[") > words.count("]]"):
            (keywords if not words and token in _KEYWORDS else words).append(token)
        elif words or token != "\n" or after not in ("&&", "||", *_PIPES):
            yield keywords, words, (after := token)
            keywords, words = [], []
