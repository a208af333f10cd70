"""Where this process is: on which cluster, in which job, with how many GPUs."""

import re
import shutil
import socket
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hpcguide.clusters import Profile
from hpcguide.clusters.hosts import expand
from hpcguide.errors import InputError, choices_hint
from hpcguide.evidence.records import shape_in_words
from hpcguide.pages.requests import grants, request

_ACCOUNT_VARIABLES = ("SALLOC_ACCOUNT", "SBATCH_ACCOUNT", "SLURM_ACCOUNT")


@dataclass(frozen=True)
class Allocation:
    """`nodes` are in the job's order, and `gpus` and `cpus` are for each."""

    scheduler: str
    job: str
    nodes: tuple[str, ...]
    here: str
    gpus: int
    cpus: int

    def __str__(self) -> str:
        return shape_in_words(len(self.nodes), self.gpus)

    def part(self, count: int) -> list[str]:
        """That many of the nodes, this one among them."""
        others = [node for node in self.nodes if node != self.here][: count - 1]
        return [node for node in self.nodes if node == self.here or node in others]


def suggested_allocation(profile: Profile) -> Allocation:
    """What to plan for outside a job. Nothing runs in it."""
    return Allocation(profile.scheduler, "", ("first", "second"), "first", gpus=2, cpus=2)


def find_allocation(env: Mapping[str, str]) -> Allocation | None:
    """The job that this process belongs to. `here` is empty if salloc left it on a login node."""
    if env.get("SLURM_JOB_ID") and env.get("SLURM_JOB_NODELIST"):
        try:
            nodes = tuple(expand(env["SLURM_JOB_NODELIST"]))
        except ValueError as error:
            raise InputError(f"SLURM_JOB_NODELIST: {error} Let Slurm set it.") from None
        counts = re.findall(r"(?:^|,)(\d+)", env.get("SLURM_JOB_CPUS_PER_NODE", ""))  # 8(x2),4
        granted = env.get("SLURM_GPUS_ON_NODE", "")
        # Where Slurm does not hide them, nvidia-smi also lists other people's GPUs.
        gpus = int(granted) if granted.isdecimal() else _named_gpus(env)
        in_all = env.get("SLURM_GPUS", "").rpartition(":")[2]
        if gpus and in_all.isdecimal() and int(in_all) != gpus * len(nodes):
            raise InputError("This job's nodes differ in their GPUs. Ask for some on each node.")
        here, cpus = env.get("SLURMD_NODENAME", ""), min(map(int, counts), default=1)
        return Allocation("slurm", env["SLURM_JOB_ID"], nodes, here, gpus, cpus)
    if env.get("PBS_JOBID") and env.get("PBS_NODEFILE"):
        try:  # A node is listed once for each MPI process, and the job's shell is on the first.
            nodes = tuple(dict.fromkeys(Path(env["PBS_NODEFILE"]).read_text().split()))
        except (OSError, ValueError):
            nodes = ()
        if not nodes:
            raise InputError(
                "PBS_NODEFILE names no list of nodes. Run this on the job's first node."
            )
        cpus = int(env["NCPUS"]) if env.get("NCPUS", "").isdecimal() else 1
        number = env["PBS_JOBID"].partition(".")[0]
        return Allocation("pbs", number, nodes, nodes[0], _named_gpus(env), cpus)
    return None


def _named_gpus(env: Mapping[str, str]) -> int:
    names = env.get("CUDA_VISIBLE_DEVICES", "").split(",")
    return sum(name.isdecimal() or name.startswith(("GPU-", "MIG-")) for name in names)


def gpus_of_machine(env: Mapping[str, str]) -> int:
    listed = len(re.findall(r"^GPU \d+:", ask("nvidia-smi", "--list-gpus"), re.MULTILINE))
    return min(listed, _named_gpus(env)) if "CUDA_VISIBLE_DEVICES" in env else listed


