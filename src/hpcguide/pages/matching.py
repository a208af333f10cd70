"""Wildcards in shown output.

`[[=0:07]]` shows as 0:07, and matches any word. With a name, as in `[[step=740]]`, it must be the
same word throughout that output. `...` matches any text or, alone on a line, any lines.
"""

import re

MARK = re.compile(r"\[\[(?P<name>[a-z_]*)=(?P<example>[^\n]*?)\]\](?!\])")
_PIECE = re.compile(rf"{MARK.pattern}|(?P<gap> ?\.\.\. ?)")


def shown(source: str) -> str:
    return MARK.sub(r"\g<example>", source)


def is_all_wildcards(source: str) -> bool:
    return not _PIECE.sub("", source).strip()


def match_output(expected: str, printed: str) -> dict[str, str] | None:
    """The named words, or None if `printed` differs. Spacing and blank lines do not count."""
    patterns = [None if line == "..." else _line_pattern(line) for line in _tidy(expected)]
    lines = _tidy(printed)
    # Each way that the patterns so far can match: the next line, and what was captured.
    reached: dict[int, dict[str, str]] = {0: {}}
    for pattern in patterns:
        if not reached:
            break
        if pattern is None:
            first = min(reached)
            reached = dict.fromkeys(range(first, len(lines) + 1), reached[first])
        else:
            reached = {
                at + 1: values | match.groupdict()
                for at, values in reached.items()
                if at < len(lines) and (match := pattern.fullmatch(lines[at]))
                if all(values.get(name, word) == word for name, word in match.groupdict().items())
            }
    return reached.get(len(lines))


def shows_line(expected: str, line: str) -> bool:
    """Whether a line of `expected` that has some text of its own matches this one."""
    tidy = " ".join(line.split())
    lines = (each for each in _tidy(expected) if _PIECE.sub("", each).strip())
    return any(_line_pattern(each).fullmatch(tidy) for each in lines)


def _tidy(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]


def _line_pattern(line: str) -> re.Pattern[str]:
    pattern, end, seen = "", 0, set()
    for piece in _PIECE.finditer(line):
        pattern += re.escape(line[end : piece.start()])
        end, name = piece.end(), piece["name"]
        if piece["gap"]:
            pattern += ".*"
        elif name in seen:
            pattern += f"(?P={name})"
        elif name:
            pattern += rf"(?P<{name}>\S+)"
            seen.add(name)
        else:
            pattern += r"\S+"
    return re.compile(pattern + re.escape(line[end:]))
