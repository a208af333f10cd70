"""Hold what a script launches against what it asks for."""

import re

from hpcguide.jobs.check.commands import Program
from hpcguide.jobs.check.launchers import Launch, count, find_launch, number, step_shape
from hpcguide.jobs.check.report import Findings, Request
from hpcguide.jobs.check.shell import DEFERRED
from hpcguide.jobs.check.spelling import counted, quoted

_RANK = r"\{?(SLURM_(?:NODEID|PROCID))\b"
_LOOPBACK = re.compile(r"(localhost|127\.[0-9.]+|0\.0\.0\.0|\[?::1\]?)(:.*)?")
_SUBMIT_HOST = re.compile(r"[$\0]\{?(SLURM_SUBMIT_HOST|PBS_O_HOST)\b")
_OLD_TORCH = re.compile(r"torch(?:-gpu)?(?:/py3)?[-/=_]{0,2}v?1\.[0-9]", re.IGNORECASE)
_DASHED_OPTION = re.compile("[\u2013\u2014\u2212]-?[A-Za-z]")
_INSIDE_THE_TASK = "srun bash -c 'torchrun --node-rank=\"$SLURM_NODEID\" ...'"


def check_launches(program: Program, request: Request, findings: Findings) -> None:
    launches = [launch for call in program.calls if (launch := find_launch(call))]
    names = {assignment.name for assignment in program.assignments}
    # torchrun takes each of its options from a PET_ variable too.
    from_variables = any(name.startswith("PET_") for name in names)
    # Another command may be what starts this script, or the launcher, on the other nodes.
    spreads = any(
        call.program in ("ssh", "pdsh", "mpirun", "mpiexec")
        or (call.program == "srun" and re.search(r"\$\{?(0|BASH_SOURCE)", " ".join(call.words)))
        for call in program.calls
    ) or any(launch.step is not None for launch in launches)
    shares_gpus = len(launches) > 1 or "CUDA_VISIBLE_DEVICES" in names
    for launch in launches:
        if from_variables:
            launch = launch._replace(complete=False)
        if launch.step is not None:
            _check_step(launch, launch.step, request, findings)
        elif not spreads:
            _check_batch_shell(launch, request, findings)
        check_workers(launch, request, shares_gpus, findings)


def check_arguments(program: Program, findings: Findings) -> None:
    """Find options whose hyphens a word processor has joined into a dash."""
    for call in program.calls:
        words = () if call.program in ("echo", "printf") else call.command.words
        if word := next((word for word in words if _DASHED_OPTION.match(word)), None):
            message = f"{quoted(word)} starts with U+{ord(word[0]):04X}, so it is no option"
            findings.add("misread-character", call.command.line, message, "Retype it with - or --.")


def _check_batch_shell(launch: Launch, request: Request, findings: Findings) -> None:
    command = launch.call.command
    if (request.nodes or 1) > 1 and command.certain:
        findings.add(
            "launcher-without-srun",
            command.line,
            f"without srun, {launch.name} starts on only 1 of the job's {request.nodes} nodes",
            "Put srun in front of it, with one task per node.",
        )
    elif request.max_nodes == 1 and (launch.number("nnodes") or 1) > 1:
        _wrong_node_count(launch, 1, findings)


