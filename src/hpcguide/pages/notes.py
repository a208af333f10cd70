"""Read what watch.sh notes while a page runs, and decide whether a statement or a job failed."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hpcguide.pages.unwatchable import fingerprint

WATCHER = Path(__file__).with_name("watch.sh")
_BY_SIGNAL = 128


class Note(NamedTuple):
    """`job` is 0 outside a job. The kinds, with their text:

    failed       a command failed, and nothing tested it: the command
    piped        an earlier part of a pipeline failed: the last part
    piped-again  the same statuses as before, which are stale unless a pipeline has just ended
    exited       a script ended with a status other than 0: its name
    script       bash ran a file: its cksum and path
    python       a command began that names a .py file: the command
    judged       sbatch --test-only was called, in a live run
    gpu          nvidia-smi was called, in a rehearsal
    """

    job: int
    shell: str
    kind: str
    status: int
    text: str

    @property
    def is_a_signals_doing(self) -> bool:
        """`wait` gives -1 if the signal reached bash just as it collected that command."""
        return self.status >= _BY_SIGNAL or self.status == -1


class NoteReader:
    """`read` returns the whole file."""

    def __init__(self, read: Callable[[], str]) -> None:
        self._read, self._taken = read, 0

    def take(self) -> list[Note]:
        """The notes since the last call."""
        *lines, _unfinished = self._read().split("\n")
        rows, self._taken = [line.split(" ", 4) for line in lines[self._taken :]], len(lines)
        return [
            Note(int(job), shell, kind, int(status), text)
            for job, shell, kind, status, text in rows
        ]


def hidden_failure(notes: Sequence[Note], pipelines: Mapping[str, bool]) -> str | None:
    """The first failure that nothing tested. If a script fails, its caller is judged."""
    handed_on = {note.shell for note in notes if note.kind == "exited"}
    for note in (note for note in notes if note.shell not in handed_on):
        if note.kind == "failed":
            return f"failed with status {note.status}, in `{note.text}`"
        is_tested = pipelines.get(fingerprint(note.text), note.kind == "piped-again")
        if note.kind.startswith("piped") and not is_tested:
            return f"failed with status {note.status}, before `| {note.text}`"
    return None


def fault_of(status: int, hidden: str | None, output: str, *, must_fail: bool) -> str | None:
    """What is wrong with how a statement ended, as words that follow "It"."""
    failure = f"failed with status {status}" if status not in (0, 141) else hidden
    if must_fail:
        return None if failure else "succeeded, though the page says that it fails"
    if not failure and ": command not found" in output:  # As behind an `if`, which hides it.
        return "calls a command that does not exist"
    return failure
