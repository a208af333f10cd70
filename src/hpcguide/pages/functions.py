"""The functions that a page's Jinja may call."""

import functools
import re
from typing import Any, NamedTuple

from hpcguide.clusters import Profile
from hpcguide.clusters.facts import graded_facts
from hpcguide.clusters.hosts import expand
from hpcguide.clusters.units import Minutes
from hpcguide.errors import HpcguideError
from hpcguide.failures.catalogue import failures, waits
from hpcguide.jobs import torch_builds
from hpcguide.jobs.catalog import TEMPLATES
from hpcguide.jobs.check import check_script
from hpcguide.jobs.chunks import select, walltime
from hpcguide.jobs.render import Job, render_job
from hpcguide.jobs.sizing import Wish, size
from hpcguide.lab.topology import Topology
from hpcguide.pages import glance

_USUAL_QUEUE_FORMAT = "%i %P %j %u %t %M %D %R"
_QUEUE_TITLES = {
    "a": "ACCOUNT", "b": "TRES_PER_NODE", "C": "CPUS", "D": "NODES", "i": "JOBID", "j": "NAME",
    "L": "TIME_LEFT", "M": "TIME", "m": "MIN_MEMORY", "N": "NODELIST", "P": "PARTITION",
    "R": "NODELIST(REASON)", "r": "REASON", "t": "ST", "u": "USER",
}  # fmt: skip


def job(template: str, cluster: Profile, **options: Any) -> Job:
    """A job template, as `hpcguide new` gives it to the example user who has done the guide."""
    account = cluster.account.example if cluster.account else None
    if not TEMPLATES[template].needs_containers:
        options.setdefault("env", guides_environment(cluster))
    return render_job(template, cluster, account=account, **options)


def guides_environment(cluster: Profile) -> str:
    """What the guide has had its reader build, as `--env` names it."""
    return "container" if cluster.containers and cluster.containers.runtime == "enroot" else ".venv"


def grants(template: str, cluster: Profile, **options: Any) -> bool:
    """Whether the cluster has what a template asks for. A small one may have no second GPU."""
    try:
        job(template, cluster, **options)
    except HpcguideError:
        return False
    return True


def gpus_of(script: Job) -> int:
    """Over all its nodes. In a training job, that is the number of ranks."""
    return check_script(script.script).request.gpus or 0


def least_time(cluster: Profile, time: str) -> str:
    """This time, or the site's shortest job if that is longer."""
    rule = cluster.rules.min_time
    return str(rule.time) if rule and Minutes.parse(time) < rule.time else time


class Request(NamedTuple):
    """Options for salloc, srun or qsub. On a page they print as two lines of a command."""

    where: list[str]
    what: list[str]
    gpus: int

    @property
    def options(self) -> list[str]:
        return self.where + self.what

    def __str__(self) -> str:
        return f"{' '.join(self.where)} \\\n  {' '.join(self.what)}"


def request(
    cluster: Profile,
    time: str = "00:30:00",
    *,
    account: str | None = None,
    gpus: int = 1,
    nodes: int = 1,
    gpu_type: str | None = None,
    partition: str | None = None,
) -> Request:
    """A request for the usual share of a node, raised to the least that the site gives."""
    template = TEMPLATES["gpu" if gpus else "cpu"]
    account = (account or cluster.account.example) if cluster.account else None
    count = None if gpus == 1 else gpus
    wish = Wish(nodes=nodes, gpus=count, gpu_type=gpu_type, partition=partition)
    if cluster.pbs:
        chunks = select(template, cluster, wish)
        where = [f"-P {account}"] if account else []
        where += [f"-q {chunks.queue}", f"-l walltime={walltime(time)}"]
        what = [f"-l select={chunks.select}", *["-l place=scatter"] * (nodes > 1)]
        return Request(where, what, chunks.gpus)
    share, time = size(template, cluster, wish), least_time(cluster, time)
    values = {"account": account, "partition": share.partition, "qos": share.qos, "time": time}
    what = [f"--nodes={nodes}", "--ntasks-per-node=1"] if nodes > 1 else []
    what = what or (["--nodes=1"] if cluster.rules.whole_nodes else [])
    what += [share.gpu_option] if share.gpu_option else []
    what += [f"--cpus-per-task={share.cpus_per_task}"]
    what += [f"--mem={share.memory}"] if share.memory else []
    where = [f"--{name}={value}" for name, value in values.items() if value]
    return Request(where, what, share.gpus)


def opens_on_node(cluster: Profile) -> bool | None:
    """Whether salloc opens its shell on the compute node. None if no source says."""
    slurm = cluster.slurm
    if slurm and slurm.assumes("salloc_opens_on_node"):
        return None
    return not slurm or slurm.salloc_opens_on_node


def queue_titles(cluster: Profile) -> str:
    """The first line of squeue's output, with `...` for a column that we have no title for."""
    layout = (cluster.slurm and cluster.slurm.queue_format) or _USUAL_QUEUE_FORMAT

    def title(field: re.Match[str]) -> str:
        return _QUEUE_TITLES.get(field[2], "...")[: int(field[1]) if field[1] else None]

    return re.sub(r"%\.?([0-9]*)([A-Za-z])", title, layout).strip()


def slot(name: str) -> str:
    """What a page's `name()` leaves in its text, for the site to fill in. The runner needs none."""
    return f"<!-- {name.replace('_', ' ')} -->"


_SLOTS = (
    *("blocks_by_level", "command_reference", "live_runs"),
    *("log_matcher", "own_names", "template_picker"),
)
PAGE_FUNCTIONS: dict[str, Any] = {
    **{name: functools.partial(slot, name) for name in _SLOTS},
    **{each.__name__: each for each in (job, grants, request, guides_environment)},
    **{each.__name__: each for each in (gpus_of, least_time, glance.smallest_gpu_job)},
    **{each.__name__: each for each in (glance.clusters_by_need, glance.clusters_by_account)},
    **{each.__name__: each for each in (glance.gpu_counts, glance.longest_job)},
    **{each.__name__: each for each in (glance.internet_in_jobs, glance.node_owners)},
    **{each.__name__: each for each in (glance.standing, glance.standings)},
    **{each.__name__: each for each in (opens_on_node, queue_titles, failures, waits)},
    "hosts": expand,
    "facts": graded_facts,
    "lab": Topology.of,
    "torch": torch_builds,
}
