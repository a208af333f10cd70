"""Find the catalogue's failures in a log's lines, the likeliest cause first.

docs/assets/matching.js does the same in the browser, with what `Matcher.as_data` gives it.
tests/log_cases.py holds the two to the same answers.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from hpcguide.failures.catalogue import RANKS, Failure, plain_text

# The entry for an exception that has no entry of its own.
_EXCEPTION = "python-exception"
_PATTERNS = {
    # Colours, control characters, and what was no UTF-8.
    "invisible": r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff\ufffd]",
    # What follows these on a line is a warning, a command that `set -x` shows, or source code.
    "harmless": r"Warning\b|\bWARNING\b|\bwarning:|\bINFO\b|\[[WI][ 0-9]|\b[WI][0-9]{4} "
    r"|: [WI] |^\++ |  (raise|except) ",
    "retried": r"\b[Rr]etrying\b|\bwill retry\b|\b[Ss]kipping\b",
    # Python reports the next exception, and goes on.
    "ignored": r"Exception ignored|--- Logging error ---|multiprocessing/util\.py.*_run_finalizers",
    # The exception above was caught, and another took its place.
    "chained": r"During handling of the above exception|The above exception was the direct cause"
    r"|Original Traceback",
}
_LIMITS = {
    # An exception's text may run on to a line that the catalogue knows.
    "messageLines": 3,
    # A job that printed this many ordinary lines after an error had survived it.
    "quietLines": 200,
    "shownCharacters": 300,
}
_INVISIBLE, _HARMLESS, _RETRIED, _IGNORED, _CHAINED = map(re.compile, _PATTERNS.values())


# Beside the catalogue's messages, a line that matters holds one of these.
CLUES = ("Error", "Exception", "exception", "Logging error", "Traceback", "_run_finalizers")


class Sighting(NamedTuple):
    """`burst` counts the quiet stretches of the log above it."""

    failure: Failure
    line: str
    number: int
    burst: int = 0


class Matcher:
    def __init__(self, failures: Sequence[Failure]) -> None:
        self.failures = failures
        self._each = [
            (re.compile(text, re.ASCII), failure)
            for failure in failures
            for text in failure.expressions
        ]

    def causes(self, lines: Iterable[tuple[int, str]]) -> list[Sighting]:
        """`lines` are numbered, and may leave out those that can match nothing."""
        first: dict[str, Sighting] = {}
        burst = last = 0
        for seen in self._sightings(lines):
            burst += seen.number - last > _LIMITS["quietLines"]
            last = seen.number
            if seen.failure.id not in first or first[seen.failure.id].burst < burst:
                first[seen.failure.id] = seen._replace(burst=burst)
        return sorted(first.values(), key=lambda seen: (rank_of(seen), -seen.burst, seen.number))

    def _sightings(self, lines: Iterable[tuple[int, str]]) -> Iterator[Sighting]:
        unsure: Sighting | None = None  # An exception that the next lines may yet explain.
        ignoring_until = 0
        for number, raw in lines:
            line = _INVISIBLE.sub("", raw).rstrip()
            if unsure and number - unsure.number > _LIMITS["messageLines"]:
                yield unsure
                unsure = None
            if _CHAINED.search(line):
                unsure = None
            if _IGNORED.search(line):
                ignoring_until = number + _LIMITS["quietLines"]
            elif (seen := self._best_on(line, number)) is None:
                continue
            elif number <= ignoring_until and self._is_exception(line):
                ignoring_until = 0
            elif seen.failure.id == _EXCEPTION:
                unsure = unsure or seen
            else:
                if unsure and not _may_explain_exception(seen.failure):
                    yield unsure
                unsure = None
                yield seen
        if unsure:
            yield unsure

    def _is_exception(self, line: str) -> bool:
        return any(each.search(line) for each, failure in self._each if failure.id == _EXCEPTION)

    def _best_on(self, line: str, number: int) -> Sighting | None:
        found = [
            (match, failure)
            for expression, failure in self._each
            if (match := expression.search(line)) and not _is_harmless(match, failure)
        ]
        if not found:
            return None
        match, failure = min(found, key=lambda one: (_breadth(one[1]), one[0].start()))
        width = _LIMITS["shownCharacters"]
        start = max(0, match.start() - width // 3) if match.end() > width else 0
        return Sighting(failure, line[start : start + width].strip(), number)

    def as_data(self) -> dict[str, Any]:
        entries = [
            {
                "id": failure.id,
                "title": failure.title,
                "heading": failure.messages[0],
                "fix": plain_text(failure.fix),
                "url": failure.url,
                "rank": RANKS.index(failure.rank),
                "breadth": _breadth(failure),
                "mayExplainException": _may_explain_exception(failure),
                "expressions": failure.expressions,
                "printedAsWarning": failure.printed_as_warning,
            }
            for failure in self.failures
        ]
        names = {"exception": _EXCEPTION, "causeRank": RANKS.index("cause")}
        return {"failures": entries, "patterns": _PATTERNS, **_LIMITS, **names}


def rank_of(seen: Sighting) -> int:
    return RANKS.index(seen.failure.rank)


def _breadth(failure: Failure) -> int:
    """Of the entries that match one line, the narrowest counts."""
    return 2 if failure.id == _EXCEPTION else int(failure.broad)


def _may_explain_exception(failure: Failure) -> bool:
    """What the scheduler or the shell prints after an exception is no part of its text."""
    return failure.rank == "cause" and not (failure.scheduler or failure.broad)


def _is_harmless(match: re.Match[str], failure: Failure) -> bool:
    before, after = match.string[: match.start()], match.string[match.end() :]
    warned = _HARMLESS.search(before) or _RETRIED.search(after)
    return bool(warned) and not failure.printed_as_warning
