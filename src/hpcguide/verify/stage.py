"""Where blocks run: in a lab, or in a temporary folder for pages that need no cluster."""

import os
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hpcguide.bundle import wheel
from hpcguide.lab import Job, Lab, Result
from hpcguide.lab.channel import Channel
from hpcguide.lab.seed import Seed
from hpcguide.lab.system import Files, archive
from hpcguide.lab.topology import CONTROLLER, LAPTOP
from hpcguide.pages.notes import WATCHER, NoteReader
from hpcguide.verify.terminal import MARKS, Shell, Terminal
from hpcguide.website import EXAMPLE_HOST, wheel_path

_NOTES = "/lab/run/notes"


class StandInCall(NamedTuple):
    job_id: int | None
    prompt_id: str
    name: str


class Stage(ABC):
    """One page's surroundings. `close` ends all that the page left running."""

    notes: NoteReader

    def __init__(self, watcher: Channel) -> None:
        self.watcher = watcher
        # The name of the seed's stand-in that each of these handles watches.
        self.seeded: dict[int, str] = {}

    @abstractmethod
    def open_terminal(self) -> Terminal: ...

    @abstractmethod
    def places_of(self, shell: Shell) -> Sequence[str]: ...

    @abstractmethod
    def run(self, host: str, script: str, cwd: str | None = None, stdin: bytes = b"") -> Result:
        """Run bash as the reader, outside their terminal."""

    def watch(self, host: str, path: str) -> int:
        return self.watcher.watch(path)

    def jobs(self) -> list[Job]:
        """The jobs submitted since this page began."""
        return []

    def log_of(self, jobs: Sequence[Job]) -> str:
        return ""

    def take_stand_in_calls(self) -> list[StandInCall]:
        return []

    def make_folders(self) -> None:  # noqa: B027
        """Make the folders that the site gives only on request."""

    def close(self) -> None:
        self.watcher.close()


class LabStage(Stage):
    def __init__(self, lab: Lab, seed: Seed | None = None) -> None:
        super().__init__(lab.connect(CONTROLLER))
        self._lab = lab
        self._earlier_jobs = {job.id for job in lab.jobs()}
        start = f"export HPCGUIDE_NOTES={_NOTES}\n. /lab/watch.sh\n"
        files: Files = {
            f"sites/{EXAMPLE_HOST}/{wheel_path()}": wheel(profiles=[lab.profile]),
            "watch.sh": WATCHER.read_text("utf-8"),
            "bashrc.d/marks.sh": start + MARKS.read_text("utf-8"),
            # For a job that gets none of the submitting shell's variables, but a login's.
            "run/watch-job.sh": f"export HPCGUIDE_NOTES={_NOTES} __EARLIER_BASH_ENV=$BASH_ENV"
            " BASH_ENV=/lab/watch.sh\n",
        }
        empty = f": > /lab/run/stand-ins && install -m 666 /dev/null {_NOTES}"
        lab.as_root(f"tar -xm -C /lab && {empty}", input=archive(files))
        self.notes = NoteReader(lambda: lab.as_root(f"cat {_NOTES}"))
        self._calls_taken = 0
        if seed:
            lab.as_root("tar -xm --no-overwrite-dir -C /", input=seed.archive())
            names = {path: seed.name_of(path) for path in seed.files}
            self.seeded = {self.watcher.watch(path): name for path, name in names.items() if name}

    def open_terminal(self) -> Terminal:
        return Terminal(self._lab.exec_argv(LAPTOP, ["bash"], tty=True))

    def places_of(self, shell: Shell) -> Sequence[str]:
        return ["container" if shell.in_container else self._lab.topology.roles[shell.host]]

    def run(self, host: str, script: str, cwd: str | None = None, stdin: bytes = b"") -> Result:
        # Not a login shell, which would read the reader's dotfiles and so count as using them.
        user = self._lab.profile.defaults.user
        with self._lab.channel(host) as channel:
            return channel.run(["bash", "-c", script], user=user, cwd=cwd, stdin=stdin)

    def watch(self, host: str, path: str) -> int:
        # The controller sees the shared file systems, and the laptop's /home as /laptop.
        return super().watch(host, path.replace("/home", "/laptop", 1) if host == LAPTOP else path)

    def jobs(self) -> list[Job]:
        return [job for job in self._lab.jobs() if job.id not in self._earlier_jobs]

    def log_of(self, jobs: Sequence[Job]) -> str:
        return self._lab.log_of(jobs)

    def make_folders(self) -> None:
        self._lab.as_root("/lab/system/make-folders")

    def take_stand_in_calls(self) -> list[StandInCall]:
        lines = self._lab.as_root("cat /lab/run/stand-ins").splitlines()
        new, self._calls_taken = lines[self._calls_taken :], len(lines)
        calls = (line.split(" ", 2) for line in new)
        return [StandInCall(None if job == "-" else int(job), *rest) for job, *rest in calls]

    def close(self) -> None:
        super().close()
        user = self._lab.profile.defaults.user
        self._lab.as_root(f"scancel -u {user}; rm /lab/run/watch-job.sh /lab/bashrc.d/marks.sh")
        sweep = f"pkill -KILL -u {user}; find /tmp -user {user} -delete"
        # An interactive shell ignores the TERM of scancel, and would hold its node for a minute.
        busy = self._lab.as_root(f"squeue -hu {user} -o %N | xargs -rn 1 scontrol show hostnames")
        for host in {LAPTOP, *self._lab.topology.logins, *busy.split()}:
            self._lab.run(sweep, host=host, user="root")
        self._lab.as_root(f"while squeue -hu {user} | grep -q .; do sleep 0.1; done")


class LocalStage(Stage):
    """A temporary home on this machine, with the `hpcguide` of this Python on PATH."""

    def __init__(self) -> None:
        super().__init__(Channel([sys.executable]))
        self._home = tempfile.TemporaryDirectory(prefix="hpcguide-page-")
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self._env = {"HOME": self._home.name, "PATH": path, "TERM": "xterm", "LANG": "C.UTF-8"}
        notes = Path(self._home.name, ".hpcguide-notes")
        notes.touch()
        self._env["HPCGUIDE_NOTES"] = str(notes)
        self.notes = NoteReader(lambda: notes.read_text("utf-8", "replace"))

    def open_terminal(self) -> Terminal:
        start = 'cd && exec bash --rcfile <(printf ". %q\\n" "$@")'
        return Terminal(["bash", "-c", start, "bash", str(WATCHER), str(MARKS)], self._env)

    def places_of(self, shell: Shell) -> Sequence[str]:
        return ["anywhere", "checkout"]

    def run(self, host: str, script: str, cwd: str | None = None, stdin: bytes = b"") -> Result:
        argv = ["env", f"HOME={self._home.name}", "bash", "-c", script]
        return self.watcher.run(argv, cwd=cwd or self._home.name, stdin=stdin)

    def close(self) -> None:
        super().close()
        self._home.cleanup()
