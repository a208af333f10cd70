"""`hpcguide site live`: the choice of a run, and printing."""

import dataclasses
import os
import signal
import sys
import sysconfig
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

import click

from hpcguide.clusters import Profile
from hpcguide.errors import HpcguideError, InputError
from hpcguide.evidence.records import write_record
from hpcguide.jobs.check.spelling import counted
from hpcguide.live.allocation import (
    Allocation,
    find_account,
    find_allocation,
    find_cluster,
    gpus_of_machine,
    has_scheduler,
    how_to_allocate,
    is_recognised,
    suggested_allocation,
)
from hpcguide.live.guide import live_route
from hpcguide.live.machine.run import MachineRun
from hpcguide.live.machine.runner import Runner
from hpcguide.live.queueing import STOP_SIGNALS
from hpcguide.live.runs import AllocationRun, LiveRun, LoginRun
from hpcguide.live.scripts import Scripts
from hpcguide.live.steps import table
from hpcguide.live.workspace import Workspace
from hpcguide.pages.project import Project
from hpcguide.pages.sources import command

_REHEARSAL_RANKS = 2
_SHOWN_LINES = 40
_INTERRUPTED = 130
_MACHINE_TRANSCRIPT = ".cache/gpu.log"


@dataclasses.dataclass(frozen=True)
class Arguments:
    cluster: str | None
    account: str | None
    folder: Path | None
    prepare: bool
    dry_run: bool
    submit: bool
    rehearse: bool
    trust_name: bool


def validate(options: Arguments) -> int:
    """Returns the command's exit status."""
    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt)
    try:
        return _validate(Project(Path.cwd()), options)
    except KeyboardInterrupt:
        click.echo(
            "Interrupted. What this started has ended, and no evidence is written.", err=True
        )
        return _INTERRUPTED


def _interrupt(*_: object) -> NoReturn:
    for number in STOP_SIGNALS:  # A second Ctrl-C must not cut the clean-up short.
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _validate(project: Project, options: Arguments) -> int:
    # Our programs stop if they cannot use a GPU, unless this variable asks for the CPU.
    env = _users_environment() | {"HPCGUIDE_CPU": "1" if options.rehearse else "0"}
    allocation = find_allocation(env)
    profile = find_cluster(options.cluster, project.clusters, env)
    if profile:
        return _on_cluster(project, profile, allocation, options, env)
    names = f"{command(project.root, 'live')} CLUSTER, with one of {', '.join(project.clusters)}"
    if allocation or has_scheduler():
        raise InputError(f"Cannot tell which cluster this is. Name it: {names}.")
    if options.prepare:
        click.echo("There is no scheduler here, so nothing more needs preparing.", err=True)
        return 0
    gpus = _REHEARSAL_RANKS if options.rehearse else gpus_of_machine(env)
    if not gpus:
        raise HpcguideError(
            "This machine has no scheduler, and nvidia-smi lists no GPU. "
            f"To see what to ask a cluster for, run {names}."
        )
    has = counted(gpus, "CPU rank" if options.rehearse else "GPU")
    click.echo(f"No scheduler, {has}: this says nothing of any cluster.", err=True)
    if not options.dry_run:
        click.echo(f"All that its commands print goes to {_MACHINE_TRANSCRIPT}.", err=True)
    runner = Runner(gpus, env, rehearsal=options.rehearse)
    run = MachineRun(runner, options.folder, project.root / _MACHINE_TRANSCRIPT)
    return _carry_out(run, project, options)


