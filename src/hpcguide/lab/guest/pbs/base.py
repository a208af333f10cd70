"""What all the commands share: the site, a job's record, and the way to Slurm."""

import json
import os
import pwd
import re
import subprocess
import sys
from dataclasses import asdict, dataclass
from getopt import GetoptError
from pathlib import Path
from typing import Any, NamedTuple

SITE: dict[str, Any] = json.loads(Path("/lab/system/pbs.json").read_text())
SPOOL = Path("/lab/run/pbs")
MOM = "/lab/stand-ins/pbs"
# Slurm's commands are kept off a PBS cluster's PATH, and get none of the user's variables.
SLURM_ENVIRONMENT = {"PATH": "/usr/libexec/slurm:/usr/bin"}


class Refusal(Exception):
    """Where the server refuses, PBS's commands exit with its error number, modulo 256."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def not_implemented(what: str) -> Refusal:
    return Refusal(f"the lab's stand-in for PBS does not implement {what}", 2)


def complaint(error: GetoptError) -> str:
    """In the words of C's getopt, which takes --long for a cluster of letters."""
    fault = "option requires an argument" if "requires" in error.msg else "invalid option"
    return f"{fault} -- '{'-' if error.msg.startswith('option --') else error.opt}'"


class Share(NamedTuple):
    """What a chunk asks for, or a node has."""

    ncpus: int
    mebibytes: int
    ngpus: int


class Chunk(NamedTuple):
    share: Share
    mpiprocs: int
    ompthreads: int


@dataclass(kw_only=True)
class Submission:
    """What PBS knows of a job and Slurm does not. Slurm's comment on the job holds `token`."""

    token: str
    name: str
    project: str
    route: str
    queue: str
    seconds: int
    select: str
    place: str
    # The chunks on each of the job's nodes.
    nodes: list[list[Chunk]]
    array: str | None
    interactive: bool
    variables: dict[str, str]
    # Either a script and the shell that runs it, or a program to run with no shell.
    shell: str
    executable: list[str]
    # For "o" and "e", the file or folder that was named.
    paths: dict[str, str]
    join: str
    keep: str

    @property
    def script(self) -> Path:
        return SPOOL / f"{self.token}.SC"

    def save(self, script: bytes) -> None:
        record = json.dumps(asdict(self)).encode()
        for path, data in ((self.script, script), (SPOOL / f"{self.token}.JB", record)):
            path.touch(0o700)
            path.write_bytes(data)

    @classmethod
    def load(cls, token: str) -> "Submission":
        record = cls(**json.loads((SPOOL / f"{token}.JB").read_bytes()))
        record.nodes = [
            [Chunk(Share(*share), *counts) for share, *counts in node] for node in record.nodes
        ]
        return record

    def job_id(self, number: str, index: str = "") -> str:
        subscript = f"[{index}]" if self.array else ""
        return f"{number}{subscript}.{SITE['server']}"

    def log_path(self, stream: str, number: str, index: str = "") -> Path:
        """Where standard output ("o") or error ("e") ends up."""
        usual = f"{self.name}.{stream}{number}{f'.{index}' if index else ''}"
        if stream in self.keep and "d" not in self.keep:
            return Path(self.variables["PBS_O_HOME"], usual)
        named = self.paths.get(stream, usual).replace("^array_index^", index)
        path = Path(self.variables["PBS_O_WORKDIR"], named)
        if named.endswith("/") or path.is_dir():
            return path / f"{self.job_id(number, index)}.{'OU' if stream == 'o' else 'ER'}"
        return path


def total(chunks: list[Chunk]) -> Share:
    return Share(*(sum(chunk.share[field] for chunk in chunks) for field in range(3)))


def slurm(*argv: str, stdin: str = "") -> str:
    result = subprocess.run(
        argv, input=stdin, capture_output=True, text=True, env=SLURM_ENVIRONMENT
    )
    if result.returncode:
        raise Refusal(f"the lab's scheduler refuses this: {result.stderr.strip()}")
    relay_notices(result.stderr)
    return result.stdout


def relay_notices(said: str) -> None:
    """Of all that Slurm's commands say, a PBS user sees only what a practice lab adds."""
    for notice in re.findall(r"^\w+: (lab: .*)", said, re.MULTILINE):
        print(f"qsub: {notice}", file=sys.stderr, flush=True)


def clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def seconds_of(time: str) -> int:
    """Slurm's [[D-]HH:]MM:SS. While clocks disagree it is a word."""
    parts = map(int, reversed(re.findall(r"\d+", time)))
    return sum(part * size for part, size in zip(parts, (1, 60, 3600, 86400), strict=False))


def user() -> str:
    return pwd.getpwuid(os.getuid()).pw_name
