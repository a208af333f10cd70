"""pbsdsh: start a program once for each line of the job's node file."""

import getopt
import os
import subprocess
from pathlib import Path

from .base import MOM, SLURM_ENVIRONMENT, Refusal, not_implemented

_USAGE = "Usage: pbsdsh [-c copies | -n node_index] [-s] [-v] -- program [args]"


def main(argv: list[str]) -> int:
    # As on Linux: without --, the program's own options are taken for pbsdsh's.
    pairs, program = getopt.gnu_getopt(argv, "c:n:h:svo")
    options = {option[1]: value for option, value in pairs}
    counts = [options[letter] for letter in "cn" if letter in options]
    if not program or len(counts) > 1 or not all(map(str.isdecimal, counts)):
        raise Refusal(_USAGE)
    if stray := [letter for letter in options if letter in "ho"]:
        raise not_implemented(f"-{stray[0]}")
    if "PBS_ENVIRONMENT" not in os.environ:
        raise Refusal("not executing under PBS")
    hosts = Path(os.environ["PBS_NODEFILE"]).read_text().split()
    lines = [int(options["n"])] if "n" in options else range(int(options.get("c", len(hosts))))
    tasks = []
    for line in lines:
        tasks.append(_spawn(hosts[line % len(hosts)], program))
        if "s" in options:
            tasks[-1].wait()
    for number, task in enumerate(tasks):
        if task.wait() or "v" in options:
            print(f"pbsdsh: task 0x{number:08X} exit status {task.returncode}")
    # The real one reports a task's failure, and succeeds all the same.
    return 0


def _spawn(host: str, program: list[str]) -> "subprocess.Popen[bytes]":
    token, allocation = os.environ["PBS_JOBCOOKIE"].split("-")
    step = [f"--jobid={allocation}", "--overlap", "--nodes=1", "--ntasks=1", f"--nodelist={host}"]
    return subprocess.Popen(
        ["srun", *step, "--chdir=/", MOM, "task", token, os.environ["PBS_JOBID"], *program],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=SLURM_ENVIRONMENT,
    )
