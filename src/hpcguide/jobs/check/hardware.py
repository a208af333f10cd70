"""Nodes and GPUs that a job holds and cannot use, or uses and does not hold."""

import re

from hpcguide.jobs.check.report import Findings, Request
from hpcguide.jobs.check.runs import CONTAINERS, PYTHON, Run
from hpcguide.jobs.check.spelling import quoted

# Any of these may put work on the other nodes, or has a rule of its own.
_SPREADS = re.compile(
    r"\b(srun|ssh|pdsh|pbsdsh|pbs_tmrsh|mpi(run|exec)|aprun|ibrun|horovodrun|ray|dask|parallel"
    r"|torchrun|torch\.distributed|accelerate|deepspeed|host_?file|\w*NODE(LIST|FILE))\b"
    r"|trainer\.num_nodes"
)
# Images for AMD's GPUs bring their own libraries, and need no option.
_GPU_BY_OTHER_MEANS = re.compile(r"(APPTAINER|SINGULARITY)_NV|--nv|rocm|rocr|rccl|lumi", re.I)
_TAKES_VALUE = ("-B", "--bind", "--env", "--env-file", "-H", "--home", "--overlay", "--pwd")
_WANTS_GPU = re.compile(
    r"(?<= )((--)?([a-z_]{1,20}\.)?(device|accelerator)[= ](cuda(:[0-9]+)?|gpu)|--nv)(?!\S)"
)


def check_idle_nodes(runs: list[Run], request: Request, findings: Findings) -> None:
    if (request.nodes or 1) == 1:
        return
    # Another script, or a command in an unknown variable, may do anything.
    if any(_SPREADS.search(" ".join(run.words)) or _is_opaque(run) for run in runs):
        return
    if programs := [run for run in runs if _runs_python(run)]:
        findings.add(
            "idle-nodes",
            programs[-1].line,
            f"python starts on only 1 of the job's {request.nodes} nodes",
            "Ask for one node, or start it on each, as `hpcguide new multi-node` does.",
        )


def _is_opaque(run: Run) -> bool:
    if run.program in ("bash", "sh", "source", "."):
        return not (run.call.script or run.words[-1].endswith(("activate", "conda.sh", "bashrc")))
    return run.words[0].startswith(("$", "./")) and not PYTHON.fullmatch(run.program)


def _runs_python(run: Run) -> bool:
    if not PYTHON.fullmatch(run.program) or {"pip", "venv"} & {*run.words[1:3]}:
        return False
    return "-m" in run.words or any(word.endswith(".py") for word in run.words)


def _has_gpus(request: Request) -> bool:
    return bool(request.gpus or request.gpus_per_node or request.gpus_per_task)


def check_containers(text: str, runs: list[Run], request: Request, findings: Findings) -> None:
    if not _has_gpus(request) or not any(name in text for name in CONTAINERS):
        return
    # Where one command has the option, the others most often prepare data.
    code = "\n".join(line for line in text.split("\n") if not line.lstrip().startswith("#"))
    if _GPU_BY_OTHER_MEANS.search(code):
        return
    for run in runs:
        if run.program not in CONTAINERS or not {"exec", "run"} & {*run.words[1:4]}:
            continue
        # A bare shell's work is not seen, and sites that teach that form add the option.
        bare_shell = re.search(r" (/bin/)?bash( [0-9]?>|$)", " ".join(run.words))
        if not bare_shell and not _may_hide_options(run.words):
            findings.add(
                "container-without-gpu",
                run.line,
                "without --nv, the container lacks the node's GPU driver, unless the site adds it",
                f"Write {run.program} {'exec' if 'exec' in run.words[1:4] else 'run'} --nv.",
            )


def _may_hide_options(words: list[str]) -> bool:
    """Whether options may come from a variable before the image, or from a running instance."""
    for before, word, following in zip(words, words[1:], words[2:], strict=False):
        if word.startswith("instance://"):
            return True
        if word.endswith((".sif", ".simg", ".img")) or word.startswith("docker://"):
            return False
        is_value = before in _TAKES_VALUE or PYTHON.fullmatch(following)
        if re.fullmatch(r"\$\{?\w+(\[@\])?\}?", word) and not is_value:
            return True
    return False


def check_gpu_request(
    runs: list[Run], request: Request, option: str, fix: str, findings: Findings
) -> None:
    """`option` is the scheduler's way to ask for GPUs."""
    if _has_gpus(request):
        return
    for run in runs:
        starts_work = run.program in (*CONTAINERS, "torchrun", "accelerate", "deepspeed")
        if not (starts_work or PYTHON.fullmatch(run.program)):
            continue
        if wanted := _WANTS_GPU.search(" ".join(run.words)):
            message = f"{quoted(wanted[0])} needs a GPU, and the job asks for none"
            findings.add("no-gpu-requested", run.line, message, fix, unless=option)
            return