def _check_step(launch: Launch, step: dict[str, str], request: Request, findings: Findings) -> None:
    line = launch.call.command.line
    nodes, per_node = step_shape(step, request)
    told = launch.options.get("nnodes")
    if not (nodes or per_node or step) and request.tasks:
        # Slurm chooses the nodes, so take the launcher's word for their number.
        expected = number(told) or (1 if launch.complete and not told else None)
        per_node = expected and -(-request.tasks // expected)
    each_task_is_a_node = told and (
        re.search("NTASKS|NPROCS", told)
        or (nodes and per_node and number(told) == nodes * per_node)
    )
    # A script may start one srun for each node, in a loop or in the background.
    in_parts = launch.call.command.background or not launch.call.command.certain
    if per_node and per_node > 1 and not each_task_is_a_node:
        findings.add(
            "launcher-per-task",
            line,
            f"srun starts {per_node} copies of {launch.name} on each node, "
            "and each starts its own workers on the same GPUs",
            f"Use --ntasks-per-node=1 with {launch.name}, or one task per GPU without it.",
        )
    elif nodes and per_node == 1 and number(told) not in (None, nodes) and not in_parts:
        _wrong_node_count(launch, nodes, findings)
    elif (nodes or 1) > 1 and ("standalone" in launch.options or (launch.complete and not told)):
        message = f"each of the {nodes} nodes trains alone: {launch.name} is not told of the others"
        fix = "Give it --nnodes, --node-rank and --master-addr, and no --standalone."
        findings.add("launcher-layout", line, message, fix)
    if (
        (nodes or (not in_parts and number(told)) or 1) > 1
        and told
        and "standalone" not in launch.options
    ):
        _check_rendezvous(launch, findings)


def _wrong_node_count(launch: Launch, nodes: int, findings: Findings) -> None:
    told = counted(launch.number("nnodes") or 1, "node")
    message = f"{launch.name} expects {told}, but starts on {nodes}"
    fix = 'Take the number from Slurm: "$SLURM_JOB_NUM_NODES".'
    findings.add("launcher-layout", launch.call.command.line, message, fix)


def _check_rendezvous(launch: Launch, findings: Findings) -> None:
    line, options = launch.call.command.line, launch.options
    address = options.get("rdzv-endpoint") or options.get("master-addr")
    if _LOOPBACK.fullmatch(address) if address else launch.complete:
        where = quoted(address or "localhost")
        message = f"every node looks for the others at {where}, which is itself"
        fix = 'Name the first node: scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1'
        findings.add("rendezvous", line, message, fix)
    # Only the static backend uses the node rank.
    if options.get("rdzv-backend", "static") != "static":
        return
    rank = options.get("node-rank", "")
    fix = f"Let a shell inside each task read it: {_INSIDE_THE_TASK}"
    if early := re.search(rf"\${_RANK}", rank):
        message = f"the batch shell expands ${early[1]} once, before srun, so every node is rank 0"
        findings.add("early-expansion", line, message, fix)
    elif rank.startswith(DEFERRED) and not launch.inner_shell:
        message = (
            f"no shell expands the node rank, so it stays {quoted(rank.replace(DEFERRED, '$'))}"
        )
        findings.add("early-expansion", line, message, fix)
    elif number(rank) is not None or (launch.complete and not rank):
        message = f"every node takes the same node rank, {rank or 0}, so they never meet"
        findings.add("rendezvous", line, message, fix)


def check_workers(launch: Launch, request: Request, shares_gpus: bool, findings: Findings) -> None:
    command, step = launch.call.command, launch.step or {}
    gpus = gpus_per_node(request)
    if launch.step is not None:
        gpus = request.gpus_per_task or gpus
    if not gpus or any(name.startswith(("gpus", "gres", "unknown")) for name in step):
        return
    if launch.name == "accelerate":
        _check_processes(launch, request, gpus, findings)
    workers = launch.number("nproc-per-node")
    if launch.complete and "nproc-per-node" not in launch.options:
        workers = 1
    alone = command.certain and not command.background and not shares_gpus
    alone = alone and (launch.step is None or step_shape(step, request)[1] == 1)
    if workers and (workers > gpus or (workers < gpus and alone)):
        findings.add(
            "launcher-layout",
            command.line,
            f"{launch.name} starts {counted(workers, 'worker')} for {counted(gpus, 'GPU')}",
            "Start one per GPU, with --nproc-per-node=gpu.",
        )


def _check_processes(launch: Launch, request: Request, gpus: int, findings: Findings) -> None:
    """accelerate divides --num_processes among the machines."""
    total = count(launch.options.get("num-processes"), request)
    machines = count(launch.options.get("nnodes"), request) or int((request.nodes or 1) == 1)
    if not total or not machines or "cpu" in launch.options:
        return
    # Other shortfalls are often meant: a GPU is kept for a server, or a model spans several.
    if total > machines * gpus or (machines > 1 and total == gpus):
        findings.add(
            "launcher-layout",
            launch.call.command.line,
            f"--num_processes counts the whole job, so accelerate starts "
            f"{counted(total, 'worker')} for {counted(machines * gpus, 'GPU')}",
            f"Write --num_processes={machines * gpus}.",
        )


def check_old_launcher(text: str, program: Program, findings: Findings) -> None:
    if "torch.distributed.launch" not in text or _OLD_TORCH.search(text):
        return
    for call in program.calls:
        launch = find_launch(call) if "torch.distributed.launch" in call.words else None
        if launch and "use-env" not in launch.options:
            findings.add(
                "old-launcher",
                call.command.line,
                "torch.distributed.launch is deprecated, and since PyTorch 2.0 passes "
                "--local-rank, which a program that declares only --local_rank refuses",
                'Use torchrun, and read os.environ["LOCAL_RANK"] in the program.',
            )


def check_master(text: str, program: Program, findings: Findings) -> None:
    """Find a meeting point on the machine that the job was submitted from."""
    if "_HOST" not in text:
        return
    launches = [launch for call in program.calls if (launch := find_launch(call))]
    addresses = [
        (launch.options.get(name, ""), launch.call.command.line)
        for launch in launches
        for name in ("rdzv-endpoint", "master-addr")
    ]
    if not launches:  # A launcher sets MASTER_ADDR anew for its workers.
        last = {each.name: (each.value, each.line) for each in program.assignments}
        addresses = [last.get("MASTER_ADDR", ("", 0))]
    for address, line in addresses:
        if host := _SUBMIT_HOST.match(address):
            message = f"${host[1]} is the login node, where no rank listens for the others"
            fix = "Take the job's first node, with $(hostname) in the script itself."
            findings.add("rendezvous", line, message, fix)


def gpus_per_node(request: Request) -> int | None:
    """How many GPUs a node has, where that is certain."""
    if request.gpus_per_node:
        return request.gpus_per_node
    if request.gpus_per_task and request.tasks_per_node:
        return request.gpus_per_task * request.tasks_per_node
    return request.gpus if request.max_nodes == 1 or request.gpus == 1 else None
