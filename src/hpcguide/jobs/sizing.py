"""Fill in what a user leaves open, from the profile: partition, QoS, CPUs and memory.

Whether the cluster would grant the result is the checker's question, not this module's.
"""

import math
from dataclasses import dataclass, replace

from hpcguide.clusters import Profile
from hpcguide.clusters.hosts import expand
from hpcguide.clusters.model import NodeGroup, Qos
from hpcguide.clusters.units import Mebibytes, Minutes
from hpcguide.errors import HpcguideError, InputError, choices_hint
from hpcguide.jobs.catalog import Template

_CPUS_WITHOUT_GPU = 4


@dataclass(frozen=True, kw_only=True)
class Wish:
    """What a user asks for. `gpus`, `cpus` and `memory` are for each node; None is left to us."""

    nodes: int = 1
    gpus: int | None = None
    gpu_type: str | None = None
    partition: str | None = None
    cpus: int | None = None
    memory: Mebibytes | None = None
    qos: str | None = None


@dataclass(frozen=True, kw_only=True)
class Resources:
    """The values of a script's directives. `gpus` and `memory` are for each node.

    `memory` is None where the site fixes it.
    """

    partition: str | None
    qos: str | None
    nodes: int
    tasks_per_node: int
    gpus: int
    gpu_type: str | None
    gpu_option: str | None
    cpus_per_task: int
    memory: str | None


