"""The job templates: what each asks for unless told otherwise, and the example that it runs."""

from dataclasses import dataclass
from typing import Literal

from hpcguide.clusters import Profile

# How long before its time limit a program is told to stop, unless the user asks for more.
WARN_SECONDS = 120
# Where a job cannot put itself back in the queue, all its attempts are queued at once.
CHAIN_OF_ATTEMPTS = "1-10%1"


@dataclass(frozen=True, kw_only=True)
class Example:
    """A program to run when the user names none, with its files and its packages."""

    command: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()


PRIMES = Example(command=("python", "count_primes.py"), files=("count_primes.py",))
_TORCH = ("numpy", "torch")
_HELLO = Example(command=("python", "hello_gpu.py"), files=("hello_gpu.py",), packages=_TORCH)
_TRAIN = Example(command=("python", "train.py"), files=("train.py", "ddp.py"), packages=_TORCH)
_DESCEND = Example(command=("python", "descend.py"), files=("descend.py",))
_FIT = Example(command=("python", "fit_line.py"), files=("fit_line.py", "data/points.csv"))


@dataclass(frozen=True, kw_only=True)
class Template:
    """Its text is in templates/NAME.sbatch.j2. `gpus` is for each node."""

    summary: str
    example: Example
    nodes: int = 1
    gpus: int = 1
    time: str = "01:00:00"
    needs_gpus: Literal["always", "never", "either"] = "either"
    # What starts one process for each GPU. The template then supplies the launcher.
    launcher: Literal["torchrun", "srun"] | None = None
    several_nodes: bool = False
    whole_node: bool = False
    resumes: bool = False
    # It stops the program before the time limit, so that there is time to save.
    warns: bool = False
    array: str | None = None
    needs_local_scratch: bool = False
    needs_containers: bool = False
    # It also has a form for PBS, in templates/pbs/NAME.pbs.j2.
    for_pbs: bool = False

    def lacks(self, profile: Profile) -> str | None:
        """What this template needs and the cluster is not known to have."""
        if self.needs_local_scratch and not profile.local_scratch:
            return "node-local scratch"
        if self.needs_containers and not profile.containers:
            return "a container runtime"
        only_gpus = profile.rules.gpu_required or all(each.gpus for each in profile.nodes.values())
        if self.needs_gpus == "never" and only_gpus:
            return "nodes without GPUs"
        return None

    def suits(self, profile: Profile) -> bool:
        return (self.for_pbs or not profile.pbs) and not self.lacks(profile)


TEMPLATES = {
    "cpu": Template(
        summary="One program on a few CPUs",
        example=PRIMES,
        gpus=0,
        needs_gpus="never",
        for_pbs=True,
    ),
    "gpu": Template(
        summary="One program on one GPU", example=_HELLO, needs_gpus="always", for_pbs=True
    ),
    "multi-gpu": Template(
        summary="Training on several GPUs of one node",
        example=_TRAIN,
        gpus=2,
        needs_gpus="always",
        launcher="torchrun",
        for_pbs=True,
    ),
    "multi-node": Template(
        summary="Training on several nodes, one torchrun on each",
        example=_TRAIN,
        nodes=2,
        gpus=2,
        needs_gpus="always",
        launcher="torchrun",
        several_nodes=True,
        for_pbs=True,
    ),
    "multi-node-srun": Template(
        summary="Training on several nodes, one task for each GPU",
        example=_TRAIN,
        nodes=2,
        needs_gpus="always",
        launcher="srun",
        several_nodes=True,
    ),
    "resume": Template(
        summary="Training that resumes after a time limit or preemption",
        example=_TRAIN,
        needs_gpus="always",
        launcher="srun",
        several_nodes=True,
        resumes=True,
        warns=True,
        for_pbs=True,
    ),
    "whole-node": Template(
        summary="All the GPUs, CPUs and memory of one node",
        example=_TRAIN,
        launcher="torchrun",
        whole_node=True,
        for_pbs=True,
    ),
    "array": Template(
        summary="Many runs of one program", example=_DESCEND, array="0-2", for_pbs=True
    ),
    "stage-data": Template(
        summary="Data in through the node's disk, results back out",
        example=_FIT,
        warns=True,
        needs_local_scratch=True,
        for_pbs=True,
    ),
    "container": Template(
        summary="A program in a container image, one task for each GPU",
        example=Example(command=_TRAIN.command, files=_TRAIN.files),
        needs_gpus="always",
        launcher="srun",
        several_nodes=True,
        needs_containers=True,
    ),
    "jupyter": Template(
        summary="JupyterLab on a compute node",
        example=Example(packages=("jupyterlab", *_TORCH)),
        time="03:00:00",
        for_pbs=True,
    ),
}
