"""A running lab: start it, run commands in it, follow its jobs, and take it down."""

import contextlib
import dataclasses
import secrets
import shlex
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from hpcguide.clusters import Profile
from hpcguide.lab.build import ensure_image
from hpcguide.lab.channel import Channel, Result
from hpcguide.lab.containers import Containers, remove_orphans
from hpcguide.lab.engine import LabError, find_engine
from hpcguide.lab.queue import Job, parse_jobs, pause_before_asking
from hpcguide.lab.system import Files, archive, lab_files, name_files
from hpcguide.lab.topology import CONTROLLER, LAPTOP, Topology

_BOOT_SECONDS = 120


class Lab:
    """A containerized Slurm cluster with one profile's rules. Get one from `Lab.start`."""

    def __init__(
        self, topology: Topology, containers: Containers, layer: str | None = None
    ) -> None:
        self.topology, self.layer = topology, layer
        self.profile = topology.profile
        self._containers = containers
        self._opened: list[Channel] = []
        self._idle: defaultdict[str, list[Channel]] = defaultdict(list)

    @classmethod
    def start(
        cls,
        profile: Profile,
        nodes: Sequence[str] | None = None,
        *,
        layer: str | None = None,
        other_roots: Sequence[str] = (),
    ) -> "Lab":
        """Start a fresh lab, which `close` or the end of a `with` block removes again."""
        topology = dataclasses.replace(Topology.of(profile, nodes), other_roots=tuple(other_roots))
        name = f"{profile.name}-{secrets.token_hex(3)}"
        lab = cls(topology, Containers(find_engine(), name, temporary=True), layer)
        try:
            lab.boot()
        except BaseException:
            lab.close()
            raise
        return lab

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        while self._opened:
            self._opened.pop().close()
        self._idle.clear()
        if self._containers.temporary:
            self._containers.remove()

    def run(
        self,
        script: str,
        *,
        input: str | bytes = "",
        host: str | None = None,
        user: str | None = None,
        cwd: str | None = None,
        timeout: float = 60,
    ) -> Result:
        """Run bash, by default as the example user, on a login node, in the profile's workdir."""
        host = host or self.topology.logins[0]
        user = user or self.profile.defaults.user
        if user == "root":
            argv, folder = ["bash", "-c", script], "/"
        else:
            argv, folder = ["bash", "-lc", script], self._start_folder(host)
        stdin = input.encode() if isinstance(input, str) else input
        with self.channel(host) as channel:
            return channel.run(argv, user=user, cwd=cwd or folder, stdin=stdin, timeout=timeout)

    def write(self, path: str, content: str | bytes) -> None:
        """Save a file as the example user. A relative path starts at the profile's workdir."""
        name = shlex.quote(path)
        result = self.run(f'mkdir -p "$(dirname -- {name})" && cat > {name}', input=content)
        if result.status:
            raise LabError(f"Cannot write {path}: {result.stderr.strip()}")

    def wait_for_job(self, job_id: int | str, timeout: float = 120) -> Job:
        """Wait for a job's end. For an array, return a task that did not complete, if any."""
        deadline = time.monotonic() + timeout
        while True:
            tasks = [job for job in self.jobs() if job.id == int(job_id)]
            if not tasks:
                raise LabError(f"The lab has no job {job_id}.")
            job = max(tasks, key=lambda task: (task.active, task.state != "COMPLETED"))
            if not job.active:
                return dataclasses.replace(job, log=self.log_of(tasks))
            if time.monotonic() > deadline:
                raise LabError(
                    f"Job {job_id} is still {job.state} (reason: {job.reason}) after "
                    f"{timeout:.0f} s. Its log:\n{self.log_of(tasks)}"
                )
            pause_before_asking(deadline, timeout)

    def jobs(self) -> list[Job]:
        """The users' jobs, those that have ended too."""
        return parse_jobs(self.as_root("scontrol show job"))

    def log_of(self, jobs: Sequence[Job]) -> str:
        paths = [path for job in jobs for path in job.log_paths]
        return self.as_root(f"cat -- {shlex.join(paths)} 2> /dev/null || true") if paths else ""

    def as_root(self, script: str, *, input: bytes = b"", timeout: float = 60) -> str:
        """Run bash on the controller, which sees every file system, and insist on success."""
        result = self.run(script, input=input, host=CONTROLLER, user="root", timeout=timeout)
        if result.status:
            raise LabError(f"`{script}` failed in the lab: {result.stderr.strip()}")
        return result.stdout

    def exec_argv(self, host: str, command: Sequence[str], *, tty: bool = False) -> list[str]:
        """The host's command line that runs `command` on a machine, as the example user."""
        user = self.profile.defaults.user
        return [
            *(*self._containers.engine.argv, "exec", "--interactive"),
            *(["--tty", "--detach-keys=ctrl-@,ctrl-@", "--env=TERM=xterm"] if tty else []),
            *(f"--user={user}", f"--env=USER={user}", "--env=SHELL=/bin/bash"),
            f"--workdir={self._start_folder(host)}",
            *(self._containers.full_name(host), *command),
        ]

    def _start_folder(self, host: str) -> str:
        return f"/home/{self.profile.defaults.user}" if host == LAPTOP else self.profile.workdir

    def connect(self, host: str) -> Channel:
        """A channel of the caller's own, which closes with the lab."""
        container = self._containers.full_name(host)
        channel = Channel([*self._containers.engine.argv, "exec", "-i", container, "python3"])
        self._opened.append(channel)
        return channel

    @contextlib.contextmanager
    def channel(self, host: str) -> Iterator[Channel]:
        """A channel that no other thread is using. One that fails may be out of step: drop it."""
        try:
            channel = self._idle[host].pop()
        except IndexError:
            channel = self.connect(host)
        yield channel
        self._idle[host].append(channel)

    def boot(self, files: Files | None = None) -> None:
        """Create the machines, and wait until Slurm takes jobs. `files` replace the usual /lab."""
        containers, roles = self._containers, self.topology.roles
        image = ensure_image(containers.engine, self.layer)
        remove_orphans(containers.engine)
        containers.create_shared(self.topology)
        for host, role in roles.items():
            containers.run(self.topology, host, role, image)
            if host == CONTROLLER:  # Its database then starts while the others are created.
                first = "true" if containers.temporary else "/lab/bin/continue-job-ids"
                self._unpack(files or lab_files(self.topology), f"{first} && touch /lab/configured")
        names = name_files(self.topology, containers.addresses(list(roles)))
        self._unpack(names, "touch /lab/addressed")
        try:
            self.as_root(f"/lab/bin/await-boot {len(roles)}", timeout=_BOOT_SECONDS)
        except LabError as error:
            logs = "".join(f"\n--- {host}\n{containers.log(host)}" for host in roles)
            raise LabError(f"The lab did not start. {error}{logs}") from None

    def _unpack(self, files: Files, then: str) -> None:
        self.as_root(f"tar -xm -C /lab && {then}", input=archive(files))