def size(template: Template, profile: Profile, wish: Wish) -> Resources:
    partition = wish.partition
    others = profile.lists.partitions.also if profile.lists.partitions else ()
    if partition and partition in others and partition not in profile.partitions:
        # It has no table, so size the job as for the one that it is named after, if any.
        kin = (name for name in profile.partitions if partition.startswith(name))
        like = replace(wish, partition=max(kin, key=len, default=None))
        return replace(size(template, profile, like), partition=partition)
    if partition is not None and partition not in profile.partitions:
        hint = choices_hint(partition, profile.partitions)
        if profile.rules.routes_jobs:
            hint = "Leave it out: the site chooses one."
        raise InputError(
            f"{profile.name}'s profile has no partition {partition!r}. {hint}", option="partition"
        )
    _check_rules(profile, wish)
    kind = None if wish.gpus == 0 else gpu_kind(profile, wish.gpu_type, partition)
    place, group = _place(template, profile, kind, wish)
    if kind and kind not in group.gpus:
        names = " or ".join(f"--partition {name}" for name in profile.partitions_with(kind))
        advice = f"Add {names}." if names else "Choose another type."
        raise HpcguideError(
            f"No partition that a job gets by itself has {kind} GPUs. {advice}", option="partition"
        )
    limits = _limits(profile, place, wish.qos)
    gpus = gpu_count(template, profile, kind, wish, group, limits) if kind else 0
    cpus, memory = share_of(template, profile, kind, gpus, wish, group, limits)
    tasks = gpus if template.launcher == "srun" else 1
    if (wish.cpus or 0) % tasks:
        raise InputError(
            f"--cpus is shared among {tasks} tasks. Give a multiple of {tasks}.", option="cpus"
        )
    return Resources(
        partition=partition if profile.rules.routes_jobs else place,
        qos=wish.qos or _qos(profile, place),
        nodes=wish.nodes,
        tasks_per_node=tasks,
        gpus=gpus,
        gpu_type=kind,
        gpu_option=profile.gpu_option(kind, gpus) if kind else None,
        cpus_per_task=max(1, cpus // tasks),
        memory=None if profile.rules.fixed_memory else "0" if template.whole_node else str(memory),
    )


def _check_rules(profile: Profile, wish: Wish) -> None:
    if wish.memory and profile.rules.fixed_memory:
        share = profile.gpus[profile.defaults.gpu].memory.rounded
        raise HpcguideError(
            f"On {profile.name}, each GPU comes with {share}. Leave out --mem.", option="mem"
        )
    if wish.gpus == 0 and (rule := profile.rules.gpu_required):
        there = f" Jobs without are submitted from {rule.elsewhere}." if rule.elsewhere else ""
        raise HpcguideError(
            f"Our scripts for {profile.name} need a GPU: leave out --gpus.{there}", option="gpus"
        )


def _groups(profile: Profile, partition: str) -> list[NodeGroup]:
    return [profile.nodes[name] for name in profile.partitions[partition].nodes]


def gpu_kind(profile: Profile, asked: str | None, partition: str | None) -> str:
    offered = list(profile.gpus)
    if partition:
        offered = list({kind: 0 for group in _groups(profile, partition) for kind in group.gpus})
    if not offered:
        raise HpcguideError(
            f"{partition} has no GPUs. Use the cpu template, or --gpus 0.", option="partition"
        )
    if asked is None:
        return profile.defaults.gpu if profile.defaults.gpu in offered else offered[0]
    kinds = profile.gpu_types(asked) or profile.gpu_types(asked.lower())
    if not kinds:
        was = profile.retired_gpus.get(asked)
        raise InputError(
            f"{profile.name} has no GPU type {asked!r}{f' ({was} once had it)' if was else ''}. "
            + choices_hint(asked, profile.gpus),
            option="gpu-type",
        )
    usable = [kind for kind in offered if kind in kinds]
    if not usable:
        raise HpcguideError(
            f"{partition} has no {asked} GPUs. It has: {', '.join(offered)}.", option="gpu-type"
        )
    if len(usable) > 1:
        raise InputError(
            f"{asked!r} could be {' or '.join(usable)}. Name one of them.", option="gpu-type"
        )
    return usable[0]


def _place(
    template: Template, profile: Profile, kind: str | None, wish: Wish
) -> tuple[str, NodeGroup]:
    """The first partition that has such nodes, or else the nearest, and its commonest node."""

    def fit(place: tuple[str, NodeGroup]) -> tuple[int, bool, int, bool, bool]:
        name, group = place
        queue = profile.partitions[name]
        enough = (
            min(wish.gpus or template.gpus, group.gpus.get(kind, 0)) if kind else not group.gpus
        )
        takes_qos = not (wish.qos and queue.allowed_qos) or wish.qos in queue.allowed_qos
        most = filter(None, (len(expand(group.hosts)), queue.node_count, queue.max_nodes))
        large_enough = group.cpus >= (wish.cpus or 0) and group.memory >= (wish.memory or 0)
        # Many a site's default partition is a short one, for debugging.
        times = [queue.max_time, *(qos.max_time for qos in _limits(profile, name, wish.qos))]
        long_enough = min(filter(None, times)) >= Minutes.parse(template.time)
        return enough, takes_qos, min(wish.nodes, *most), large_enough, long_enough

    usual = [profile.default_partition, *profile.usual_partitions]
    names = [wish.partition] if wish.partition else usual
    places = [
        (name, group)
        for named in filter(None, names)
        for name in [(not kind and profile.partitions[named].cpu_twin) or named]
        for group in sorted(_groups(profile, name), key=lambda each: -len(expand(each.hosts)))
    ]
    return max(places, key=fit)


def _qos(profile: Profile, partition: str) -> str | None:
    """The QoS to name, where the default one is not allowed."""
    allowed = profile.partitions[partition].allowed_qos
    return allowed[0] if allowed and profile.default_qos not in allowed else None


def _limits(profile: Profile, partition: str, qos: str | None) -> list[Qos]:
    own = qos or _qos(profile, partition) or profile.default_qos
    names = profile.partitions[partition].limits, own
    return [profile.qos[name] for name in names if name and name in profile.qos]


def gpu_count(
    template: Template,
    profile: Profile,
    kind: str,
    wish: Wish,
    group: NodeGroup,
    limits: list[Qos],
) -> int:
    asked, nodes = wish.gpus, wish.nodes
    one_task = template.launcher == "srun" and nodes * (asked or template.gpus) == 1
    if profile.gpus[kind].mig and template.launcher and not one_task:
        whole = ", ".join(name for name, gpu in profile.gpus.items() if not gpu.mig)
        raise HpcguideError(
            f"{kind} is a MIG slice, and NCCL cannot join slices. "
            f"Use the gpu template, or whole GPUs: {whole}.",
            option="gpu-type",
        )
    on_node = group.gpus[kind]
    if template.whole_node or profile.gpus[kind].whole_nodes:
        if asked is not None and asked < on_node:
            raise HpcguideError(
                f"This job takes whole nodes, and each has {on_node} {kind} GPUs. "
                "Leave out --gpus to ask for them all.",
                option="gpus",
            )
        return asked or on_node
    rule = profile.rules.whole_nodes
    if rule and not (rule.or_one_gpu and nodes * (asked or template.gpus) == 1):
        if asked is not None and asked < on_node:
            raise HpcguideError(
                f"{profile.name} gives a job {'one GPU, or ' * rule.or_one_gpu}whole nodes, and "
                f"each has {on_node} {kind} GPUs. "
                f"Ask for --gpus {on_node}, and keep them all busy.",
                option="gpus",
            )
        return asked or on_node
    if asked is not None or not template.launcher:
        return asked or template.gpus
    # Training can use more GPUs, so grow to the least that the partition takes.
    least = [math.ceil(qos.min_gpus / nodes) for qos in limits if qos.min_gpus]
    return max([template.gpus, *least])


def share_of(
    template: Template,
    profile: Profile,
    kind: str | None,
    gpus: int,
    wish: Wish,
    group: NodeGroup,
    limits: list[Qos],
) -> tuple[int, Mebibytes]:
    """Each node's CPUs and memory: as asked, or those that go with its GPUs, cut to any cap."""
    if template.whole_node:
        if wish.cpus or wish.memory:
            raise InputError(
                "This template takes all of a node. Leave out --cpus and --mem.",
                option="cpus" if wish.cpus else "mem",
            )
        return group.cpus, group.memory
    if kind:
        cpus, memory = profile.gpus[kind].cpus * gpus, profile.gpus[kind].memory * gpus
    else:
        cpus = wish.cpus or _CPUS_WITHOUT_GPU
        memory = max(1, group.memory * cpus // group.cpus // 1024) * 1024
    cpu_caps = [qos.max_cpus // wish.nodes for qos in limits if qos.max_cpus]
    memory_caps = [qos.max_memory // wish.nodes for qos in limits if qos.max_memory]
    memory = max(1, min(memory, group.memory, *memory_caps))
    return wish.cpus or min(cpus, group.cpus, *cpu_caps), wish.memory or Mebibytes(memory)
