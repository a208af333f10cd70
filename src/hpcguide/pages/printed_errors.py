"""Find errors in what a block or a job printed, since many leave no trace in an exit status."""

import re
from collections.abc import Iterator, Sequence

from hpcguide.pages.matching import shows_line

_TRACEBACK = "Traceback (most recent call last):"
# The C library's words for an errno, which nearly every program passes on.
_SYSTEM_ERRORS = (
    "No such file or directory|Permission denied|Not a directory|Is a directory|File exists"
    "|Directory not empty|Read-only file system|No space left on device|Disk quota exceeded"
    "|Operation not permitted|Operation not supported|Invalid argument|Input/output error"
    "|Too many open files|Too many levels of symbolic links|Cannot allocate memory"
    "|Exec format error|Argument list too long|Address already in use|Connection refused"
    "|Connection timed out|Network is unreachable|No route to host|Name or service not known"
    "|Temporary failure in name resolution|No such process"
)
# These print their own name only to complain, but for the notices below.
_TOOLS = (
    "awk|bzip2|cat|chgrp|chmod|chown|cp|curl|cut|date|df|diff|du|env|find|git|grep|gunzip|gzip|head"
    "|jq|ln|ls|make|mkdir|mv|rm|rmdir|rsync|scp|sed|seq|sort|ssh|stat|tail|tar|tee|touch|tr|unzip"
    "|wc|xargs|xz|zip|(ba|da|z)?sh"
)
_NOTICES = "Removing leading|created directory|removing directory|Nothing to be|Entering|Leaving"
_NOTICES += r"|.* is up to date|(/|[\d.]+$)\S*$"
_ERROR = re.compile(
    "|".join(
        (
            rf"(^|[:\]] |\()({_SYSTEM_ERRORS})",
            r"\b[A-Z]\w*(Error|Exception)(: (?!\d+\.\d)|$)",
            "No module named",
            # The level of a message, in the ways that programs and logging libraries write it.
            r"(^|: |\] ?)(?i:error|fatal|critical|panic)( \w+)?(:|!| -) ?(?![\d\s]|nan)",
            r"(?<![\w.=])(ERROR|FATAL|CRITICAL)(:|\]| +[-|\[]| +\S*[a-z])",
            r"(^|[\[ ])[EF]\d{4} \d\d:|\[E \d|Lmod has detected the following error",
            r"\b(?i:fatal \w+|syntax|parse|runtime|internal|zip) error\b.*[:(]",
            # Shells, and the programs that they call.
            rf"^-?({_TOOLS})(\[\d+\])?: (?!{_NOTICES})|^\S+: line \d+: |: (command )?not found$",
            r"^([\w./+-]+: )?(?i:cannot|can't|could not|couldn't|failed to|unable to|invalid"
            r"|unrecognized|unknown|illegal) |^[\w./+-]+: (missing|failed)\b|^Try '.* --help'",
            r": \*\*\* .* Stop\.$| at \S+ line \d+\.$|signature not found",
            r"Segmentation fault|\(core dumped\)|^Killed$|^pbsdsh: task \S+ exit status [1-9]",
        )
    )
)
# A program that calls its own message a warning goes on as it should, whatever words it quotes.
_WARNING = re.compile(r"\b(INFO|DEBUG|WARN(ING)?)\b|(?i:warning): |^\[?[IW]\d{3,4} ")
# If the first node's torchrun ends a moment before the others, they log a harmless error from this
# file. Its real errors give torchrun a status.
_EXIT_BARRIER = "torch/distributed/elastic/agent/server/api.py:"
# The schedulers' own lines in a log.
_REQUEUED = re.compile(r".* CANCELLED AT \S+ DUE TO JOB REQUEUE \*\*\*")
_STOPPED = re.compile(r".* CANCELLED AT |=>> PBS: job killed")


def unshown_error(printed: str, shown: Sequence[str] = ()) -> str | None:
    """The first error that is in none of the `shown` texts, as words that follow "It"."""
    for error in errors_in(printed):
        if not any(shows_line(text, error) for text in shown):
            return f"printed an error that the page does not show: `{error}`"
    return None


def unshown_error_of_job(log: str, state: str, shown: Sequence[str]) -> str | None:
    """A job that is stopped, or that fails as the page shows, prints more errors as it goes."""
    log = _REQUEUED.sub("", log)
    if state in ("CANCELLED", "TIMEOUT"):
        log = _STOPPED.split(log)[0]
    if state == "FAILED" and any(shows_line(t, e) for e in errors_in(log) for t in shown):
        return None
    return unshown_error(log, shown)


def errors_in(printed: str) -> Iterator[str]:
    """A traceback counts as its last line, which names the exception."""
    prefix: str | None = None  # Of an open traceback's lines, such as a rank's number.
    for line in (line for line in printed.splitlines() if _EXIT_BARRIER not in line):
        if line.rstrip().endswith(_TRACEBACK) and not _WARNING.search(line):
            prefix = line.partition(_TRACEBACK)[0]
        elif prefix is not None and line.startswith(prefix):
            if line.removeprefix(prefix)[:1].strip():
                prefix = None
                yield line.strip()
        elif _is_error(line.strip()):
            yield line.strip()
    if prefix is not None:
        yield _TRACEBACK


def _is_error(line: str) -> bool:
    error = _ERROR.search(line)
    return error is not None and not _WARNING.search(line[: error.end()])
