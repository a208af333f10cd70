"""Read what watch.sh notes while a page runs, and decide whether a statement or a job failed."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hpcguide.pages.tested import Use, fingerprint

WATCHER = Path(__file__).with_name("watch.sh")
_BY_SIGNAL, _SIGPIPE = 128, 141
# Before a command's name: variables, xargs, and its folder.
_NAME = r"(\w+=\S* )*(xargs( -\S+)* )?(/\S*/)?"
_GREP = "z?[ef]?grep"
# These answer "no" with their status. That is no failure where the script uses the answer.
_QUESTION = re.compile(
    rf"{_NAME}((\[\[?|test|{_GREP}|cmp|command -v|type|which|hash|pgrep|pkill|printenv|read"
    r"|shopt|mountpoint|git (diff|grep|config|rev-parse)) "
    r"|(ls|stat|find|kill|squeue|qstat) .*(2> ?/dev/null|&> ?/dev/null|/dev/null 2>&1))"
)
# These give status 1 along with a result: the number 0, the lines that differ, or the text read.
_RESULT = re.compile(
    rf"\(\(|{_NAME}(let|expr|diff|read .*-\w*d|{_GREP}( -\S+)* (-\w*c\w*|--count)) "
)
_TERMINATED = 143


class Note(NamedTuple):
    """`job` is 0 outside a job. The kinds, with their text:

    failed       a command failed, and nothing tested it: the command
    ended        a pipeline or command ended badly, tested or not. Between tabs: the command at
                 which its subshell began, if any, then its own commands, the last first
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
        return self.text.split("\t")[1:] if self.kind.startswith("ended") else [self.text]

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
    answers = _answers(notes, uses)
    for note in (note for note in notes if note.shell not in handed_on):
        if note.kind not in ("failed", "ended", "ended-again"):
            continue
        command, status, use = note.commands[0], note.statuses[-1], _use_of(note, uses)
        if (use or note.kind == "ended") and (early := _early_failure(note, uses, answers)):
            return f"failed with status {early}, before `| {command}`"
        is_untested = note.kind == "ended" and use in ("before &&", "untested")
        if (note.kind == "failed" or is_untested) and not _is_fine(note, uses, answers):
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
    answers = _answers(notes, uses)
    is_fine = any(n.statuses[-1] == status and _is_fine(n, uses, answers) for n in notes)
    if status not in (0, _SIGPIPE) and (failure or must_fail or not is_fine):
        failure = f"failed with status {status}"
    if must_fail:
        return None if failure else "succeeded, though the page says that it fails"
    return failure


def _use_of(note: Note, uses: Mapping[str, Use]) -> Use | None:
    name = fingerprint(note.commands[0])
    if note.kind == "failed":  # The ERR trap does not say whether it ended a pipeline.
        return uses.get(name) or uses.get(f"|{name}")
    return uses.get(f"|{name}" if len(note.statuses) > 1 else name)


def _is_fine(note: Note, uses: Mapping[str, Use], answers: set[str]) -> bool:
    """Whether the status of a note's last command means "no" or "stopped", and not "failed"."""
    command, status, use = note.commands[0], note.statuses[-1], _use_of(note, uses)
    return (
        status in (0, _SIGPIPE)
        or use == "read from $?"
        or (status == _TERMINATED and command.startswith("wait "))
        or (status == 1 and (command in answers or bool(_RESULT.match(command))))
        or (use in ("before &&", "tested") and _says_no(command, status))
    )


def _answers(notes: Sequence[Note], uses: Mapping[str, Use]) -> set[str]:
    """The commands whose status 1 is a "no" from inside them, as in n=$(grep -c x log)."""
    found, said_no = set(), False
    for note in notes:
        if note.kind.startswith("ended") and note.statuses[-1] == 1 and _is_fine(note, uses, set()):
            found.add(note.text.partition("\t")[0])
            said_no = True
        elif note.kind != "ended-again" and note.commands[0] not in found:
            if said_no and note.kind == "failed" and note.text.startswith(("(", "source ", ". ")):
                found.add(note.text)
            said_no = False
    return found


def _says_no(command: str, status: int) -> bool:
    """ls says it with 2, and xargs with 123. To grep, 2 is an error."""
    other = 2 if command.startswith("ls ") else 123
    return status in (1, other) and bool(_QUESTION.match(command) or _RESULT.match(command))


def _early_failure(note: Note, uses: Mapping[str, Use], answers: set[str]) -> int | None:
    """The status of a failed part of a pipeline, before its last.

    Bash names no part that is a loop or a group, so statuses and commands are only paired off.
    """
    failed = [status for status in note.statuses[:-1] if status not in (0, _SIGPIPE)]
    # A loop has the status of its last command, often a test. Its failures have their own notes.
    last, before, *_ = map(fingerprint, [*note.commands, ""])
    if note.statuses[-2:-1] == (1,) and f"done|{last}" in uses and f"{before}|{last}" not in uses:
        failed.remove(1)
    last_said_no = _says_no(note.commands[0], note.statuses[-1])
    for command in note.commands[1:] if last_said_no else note.commands:
        for status in failed:
            if _says_no(command, status) or (status == 1 and command in answers):
                failed.remove(status)
                break
    return failed[0] if failed else None