def _on_cluster(
    project: Project,
    profile: Profile,
    allocation: Allocation | None,
    options: Arguments,
    env: Mapping[str, str],
) -> int:
    account = find_account(options.account, profile, env)
    request, live = how_to_allocate(profile, account), command(project.root, "live")
    if options.prepare:
        allocation = suggested_allocation(profile)
    elif options.dry_run and not (allocation and allocation.gpus):
        allocation = suggested_allocation(profile)
        click.echo(f"With no GPU at hand, this plans for what you get from: {request}", err=True)
    else:
        allocation = _usable(allocation, profile, options, request)
        if not (options.trust_name or is_recognised(profile, allocation, project.clusters, env)):
            raise InputError(
                f"Neither this scheduler's name nor these nodes' are {profile.title}'s, and the "
                "evidence would claim that cluster. If this really is it, add --trust-name."
            )
        if profile.account and not account and profile.scheduler == "slurm":
            raise InputError(f"Jobs on {profile.title} name an account. Give yours with --account.")
    route = live_route(project, profile.name)
    workspace = Workspace(route, account, options.folder, env)
    scripts = Scripts(
        profile, allocation, workspace, rehearsal=options.rehearse, may_submit=options.submit
    )
    if options.prepare:
        click.echo(f"Preparing for {profile.title}, in {workspace.root}.", err=True)
        status = _carry_out(LoginRun(route, workspace, scripts), project, options)
        folder = options.folder and f"{live} --folder {workspace.root.parent}"
        again = folder or live.removesuffix(" --")
        click.echo(f"Next, ask for GPUs and run {again} there:\n  {request}", err=True)
        return status
    run = AllocationRun(route, workspace, scripts)
    charged = f", account {account}" if account else ""
    click.echo(f"{profile.title}, {allocation}{charged}, in {workspace.root}.", err=True)
    if not run.preparation:
        advice = f"If that needs the internet, run {live} --prepare on a login node first."
        click.echo(f"The handbook's environment is built here. {advice}", err=True)
    return _carry_out(run, project, options)


def _usable(
    allocation: Allocation | None, profile: Profile, options: Arguments, request: str
) -> Allocation:
    advice = f"On {profile.title}, ask for GPUs and run this again there:\n  {request}"
    if not allocation:
        raise HpcguideError(f"This shell is in no allocation. {advice}")
    if allocation.scheduler != profile.scheduler:
        raise InputError(f"This is a {allocation.scheduler} job, so it is not on {profile.title}.")
    if options.submit and allocation.scheduler != "slurm":
        raise InputError("--submit works only with Slurm. Leave it out.")
    if not allocation.here:
        _move_to_node(allocation)
    if allocation.gpus:
        return allocation
    if options.rehearse:
        return dataclasses.replace(allocation, gpus=_REHEARSAL_RANKS)
    raise HpcguideError(f"This allocation has no GPU. {advice}")


def _move_to_node(allocation: Allocation) -> NoReturn:
    """Some sites' salloc stays on the login node. Start again, as a step on the first node."""
    step = ["--overlap", "--nodes=1", "--ntasks=1", f"--nodelist={allocation.nodes[0]}"]
    # With --disable-status, srun passes the first Ctrl-C on.
    srun = ["srun", *step, "--export=ALL", "--unbuffered", "--disable-status"]
    try:
        os.execvp("srun", [*srun, sys.executable, "-m", "hpcguide", *sys.argv[1:]])
    except OSError as error:
        raise HpcguideError(f"Cannot start srun ({error.strerror}). Leave any container.") from None


def _carry_out(run: LiveRun, project: Project, options: Arguments) -> int:
    steps = list(run.steps())
    if options.dry_run:
        for step in steps:
            click.echo(f"{step.name}\n{textwrap.indent(step.plan, '    ')}".rstrip())
        return 0
    outcomes, rows = [], []
    with run.opened():
        for step in steps:
            if step.is_check:
                click.echo(step.name, err=True)
            outcomes.append(outcome := step.take())
            if step.is_check or outcome.status != "passed":
                rows.append(outcome)
            if outcome.status == "failed":
                lines = [*outcome.output.strip().splitlines()[-_SHOWN_LINES:], outcome.detail]
                click.echo(textwrap.indent("\n".join(lines), "    "), err=True)
        click.echo("\n".join(["", *table(rows)]))
        record = run.finish(outcomes)
    if record:
        click.echo(f"Wrote {write_record(project.root, record)}. Commit it.", err=True)
    elif not options.prepare:
        why = "this was a rehearsal" if options.rehearse else "PyTorch did not compute on a GPU"
        click.echo(f"No evidence was written, since {why}.", err=True)
    return int(any(outcome.status == "failed" for outcome in outcomes))


def _users_environment() -> dict[str, str]:
    """Less hpcguide's own environment, whose Python would hide the one that has PyTorch."""
    if sys.prefix == sys.base_prefix or Path(sysconfig.get_path("platlib"), "torch").exists():
        return dict(os.environ)
    ours = Path(sys.prefix, "bin")
    folders = os.environ.get("PATH", os.defpath).split(os.pathsep)
    env = {**os.environ, "PATH": os.pathsep.join(each for each in folders if Path(each) != ours)}
    env.pop("VIRTUAL_ENV", None)
    return env
