"""Lightning starts no workers under Slurm: it takes each task for one, and checks their number."""

import re

from hpcguide.jobs.check.launchers import count, number, step_shape
from hpcguide.jobs.check.report import Findings, Request
from hpcguide.jobs.check.runs import Run
from hpcguide.jobs.check.slurm.settings import Settings
from hpcguide.jobs.check.spelling import counted

# As LightningCLI and Hydra spell the trainer's arguments.
_ARGUMENT = re.compile(r" (?:--|\+{0,2})trainer\.(devices|num_nodes)[= ](\S+)")
# Ways to make Lightning ignore Slurm, or to run it in another job.
_IGNORES_SLURM = re.compile(r"unset [^\n]{0,200}SLURM_|-u SLURM_|SLURM_(JOB_NAME|NTASKS\w{0,9})=")
_OTHER_LAUNCHER = re.compile(r"torchrun|torch\.distributed|accelerate launch|hydra/launcher|mpirun")


def check_lightning(
    text: str, runs: list[Run], settings: Settings, request: Request, findings: Findings
) -> None:
    if "trainer." not in text or request.job_name in ("bash", "interactive"):
        return
    if _IGNORES_SLURM.search(text):
        return
    # Only the innermost program of each command counts, not its wrappers.
    trainers = {run.line: run for run in runs if _ARGUMENT.search(" ".join(run.words))}
    for run in trainers.values():
        if run.program in ("echo", "sbatch") or _OTHER_LAUNCHER.search(" ".join(run.call.words)):
            continue
        if fault := _fault(run, settings, request):
            findings.add("lightning-layout", run.line, *fault)


def _fault(run: Run, settings: Settings, request: Request) -> tuple[str, str] | None:
    told = {name: count(value, request) for name, value in _ARGUMENT.findall(" ".join(run.words))}
    devices, step = told.get("devices"), run.step or {}
    if "unknown" in step:
        return None
    per_device = f"Use --ntasks-per-node={devices or 'GPUS'}"
    tasks = number(step["ntasks"]) if "ntasks" in step else settings.values.get("ntasks")
    if (tasks or 1) > 1 and "ntasks-per-node" not in {*settings.arguments, *step}:
        message = f"Lightning refuses a job with --ntasks={tasks} and no --ntasks-per-node"
        return message, f"{per_device}, and --cpus-per-task for cores."
    if run.step is None:
        # With no count of tasks in the job, Lightning starts one node's workers itself.
        has_tasks = "ntasks" in settings or "ntasks-per-node" in settings
        if (told.get("num_nodes") or 1) > 1 or (has_tasks and (devices or 1) > 1):
            message = "Lightning waits for one Slurm task per device, but only one process starts"
            return message, f"{per_device}, and put srun in front."
        return None
    nodes, per_node = step_shape(step, request)
    if devices and per_node and devices != per_node:
        message = (
            f"Lightning needs a task for each of a node's {counted(devices, 'device')}, "
            f"but srun starts {per_node}"
        )
        return message, f"{per_device}."
    if nodes and (expected := told.get("num_nodes")) and expected != nodes:
        message = f"Lightning expects {counted(expected, 'node')}, but starts on {nodes}"
        return message, 'Set num_nodes to "$SLURM_JOB_NUM_NODES".'
    return None
