"""What PBS's daemon on a node does: start a job or a task in home, with PBS's variables only."""

import contextlib
import os
import pwd
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .base import SITE, SPOOL, Submission, seconds_of, slurm, total

_KILL_DELAY = 10
_SUFFIXES = {"o": "OU", "e": "ER"}


class RunningJob(NamedTuple):
    """A job or a subjob, on this node. `allocation` is Slurm's id for it."""

    record: Submission
    number: str
    subjob: str
    allocation: str
    hosts: list[str]

    @property
    def id(self) -> str:
        return self.record.job_id(self.number, self.subjob)

    @property
    def temporary(self) -> Path:
        return Path(f"/var/tmp/pbs.{self.id}")

    def spool(self, stream: str) -> Path:
        return SPOOL / f"{self.allocation}.{_SUFFIXES[stream]}"

    @property
    def streams(self) -> str:
        """Where standard output and standard error go: each is "o" or "e"."""
        return {"oe": "oo", "eo": "ee"}.get(self.record.join, "oe")


def main(argv: list[str]) -> int:
    kind, token, *rest = argv
    record, allocation = Submission.load(token), os.environ["SLURM_JOB_ID"]
    os.umask(0o077)
    if kind == "task":
        job_id, *program = rest
        number, subjob = re.findall(r"^(\d+)\[?(\d*)", job_id)[0]
        hosts = list(dict.fromkeys((SPOOL / job_id).read_text().split()))
        return _task(RunningJob(record, number, subjob, allocation, hosts), program)
    number = os.environ.get("SLURM_ARRAY_JOB_ID", allocation)
    hosts = slurm("scontrol", "show", "hostnames", os.environ["SLURM_JOB_NODELIST"]).split()
    run = RunningJob(record, number, os.environ.get("SLURM_ARRAY_TASK_ID", ""), allocation, hosts)
    with _node_file(run):
        return _interactive(run) if record.interactive else _batch(run)


@contextlib.contextmanager
def _node_file(run: RunningJob) -> Iterator[None]:
    nodes = zip(run.hosts, run.record.nodes, strict=True)
    lines = (f"{host}\n" * chunk.mpiprocs for host, chunks in nodes for chunk in chunks)
    (SPOOL / run.id).write_text("".join(lines))
    try:
        yield
    finally:
        (SPOOL / run.id).unlink()
        shutil.rmtree(run.temporary, ignore_errors=True)


def _interactive(run: RunningJob) -> int:
    print(f"qsub: job {run.id} ready\n", flush=True)
    return _supervise(run, [run.record.shell, "-l"])


def _batch(run: RunningJob) -> int:
    record = run.record
    logs = {stream: record.log_path(stream, run.number, run.subjob) for stream in run.streams}
    for stream, log in logs.items():
        # Slurm keeps the old file, and so its own messages stay out of the job's.
        run.spool(stream).unlink()
        if stream in record.keep and os.access(log.parent, os.W_OK):
            log.write_bytes(b"")
            run.spool(stream).symlink_to(log)
    _write_to_logs(run)
    try:
        # A shell that stayed would die of TERM, and TMPDIR would go while the script still runs.
        in_shell = [record.shell, "-l", "-c", f"exec {shlex.quote(str(record.script))}"]
        return _supervise(run, record.executable or in_shell)
    finally:
        # Unless -k says otherwise, a log appears only now. One with no folder is lost.
        for stream, log in logs.items():
            with contextlib.suppress(OSError):
                shutil.copyfile(run.spool(stream), log)


def _task(run: RunningJob, program: list[str]) -> int:
    if run.record.interactive:
        os.dup2(1, 2)
    else:
        _write_to_logs(run)
    return _supervise(run, program)


def _write_to_logs(run: RunningJob) -> None:
    for descriptor, stream in enumerate(run.streams, 1):
        os.dup2(os.open(run.spool(stream), os.O_WRONLY | os.O_APPEND | os.O_CREAT), descriptor)


def _supervise(run: RunningJob, argv: list[str]) -> int:
    """Slurm sends TERM to all of a job's processes. Outlive them, to deliver the logs."""
    signal.signal(signal.SIGTERM, lambda *_: _on_term(run))
    environment = _environment(run)
    run.temporary.mkdir(exist_ok=True)
    try:
        process = subprocess.Popen(argv, cwd=environment["HOME"], env=environment)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        return 254
    signal.signal(signal.SIGALRM, lambda *_: process.kill())
    status = process.wait()
    if status:  # The job may get its TERM, and die, before we get ours.
        _report_walltime(run)
    return status if status >= 0 else 128 - status


def _on_term(run: RunningJob) -> None:
    signal.alarm(_KILL_DELAY)
    _report_walltime(run)


def _report_walltime(run: RunningJob) -> None:
    is_reported = signal.signal(signal.SIGTERM, signal.SIG_IGN) == signal.SIG_IGN
    if is_reported or "SLURM_STEP_ID" in os.environ:  # Or this is a task, not the job itself.
        return
    asked = "--noheader", "--states=all", f"--jobs={run.allocation}", "--format=%T %r %M"
    *why, used = slurm("squeue", *asked).split()
    if {"TIMEOUT", "TimeLimit"} & set(why):
        limit = f"walltime {seconds_of(used)} exceeded limit {run.record.seconds}"
        os.write(2, f"=>> PBS: job killed: {limit}\n".encode())


def _environment(run: RunningJob) -> dict[str, str]:
    record, account = run.record, pwd.getpwuid(os.getuid())
    node = run.hosts.index(socket.gethostname())
    threads = str(record.nodes[node][0].ompthreads)
    variables = {"PATH": "/usr/local/bin:/usr/bin:/bin"} | record.variables
    variables |= {
        "HOME": account.pw_dir,
        "LOGNAME": account.pw_name,
        "USER": account.pw_name,
        "SHELL": record.shell,
        "NCPUS": threads,
        "OMP_NUM_THREADS": threads,
        "TMPDIR": str(run.temporary),
        "CUDA_VISIBLE_DEVICES": _gpus(node, total(record.nodes[node]).ngpus),
        "PBS_ENVIRONMENT": "PBS_INTERACTIVE" if record.interactive else "PBS_BATCH",
        "PBS_JOBCOOKIE": f"{record.token}-{run.allocation}",
        "PBS_JOBDIR": account.pw_dir,
        "PBS_JOBID": run.id,
        "PBS_JOBNAME": record.name,
        "PBS_NODEFILE": str(SPOOL / run.id),
        "PBS_NODENUM": str(node),
        "PBS_QUEUE": record.queue,
    }
    if run.subjob:
        variables |= {"PBS_ARRAY_INDEX": run.subjob, "PBS_ARRAY_ID": record.job_id(run.number)}
    return variables


def _gpus(node: int, count: int) -> str:
    devices = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")[:count]
    if SITE["gpu_uuids"]:
        devices = [f"GPU-{node:08}-0000-0000-0000-{device:0>12}" for device in devices]
    return ",".join(devices)
