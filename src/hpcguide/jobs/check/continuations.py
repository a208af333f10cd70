"""A command over several lines that ends before its last one."""

import re
from collections.abc import Iterator
from itertools import pairwise

from hpcguide.jobs.check.report import Findings
from hpcguide.jobs.check.shell import SEPARATORS, Body
from hpcguide.jobs.check.spelling import quoted

_SPACE_AFTER = re.compile(r"(?<!\\)\\[ \t]+(#|$)")
_CONTINUED_DIRECTIVE = re.compile(r"#(SBATCH|PBS).*\\$")
_OPTION = re.compile(r"--?[A-Za-z][^)]*")


def check_continuations(text: str, body: Body, findings: Findings) -> None:
    lines = text.split("\n")
    reported = False
    for words, end in _lines_of_words(body):
        (first, start), (last, line) = words[0], words[-1]
        spaced = (
            any(word[:1] in (" ", "\t") for word, at in words if at == line) or last[-1:] == " "
        )
        if spaced and _SPACE_AFTER.search(lines[line - 1]):
            message = "a space follows the backslash, so the command ends on this line"
            fix = "Make the backslash the line's last character."
            findings.add("broken-continuation", line, message, fix)
            reported = True
        elif not _OPTION.fullmatch(first) or end in (")", "|"):  # Those end a pattern of `case`.
            reported = False
        # A directive that ends in a backslash has a rule of its own.
        elif not reported and not _CONTINUED_DIRECTIVE.match(lines[start - 2]):
            message = f"{quoted(first)} runs as a command, because the one above it has ended"
            fix = "End each line above with a backslash, with no comment or empty line between."
            findings.add("broken-continuation", start, message, fix)
            reported = True


def _lines_of_words(body: Body) -> Iterator[tuple[list[tuple[str, int]], str]]:
    """Each command's words with their lines, and what ends it. Arrays and tests are left out."""
    words: list[tuple[str, int]] = []
    in_array = in_test = False
    for (before, _), (token, line) in pairwise([("", 0), *body.tokens]):
        if token not in SEPARATORS:
            words.append((token, line))
            continue
        if words and not (in_array or in_test):
            yield words, token
        marks = [word for word, _ in words if word in ("[[", "]]")]
        in_test = marks[-1] == "[[" if marks else in_test
        words = []
        in_array = token != ")" and (in_array or (token == "(" and before.endswith("=")))
