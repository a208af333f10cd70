"""The container engine, Podman or Docker, behind the few calls that the lab makes."""

import contextlib
import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hpcguide.errors import HpcguideError, InputError, choices_hint

ENGINES = ("podman", "docker")
# The last three are for rootless Podman, whose networks need slirp4netns, or passt from version 5.
APT_PACKAGES = ("podman", "runc", "netavark", "iptables", "uidmap", "slirp4netns", "passt")
_CALL_SECONDS = 120
STEP_SECONDS = 45 * 60


class LabError(HpcguideError):
    """The lab could not be built, started or reached."""


@dataclass(frozen=True)
class Engine:
    name: str
    _lock: IO[str] | None = None

    @property
    def argv(self) -> list[str]:
        # crun, Podman's default runtime, refuses to start where cgroups v1 and v2 are mixed.
        if self.name == "podman" and Path("/sys/fs/cgroup/unified").is_dir():
            return ["podman", "--runtime", "runc"]
        return [self.name]

    def attempt(
        self, *arguments: str, timeout: float = _CALL_SECONDS
    ) -> subprocess.CompletedProcess[str]:
        """Make a call. Ctrl-C lets it finish, since one cut short leaves orphans behind."""
        with subprocess.Popen(
            [*self.argv, *arguments],
            stdin=self._lock or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as call:
            try:
                stdout, stderr = call.communicate(timeout=timeout)
            except KeyboardInterrupt:
                call.communicate(timeout=timeout)
                raise
            except subprocess.TimeoutExpired:
                call.kill()
                stdout, stderr = "", f"no answer within {timeout:.0f} s"
        return subprocess.CompletedProcess(call.args, call.returncode, stdout, stderr)

    @contextlib.contextmanager
    def locked(self, name: str) -> Iterator["Engine"]:
        """This engine under a lock, which each call holds too, as its standard input.

        A call outlives a caller that is killed. Whoever cleans up must wait for what it creates.
        """
        with exclusive(name) as lock:
            yield Engine(self.name, lock)

    def __call__(self, *arguments: str) -> str:
        if arguments[0] != "volume":
            return self._insist(*arguments)
        # Podman fails to list volumes while another process removes one.
        with self.locked("volumes") as engine:
            return engine._insist(*arguments)

    def _insist(self, *arguments: str) -> str:
        result = self.attempt(*arguments)
        if result.returncode:
            raise LabError(f"`{self.name} {arguments[0]}` failed: {result.stderr.strip()}")
        return result.stdout

    def has_image(self, tag: str) -> bool:
        return self.attempt("image", "inspect", tag).returncode == 0


@functools.cache
def find_engine() -> Engine:
    """The first engine that answers, or the one that HPCGUIDE_ENGINE names."""
    _require_unix()
    chosen = os.environ.get("HPCGUIDE_ENGINE")
    if chosen and chosen not in ENGINES:
        hint = choices_hint(chosen, ENGINES)
        raise InputError(f"HPCGUIDE_ENGINE={chosen!r} is not valid. {hint}")
    reasons = []
    for name in [chosen] if chosen else ENGINES:
        if not shutil.which(name):
            reasons.append(f"  {name}: not installed")
            continue
        # A docker on PATH may be only the client, so ask something that needs the daemon.
        answer = Engine(name).attempt("ps", "--quiet", timeout=60)
        if answer.returncode == 0:
            return Engine(name)
        reasons.append(f"  {name}: {answer.stderr.strip()}")
    lines = ["The lab needs Podman or Docker, and neither works here.", *reasons]
    raise LabError("\n".join([*lines, f"Install Podman: {_install_command()}"]))


def _require_unix() -> None:
    """These modules are imported only where they are used, so that `--help` works on Windows."""
    try:
        import fcntl  # noqa: F401
        import resource  # noqa: F401
    except ImportError as error:
        raise LabError(
            f"The lab needs Linux or macOS: this Python has no {error.name} module. On Windows, "
            "type `wsl --install`, then install hpcguide and Podman or Docker in there."
        ) from None


def _install_command() -> str:
    if shutil.which("apt-get"):
        return f"sudo apt-get install {' '.join(APT_PACKAGES)}"
    if sys.platform == "darwin":
        return "brew install podman && podman machine init && podman machine start"
    if shutil.which("pacman"):
        return "sudo pacman -S podman"
    return f"sudo {'zypper' if shutil.which('zypper') else 'dnf'} install podman"


def ulimit_options() -> list[str]:
    """Podman's default limits can exceed the host's hard ones, and then nothing starts."""
    import resource

    options = []
    for name, limit in (("nofile", resource.RLIMIT_NOFILE), ("nproc", resource.RLIMIT_NPROC)):
        hard = resource.getrlimit(limit)[1]
        value = 16384 if hard == resource.RLIM_INFINITY else min(hard, 16384)
        options += ["--ulimit", f"{name}={value}:{value}"]
    return options


def cache_folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hpcguide"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextlib.contextmanager
def exclusive(name: str) -> Iterator[IO[str]]:
    """A lock between this user's processes. The kernel frees it however its holder ends."""
    _require_unix()
    import fcntl

    with (cache_folder() / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield lock
        finally:  # Closing would not free it while a daemon that an engine started has it open.
            fcntl.flock(lock, fcntl.LOCK_UN)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def build_step(purpose: str, *argv: str | Path) -> None:
    """Run one step of the image's build, with its progress on stderr."""
    try:
        subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=2, check=True, timeout=STEP_SECONDS)
    except subprocess.SubprocessError:
        raise LabError(
            f"Could not {purpose}; the output above says why. Check the network and the free "
            "disk space, then run the same command again."
        ) from None
