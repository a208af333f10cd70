"""DeepSpeed's launcher, which reaches the other nodes by itself from a list of hosts."""

from hpcguide.jobs.check.launch import gpus_per_node
from hpcguide.jobs.check.launchers import count, launcher_options, step_shape
from hpcguide.jobs.check.report import Findings, Request
from hpcguide.jobs.check.runs import Run
from hpcguide.jobs.check.spelling import counted

_START_ONCE = "Start it once, without srun, and give --hostfile a line `NODE slots=GPUS` per node."


def check_deepspeed(runs: list[Run], request: Request, findings: Findings) -> None:
    for run in runs:
        if run.program != "deepspeed":
            continue
        options, complete = launcher_options(run.words[1:])
        workers = count(options.get("num-gpus") or options.get("num-accelerators"), request)
        gpus = gpus_per_node(request)
        if workers and gpus and workers > gpus:
            message = f"--num_gpus counts one node's GPUs, and the job has {gpus}, not {workers}"
            findings.add("launcher-layout", run.line, message, f"Write --num_gpus={gpus}.")
        if complete:
            _check_nodes(run, options, request, findings)


def _check_nodes(run: Run, options: dict[str, str], request: Request, findings: Findings) -> None:
    if run.step is not None:
        nodes, per_node = step_shape(run.step, request)
        # With --no_ssh, each node needs a launcher of its own.
        copies = (per_node or 1) * (1 if "no-ssh" in options else nodes or 1)
        if copies > 1 and run.certain:
            message = f"srun starts {copies} copies of deepspeed, and each starts the same workers"
            fix = "Use --ntasks-per-node=1." if "no-ssh" in options else _START_ONCE
            findings.add("launcher-per-task", run.line, message, fix)
    elif (request.nodes or 1) > 1 and run.certain and not options.keys() & {"hostfile", "H"}:
        nodes_held = counted(request.nodes or 1, "node")
        message = f"with no --hostfile, deepspeed uses only 1 of the job's {nodes_held}"
        fix = "Give --hostfile a file with a line `NODE slots=GPUS` for each node."
        findings.add("idle-nodes", run.line, message, fix)