def has_scheduler() -> bool:
    return any(shutil.which(command) for command in ("sbatch", "qsub"))


def find_cluster(
    name: str | None, clusters: Mapping[str, Profile], env: Mapping[str, str]
) -> Profile | None:
    """The cluster that was named, unless this is plainly another; or else the one that this is."""
    if name and name not in clusters:
        raise InputError(f"There is no handbook for {name!r}. {choices_hint(name, clusters)}")
    found = _detect(clusters, env)
    if name and found and not _same_site(clusters[name], clusters[found]):
        raise InputError(f"This is {found}, not {name}. Leave the name out, or log in to {name}.")
    return clusters.get(name or found or "")


def is_recognised(
    profile: Profile,
    allocation: Allocation,
    clusters: Mapping[str, Profile],
    env: Mapping[str, str],
) -> bool:
    """Whether anything but the user's word says that this job is on that cluster."""
    known = {host for group in profile.nodes.values() for host in expand(group.hosts)}
    if known.issuperset(node.partition(".")[0] for node in allocation.nodes):
        return True
    if profile.pbs:
        servers = {profile.pbs.server, *(route.server for route in profile.pbs.routes.values())}
        return not servers.isdisjoint(env.get("PBS_JOBID", "").split(".")[1:2])
    found = _detect(clusters, env)
    return found is not None and _same_site(profile, clusters[found])


def _detect(clusters: Mapping[str, Profile], env: Mapping[str, str]) -> str | None:
    line = re.search(r"^ClusterName *= *(\S+)", ask("scontrol", "show", "config"), re.MULTILINE)
    if name := (line[1] if line else env.get("SLURM_CLUSTER_NAME", "")).lower():
        aliased = (own for own, profile in clusters.items() if profile.is_called(name))
        return name if name in clusters else next(aliased, None)
    # PBS has no name for a cluster, so go by this machine's.
    host = socket.gethostname().partition(".")[0]
    found = [
        name
        for name, profile in clusters.items()
        for hosts in (profile.login.nodes, *(group.hosts for group in profile.nodes.values()))
        if profile.scheduler != "slurm" and shutil.which("qsub") and host in expand(hosts)
    ]
    return found[0] if len(set(found)) == 1 else None


def _same_site(one: Profile, other: Profile) -> bool:
    """A site's own profile may extend a built-in one under another name."""
    return one.login.host == other.login.host


def find_account(given: str | None, profile: Profile, env: Mapping[str, str]) -> str | None:
    if not (given or profile.account):
        return None
    charged = env.get("SLURM_JOB_ACCOUNT", "")
    if profile.account and profile.account.prefixes:
        # Such sites book a job under ACCOUNT_gpu, which a job with no GPU may not name.
        charged = re.sub(r"_[cg]pu$", "", charged)
    account = given or charged or next(filter(None, map(env.get, _ACCOUNT_VARIABLES)), None)
    if account and not re.fullmatch(r"\w[\w.+-]{0,199}", account, re.ASCII):
        raise InputError(f"{account[:200]!r} is no account. Give yours with --account.")
    return account


def how_to_allocate(profile: Profile, account: str | None) -> str:
    """The request that lets most checks run, or a smaller one if the cluster has no such nodes."""
    wanted = request(profile, "01:00:00", account=account)
    for template, nodes in (("multi-gpu", 1), ("multi-node", 2)):
        if grants(profile, template):
            gpus = max(2, request(profile, nodes=2).gpus)  # All of a node, where it takes that.
            wanted = request(profile, "01:00:00", account=account, nodes=nodes, gpus=gpus)
    return " ".join(["salloc" if profile.scheduler == "slurm" else "qsub -I", *wanted.options])


def ask(*command: str) -> str:
    """What a short command prints, or nothing if it is missing or fails."""
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=30,
            start_new_session=True,  # Out of the reach of a second Ctrl-C.
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if result.returncode else result.stdout
