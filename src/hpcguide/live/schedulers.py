"""What differs between schedulers: a script's request, and the variables that its body expects."""

import math
import re
import shlex
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from hpcguide.clusters import Profile
from hpcguide.jobs.check import check_script
from hpcguide.live.allocation import Allocation, ask
from hpcguide.live.shell import Surroundings


@dataclass(frozen=True)
class Needs:
    """`gpus` and `tasks` are for each node, and `cpus` for each task."""

    nodes: int
    gpus: int
    tasks: int
    cpus: int
    name: str
    log: str
    first_index: str | None


class Scheduler(ABC):
    # Whether a script's launcher can be held to some of the allocation's nodes. pbsdsh cannot.
    confines_steps: bool
    version_command: str

    def __init__(self, profile: Profile, allocation: Allocation) -> None:
        self._profile, self._allocation = profile, allocation

    def version(self) -> str:
        number = re.search(r"\d+(\.\d+)+", ask(self.version_command, "--version"))
        return f"{type(self).__name__} {number[0] if number else '(version unknown)'}"

    def needs(self, script: str, filename: str) -> Needs:
        request = check_script(script, self._profile).request
        nodes = request.nodes or 1
        tasks = request.tasks_per_node or math.ceil((request.tasks or 1) / nodes)
        in_all = request.gpus or (request.gpus_per_task or 0) * tasks * nodes
        index = re.match(r"\d+", request.array or "")
        return Needs(
            nodes=nodes,
            gpus=request.gpus_per_node or math.ceil(in_all / nodes),
            tasks=tasks,
            cpus=request.cpus_per_task or 1,
            name=request.job_name or filename,
            log=request.output or "",
            first_index=index[0] if index else None,
        )

    @abstractmethod
    def test_only(self, filename: str) -> str | None:
        """The command that has a script judged without queueing it, if there is one."""

    @abstractmethod
    def variables(self, needs: Needs, cwd: Path) -> dict[str, str]:
        """Make a part of the allocation look like the job that a script asks for."""

    @abstractmethod
    def start_of_job(self, shell: Surroundings, login: Surroundings) -> Surroundings:
        """What a job that `shell` submits starts with. `login` is what a new shell has."""

    @abstractmethod
    def log_name(self, needs: Needs, job: str) -> str: ...


class Slurm(Scheduler):
    confines_steps = True
    version_command = "sbatch"

    def test_only(self, filename: str) -> str | None:
        if self._profile.rules.no_submit_from_jobs:
            return None
        return f"sbatch --test-only {shlex.quote(filename)}"

    def variables(self, needs: Needs, cwd: Path) -> dict[str, str]:
        allocation = self._allocation
        nodes, tasks = ",".join(allocation.part(needs.nodes)), needs.nodes * needs.tasks
        step = f"--nodelist={nodes} --nodes={needs.nodes} --ntasks={tasks}"
        variables = {
            "HPCGUIDE_STEP": f"{step} --ntasks-per-node={needs.tasks}",
            "SLURMD_NODENAME": allocation.here,
            "SLURM_JOB_NAME": needs.name,
            "SLURM_SUBMIT_DIR": str(cwd),
            "SLURM_JOB_NODELIST": nodes,
            "SLURM_JOB_NUM_NODES": str(needs.nodes),
            "SLURM_NTASKS": str(tasks),
            "SLURM_GPUS_ON_NODE": str(needs.gpus),
            # The examples are small, so a script may make do with fewer cores than it asks for.
            "SLURM_CPUS_PER_TASK": str(max(1, min(needs.cpus, allocation.cpus // needs.tasks))),
        }
        if needs.first_index:
            variables["SLURM_ARRAY_JOB_ID"] = allocation.job
            variables["SLURM_ARRAY_TASK_ID"] = variables["SLURM_ARRAY_TASK_MAX"] = needs.first_index
        return variables

    def start_of_job(self, shell: Surroundings, login: Surroundings) -> Surroundings:
        return shell

    def log_name(self, needs: Needs, job: str) -> str:
        fields = {"x": needs.name, "j": job, "A": job, "a": needs.first_index or "", "%": "%"}
        return re.sub(r"%([xjAa%])", lambda field: fields[field[1]], needs.log or "slurm-%j.out")


class PBS(Scheduler):
    confines_steps = False
    version_command = "qsub"

    def test_only(self, filename: str) -> None:
        return None

    def variables(self, needs: Needs, cwd: Path) -> dict[str, str]:
        threads = str(max(1, min(needs.cpus, self._allocation.cpus)))
        variables = {"PBS_JOBNAME": needs.name, "NCPUS": threads, "OMP_NUM_THREADS": threads}
        if needs.first_index:
            variables["PBS_ARRAY_INDEX"] = needs.first_index
        return variables

    def start_of_job(self, shell: Surroundings, login: Surroundings) -> Surroundings:
        return Surroundings(shell.cwd, {**login.env, "PBS_O_WORKDIR": str(shell.cwd)})

    def log_name(self, needs: Needs, job: str) -> str:
        return f"{needs.name}.o{job}"


SCHEDULERS: dict[str, type[Slurm] | type[PBS]] = {"slurm": Slurm, "pbs": PBS}
