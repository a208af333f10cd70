"""Find the catalogue's failures in a log's lines, the likeliest cause first."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hpcguide.clusters import Profile
from hpcguide.clusters.loader import built_in
from hpcguide.failures.catalogue import RANKS, Failure, failures

# The entry for an exception that has no entry of its own.
_EXCEPTION = "python-exception"
# What torchrun, srun --label, pdsh, mpirun and others put before each rank's lines.
_LABEL = r"^( +[0-9]+: )?(\[[^\]]{1,40}\](<\w+>)?:? ?|\([^)]{1,60}\) |[\w.-]{0,40}[0-9]: ){0,3}"
_PATTERNS = {
    # Colours, control characters, and what was no UTF-8.
    "invisible": r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff\ufffd]",
    # What follows these on a line is a warning, a command that `set -x` shows, or source code.
    "harmless": r"Warning\b|\bWARNING\b|\bwarning:|\bINFO\b|\[[WI][ 0-9]|\b[WI][0-9]{4} "
    r"|: [WI] |^\++ |  (raise|except) ",
    # And what comes before these was overcome.
    "retried": r" [Rr]etrying\b|will retry| [Ss]kipping\b|: ignored\.|thrown while requesting",
    "traceback": r"Traceback \(most recent call last\)",
    "frame": r'File "[^"]*", line [0-9]+|frame #[0-9]',
    # An exception by its name alone, unless it is a metric; and any name that ends a traceback.
    "exception": _LABEL + r"(\w+\.)*[A-Z]\w*(Error|Exception)(:(?! [0-9]+\.[0-9])|$)",
    "closing": _LABEL + r"(\w+\.)*[A-Z]\w+(:|$)",
    # Python reports the next exception, and goes on.
    "ignored": r"Exception ignored|--- Logging error ---|multiprocessing/util\.py.*_run_finalizers",
    # The exception above was caught, and another took its place.
    "chained": r"During handling of the above exception|The above exception was the direct cause"
    r"|Original Traceback",
}
# An exception follows its last frame within so many lines, and its text may run on as far.
NEAR_LINES = 4
# A job that printed this many ordinary lines after an error had survived it.
QUIET_LINES = 200
_SHOWN_CHARACTERS = 300
# Beside the catalogue's messages, a line that matters holds one of these, or follows a frame.
CLUES = ("Error", "Exception", "exception", "Logging error", "Traceback", "frame #")

_IS = {name: re.compile(pattern, re.ASCII) for name, pattern in _PATTERNS.items()}


class Sighting(NamedTuple):
    """`burst` counts the quiet stretches of the log above it."""

    failure: Failure
    line: str
    number: int
    burst: int
    is_exception: bool


class _Line(NamedTuple):
    text: str
    number: int
    ends_traceback: bool
    is_exception: bool


class Matcher:
    def __init__(self, failures: Sequence[Failure]) -> None:
        self.failures = failures
        self._other_exception = next(each for each in failures if each.id == _EXCEPTION)
        self._expressions = [
            (re.compile(text, re.ASCII), failure)
            for failure in failures
            if failure.id != _EXCEPTION
            for text in failure.expressions
        ]

    def causes(self, lines: Iterable[tuple[int, str]]) -> list[Sighting]:
        """`lines` are numbered, and may leave out those that can match nothing."""
        first: dict[str, Sighting] = {}
        for seen in self._sightings(lines):
            if seen.failure.id not in first or first[seen.failure.id].burst < seen.burst:
                first[seen.failure.id] = seen
        timed_out = any(seen.failure.is_time_limit for seen in first.values())

        def order(seen: Sighting) -> tuple[int, int, bool, int]:
            # One rank's exception can hang a job until its limit. Any other error it outlived.
            outlived = timed_out and not (seen.is_exception or seen.failure.is_time_limit)
            return rank_of(seen), -seen.burst, outlived, seen.number

        return sorted(first.values(), key=order)

    def _sightings(self, lines: Iterable[tuple[int, str]]) -> Iterator[Sighting]:
        unsure: Sighting | None = None  # An exception that the next lines may yet explain.
        burst = last = 0
        for line in _read(lines):
            if unsure and line.number - unsure.number > NEAR_LINES:
                yield unsure
                unsure = None
            if _IS["chained"].search(line.text):
                unsure = None
            failure, shown = self._best_on(line)
            if failure or _IS["frame"].search(line.text):
                burst += line.number - last > QUIET_LINES
                last = line.number
            if not failure:
                continue
            seen = Sighting(failure, shown, line.number, burst, line.is_exception)
            if failure is self._other_exception:
                unsure = unsure or seen
                continue
            if unsure and (line.is_exception or not _may_explain_exception(failure)):
                yield unsure
            elif unsure:
                seen = seen._replace(is_exception=True)
            unsure = None
            yield seen
        if unsure:
            yield unsure

    def _best_on(self, line: _Line) -> tuple[Failure | None, str]:
        found = [
            (match, failure)
            for expression, failure in self._expressions
            if (match := expression.search(line.text))
            and (line.ends_traceback or not _is_harmless(match, failure))
        ]
        if not found:
            stopped = line.ends_traceback or not _IS["retried"].search(line.text)
            other = self._other_exception if line.is_exception and stopped else None
            return other, line.text[:_SHOWN_CHARACTERS].strip()
        match, failure = min(found, key=lambda one: (one[1].broad, one[0].start()))
        lead = _SHOWN_CHARACTERS // 3
        start = max(0, match.start() - lead) if match.end() > _SHOWN_CHARACTERS else 0
        return failure, line.text[start : start + _SHOWN_CHARACTERS].strip()


def matcher_for(cluster: Profile | None) -> Matcher:
    """A log may be from another cluster than the one that is named, so it knows all of them."""
    profiles = {each.name: each for each in (*built_in(), *filter(None, [cluster]))}
    return Matcher(failures(list(profiles.values())))


def rank_of(seen: Sighting) -> int:
    return RANKS.index(seen.failure.rank)


def _read(lines: Iterable[tuple[int, str]]) -> Iterator[_Line]:
    """Follow Python's tracebacks, and leave out the exceptions that it says it ignored."""
    in_traceback, near_until, ignoring_until = False, -1, -1
    for number, raw in lines:
        text = _IS["invisible"].sub("", raw).rstrip()
        ends = in_traceback and number <= near_until and bool(_IS["closing"].search(text))
        is_exception = ends or bool(_IS["exception"].search(text))
        in_traceback = (in_traceback and not is_exception) or bool(_IS["traceback"].search(text))
        if _IS["frame"].search(text):
            near_until = number + NEAR_LINES
        if _IS["ignored"].search(text):
            ignoring_until = number + QUIET_LINES
        elif is_exception and number <= ignoring_until:
            ignoring_until = -1
        else:
            yield _Line(text, number, ends, is_exception)


def _may_explain_exception(failure: Failure) -> bool:
    """What the scheduler or the shell prints after an exception is no part of its text."""
    return failure.rank == "cause" and not (failure.scheduler or failure.broad)


def _is_harmless(match: re.Match[str], failure: Failure) -> bool:
    before, after = match.string[: match.start()], match.string[match.end() :]
    warned = _IS["harmless"].search(before) or _IS["retried"].search(after)
    return bool(warned) and not failure.printed_as_warning
