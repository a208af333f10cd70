"""A request in PBS's words: a routing queue, and one chunk for each node."""

import re
from dataclasses import dataclass

from hpcguide.clusters import Profile
from hpcguide.clusters.hosts import expand
from hpcguide.clusters.model import NodeGroup
from hpcguide.clusters.units import Minutes
from hpcguide.errors import InputError, choices_hint
from hpcguide.jobs.catalog import Template
from hpcguide.jobs.sizing import Wish, gpu_count, gpu_kind, share_of


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The values of a script's directives. `gpus` is for each node."""

    queue: str
    select: str
    nodes: int
    gpus: int
    gpu_type: str | None


def select(template: Template, profile: Profile, wish: Wish) -> Selection:
    """As `sizing.size`, with the partition naming a routing queue."""
    assert profile.pbs
    routes = profile.pbs.routes
    queue = next(iter(routes)) if wish.partition is None else wish.partition
    if queue not in routes:
        hint = choices_hint(queue, routes)
        raise InputError(
            f"{profile.name} takes no jobs in a queue {queue!r}. {hint}", option="partition"
        )
    kind = None if wish.gpus == 0 else gpu_kind(profile, wish.gpu_type, None)
    group = _commonest(profile, routes[queue].partitions, kind, wish.gpus or 1)
    gpus = gpu_count(template, profile, kind, wish, group, []) if kind else 0
    cpus, memory = share_of(template, profile, kind, gpus, wish, group, [])
    chunk = [f"ngpus={gpus}"] if gpus else []
    # Where the site fixes the share, the checker refuses any other that is asked for.
    if not (gpus and profile.pbs.fixed_gpu_share) or wish.cpus or wish.memory:
        chunk += [f"ncpus={cpus}", f"mem={str(memory).lower()}b"]
    request = ":".join([str(wish.nodes), *chunk])
    return Selection(queue=queue, select=request, nodes=wish.nodes, gpus=gpus, gpu_type=kind)


def _commonest(
    profile: Profile, partitions: tuple[str, ...], kind: str | None, gpus: int
) -> NodeGroup:
    """The usual node for such a job. If these queues have none, the checker will say so."""
    behind = [profile.nodes[name] for each in partitions for name in profile.partitions[each].nodes]

    def fit(group: NodeGroup) -> tuple[bool, bool, bool, int]:
        suits = kind in group.gpus if kind else not group.gpus
        return (
            suits,
            group in behind,
            group.gpus.get(kind or "", 0) >= gpus,
            len(expand(group.hosts)),
        )

    return max(profile.nodes.values(), key=fit)


def usual_time(template: Template, profile: Profile, selection: Selection) -> str:
    """The template's time, or the next whole hour that a queue for so many GPUs takes."""
    assert profile.pbs
    gpus = selection.nodes * selection.gpus
    queues = (profile.partitions[name] for name in profile.pbs.routes[selection.queue].partitions)
    floors = [
        queue.longer_than or 0
        for queue in queues
        if (queue.min_gpus or 0) <= gpus <= (queue.max_gpus or gpus)
        and any(bool(profile.nodes[name].gpus) == bool(gpus) for name in queue.nodes)
    ]
    floor = min(floors, default=0)
    return template.time if Minutes.parse(template.time) > floor else f"{floor // 60 + 1:02}:00:00"


def walltime(time: str) -> str:
    """PBS counts no days, so D-HH[:MM[:SS]] becomes hours. The checker judges other forms."""
    match = re.fullmatch(r"([0-9]+)-([0-9]+)(:[0-9]+)?(:[0-9]+)?", time)
    if not match:
        return time
    return f"{int(match[1]) * 24 + int(match[2]):02}{match[3] or ':00'}{match[4] or ':00'}"
