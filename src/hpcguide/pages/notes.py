"""Read what watch.sh notes while a page runs, and decide whether a statement or a job failed."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hpcguide.pages.tested import Use, fingerprint

WATCHER = Path(__file__).with_name("watch.sh")
_BY_SIGNAL, _SIGPIPE = 128, 141
_VARIABLES = r"(?:\w+=\S* )*"
# With status 1, these answer "no". That is no failure where the script goes on with the answer.
_QUESTION = re.compile(
    rf"{_VARIABLES}(\[\[?|test|z?[ef]?grep|cmp|command -v|type|which|hash|pgrep|pkill|expr|read) "
)
# These give status 1 along with a result: the number 0, or the lines that differ.
_RESULT = re.compile(rf"\(\(|{_VARIABLES}(let|diff|z?[ef]?grep( -\S+)* (-\w*c\w*|--count)) ")


class Note(NamedTuple):
    """`job` is 0 outside a job. The kinds, with their text:

    failed       a command failed, and nothing tested it: the command
    ended        a pipeline or command ended badly, tested or not: its commands, the last first
    ended-again  the same statuses as before, which are old unless a pipeline has just ended
    exited       a script ended with a status other than 0: its name
    script       bash ran a file: its cksum and path
    python       a command began that names a .py file: the command
    judged       sbatch --test-only was called, in a live run
    gpu          nvidia-smi was called, in a rehearsal
    """

    job: int
    shell: str
    kind: str
    statuses: tuple[int, ...]
    text: str

    @property
    def commands(self) -> list[str]:
        return self.text.split("\t") if self.kind.startswith("ended") else [self.text]

    @property
    def is_a_signals_doing(self) -> bool:
        """`wait` gives -1 if the signal reached bash just as it collected that command."""
        return any(status >= _BY_SIGNAL or status == -1 for status in self.statuses)


class NoteReader:
    """`read` returns the whole file."""

    def __init__(self, read: Callable[[], str]) -> None:
        self._read, self._taken = read, 0

    def take(self) -> list[Note]:
        """The notes since the last call."""
        *lines, _unfinished = self._read().split("\n")
        rows, self._taken = [line.split(" ", 4) for line in lines[self._taken :]], len(lines)
        return [
            Note(int(job), shell, kind, tuple(map(int, statuses.split(","))), text)
            for job, shell, kind, statuses, text in rows
        ]


def hidden_failure(notes: Sequence[Note], uses: Mapping[str, Use]) -> str | None:
    """The first failure that nothing tested. If a script fails, its caller is judged."""
    handed_on = {note.shell for note in notes if note.kind == "exited"}
    answered: set[str] = set()
    for note in (note for note in notes if note.shell not in handed_on):
        if note.kind not in ("failed", "ended", "ended-again"):
            continue
        command, status = note.commands[0], note.statuses[-1]
        use = _use_of(note, uses)
        if use != "tested" and (use or note.kind == "ended") and (early := _early_failure(note)):
            return f"failed with status {early}, before `| {command}`"
        # The status of x=$(grep -c ...) is that of the command inside.
        if _is_an_answer(note, uses) or (status == 1 and _holds_one_of(command, answered)):
            answered.add(fingerprint(command))
        elif status not in (0, _SIGPIPE) and (
            note.kind == "failed" or (note.kind == "ended" and use in ("before &&", "untested"))
        ):
            return f"failed with status {status}, in `{command}`"
    return None


def fault_of(
    status: int,
    notes: Sequence[Note],
    uses: Mapping[str, Use],
    *,
    must_fail: bool,
) -> str | None:
    """What is wrong with how a statement ended, as words that follow "It"."""
    failure = hidden_failure(notes, uses)
    is_an_answer = status == 1 and any(_is_an_answer(note, uses) for note in notes)
    if status not in (0, _SIGPIPE) and (failure or must_fail or not is_an_answer):
        failure = f"failed with status {status}"
    if must_fail:
        return None if failure else "succeeded, though the page says that it fails"
    return failure


def _use_of(note: Note, uses: Mapping[str, Use]) -> Use | None:
    name = fingerprint(note.commands[0])
    if note.kind == "failed":  # The ERR trap does not say whether it was a pipeline.
        return uses.get(name) or uses.get(f"|{name}")
    return uses.get(f"|{name}" if len(note.statuses) > 1 else name)


def _is_an_answer(note: Note, uses: Mapping[str, Use]) -> bool:
    """Whether its last command ended with a status of 1 that means "no", and not "failed"."""
    command = note.commands[0]
    is_asked = _use_of(note, uses) in ("before &&", "tested")
    answers = _RESULT.match(command) or (is_asked and _QUESTION.match(command))
    return note.statuses[-1] == 1 and bool(answers)


def _holds_one_of(command: str, fingerprints: set[str]) -> bool:
    return any(f"({each}" in fingerprint(command) for each in fingerprints)


def _early_failure(note: Note) -> int | None:
    """The status of a failed part of a pipeline, before its last.

    Bash names no part that is a loop or a group, so statuses and commands are only counted.
    """
    failed = [status for status in note.statuses[:-1] if status not in (0, _SIGPIPE)]
    last_said_no = note.statuses[-1] == 1
    for command in note.commands[1:] if last_said_no else note.commands:
        if 1 in failed and (_QUESTION.match(command) or _RESULT.match(command)):
            failed.remove(1)
    return failed[0] if failed else None
