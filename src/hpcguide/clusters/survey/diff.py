"""Where a profile and a scheduler disagree. No line names a user, a group or an account."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from hpcguide.clusters.hosts import expand, partition_hosts
from hpcguide.clusters.model import NodeGroup, Profile
from hpcguide.clusters.survey.limits import Caps, QosLimits
from hpcguide.clusters.survey.names import is_name
from hpcguide.clusters.survey.scheduler import Node, Scheduler, host_list
from hpcguide.clusters.survey.values import UNTYPED
from hpcguide.clusters.units import NO_TIME_LIMIT, Minutes

# How the command's last line ends when the scheduler would not show everything.


def differences(profile: Profile, scheduler: Scheduler) -> list[str]:
    """One line for each, which starts with the profile's key."""
    comparison = _Comparison(profile, scheduler)
    return [
        *comparison.gpu_types(),
        *comparison.nodes(),
        *comparison.partitions(),
        *comparison.qos(),
        *comparison.settings(),
    ]


def remarks(profile: Profile, scheduler: Scheduler) -> list[str]:
    """What was not compared, and what differs without making a guide wrong."""
    ours = profile.slurm and profile.slurm.version
    theirs = scheduler.settings and scheduler.settings.version
    release = _unequal("slurm.version", ours, theirs) if ours and theirs else ()
    states = (
        f"partitions.{name}: it is {'down' if each.down else 'open only to some'}"
        for name, each in scheduler.partitions.items()
        if name in profile.partitions and (each.down or each.restricted)
    )
    harmless = (f"{line}. That counts as no difference." for line in (*release, *states))
    return [*scheduler.gaps, *harmless]


def _unequal(key: str, ours: object, theirs: object) -> Iterator[str]:
    if ours != theirs:
        yield f"{key}: the profile has {_shown(ours)}, the scheduler has {_shown(theirs)}"


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict):
        return ", ".join(f"{kind}:{count}" for kind, count in value.items()) or "none"
    if isinstance(value, set):
        return ", ".join(sorted(value)) or "none"
    if isinstance(value, Minutes) and value == NO_TIME_LIMIT:
        return "no limit"
    return "none" if value is None else str(value)


def _ranks(priorities: Mapping[str, int]) -> dict[str, int]:
    levels = sorted(set(priorities.values()))
    return {name: levels.index(priority) + 1 for name, priority in priorities.items()}


class _Comparison:
    def __init__(self, profile: Profile, scheduler: Scheduler) -> None:
        self._profile, self._scheduler = profile, scheduler
        self._hosts = {name: expand(group.hosts) for name, group in profile.nodes.items()}
        self._ours = {host for hosts in self._hosts.values() for host in hosts}
        everywhere = (each.hosts for each in scheduler.partitions.values())
        self._theirs = set(scheduler.nodes).union(*everywhere)
        # A guide need not cover what is closed, or belongs to some group.
        self._offered = {
            name: each
            for name, each in scheduler.partitions.items()
            if name in profile.partitions
            or (each.hosts and not (each.closed or each.hidden or each.restricted))
        }
        offered = frozenset().union(*(each.hosts for each in self._offered.values()))
        self._offered_hosts = offered & scheduler.nodes.keys()

    def gpu_types(self) -> Iterator[str]:
        profile, nodes = self._profile, self._scheduler.nodes
        found: defaultdict[str, set[str]] = defaultdict(set)
        for host, node in nodes.items():
            for kind, _ in node.gpus:
                found[self._our_name(kind)].add(host)
        hidden = self._theirs - nodes.keys()
        for kind, gpu in profile.gpus.items():
            groups = (name for name, group in profile.nodes.items() if kind in group.gpus)
            unseen = any(hidden.intersection(self._hosts[name]) for name in groups)
            if not (kind in found or unseen or (gpu.untyped and UNTYPED in found)):
                yield f"gpus.{kind}: the scheduler has no such type. It has {_shown(set(found))}"
        known = {*profile.gpus, *(UNTYPED for gpu in profile.gpus.values() if gpu.untyped)}
        for kind, hosts in sorted(found.items()):
            if kind not in known and (offered := hosts & self._offered_hosts):
                yield f"gpus.{kind}: the profile lacks this type, on {host_list(offered)}"

    def _our_name(self, kind: str) -> str:
        kinds = self._profile.gpu_types(kind)
        return kinds[0] if len(kinds) == 1 else kind

    def nodes(self) -> Iterator[str]:
        for name, group in self._profile.nodes.items():
            key, hosts = f"nodes.{name}", self._hosts[name]
            if gone := set(hosts) - self._theirs:
                yield f"{key}.hosts: the scheduler has no {host_list(gone)}"
            yield from self._node_group(key, group, self._by_shape(hosts))
        added: defaultdict[str, list[str]] = defaultdict(list)
        for node, hosts in self._by_shape(self._offered_hosts - self._ours).items():
            size = f"{node.cpus} CPUs, {node.memory}, GPUs: {_shown(dict(node.gpus))}"
            added[size] += hosts
        for size, hosts in added.items():
            yield f"nodes: the profile lacks {host_list(hosts)} ({size})"

    def _by_shape(self, hosts: Iterable[str]) -> dict[Node, list[str]]:
        shapes = defaultdict(list)
        for host in sorted(self._scheduler.nodes.keys() & set(hosts)):
            shapes[self._scheduler.nodes[host]].append(host)
        return shapes

    def _node_group(
        self, key: str, group: NodeGroup, shapes: dict[Node, list[str]]
    ) -> Iterator[str]:
        lines: defaultdict[str, list[str]] = defaultdict(list)
        for node, hosts in shapes.items():
            memory = group.memory if node.is_about(group.memory) else node.memory
            for line in (
                *_unequal(f"{key}.cpus", group.cpus, node.cpus),
                *_unequal(f"{key}.memory", group.memory, memory),
                *_unequal(f"{key}.gpus", group.gpus, self._gpus_of(node, group)),
            ):
                lines[line] += hosts
        yield from (f"{line} on {host_list(hosts)}" for line, hosts in lines.items())
        # A profile with no features at all claims nothing about them.
        if shapes and any(each.features for each in self._profile.nodes.values()):
            theirs = set(filter(is_name, {name for node in shapes for name in node.features}))
            if gone := set(group.features) - theirs:
                yield f"{key}.features: the scheduler has no {_shown(gone)}"
            if new := theirs - set(group.features):
                yield f"{key}.features: the profile lacks {_shown(new)}"

    def _gpus_of(self, node: Node, group: NodeGroup) -> dict[str, int]:
        gpus = {self._our_name(kind): count for kind, count in node.gpus}
        untyped = all(self._profile.gpus[kind].untyped for kind in group.gpus)
        return group.gpus if untyped and gpus == {UNTYPED: sum(group.gpus.values())} else gpus

    def partitions(self) -> Iterator[str]:
        profile, offered = self._profile, self._offered
        for name in profile.partitions:
            if name in offered:
                yield from self._partition(name)
            else:
                yield f"partitions.{name}: the scheduler has no such partition"
        for name, theirs in offered.items():
            if name not in profile.partitions:
                size = f"{host_list(theirs.hosts)}, time: {_shown(theirs.max_time)}"
                yield f"partitions.{name}: the profile lacks this partition ({size})"
        # Where the site routes jobs, or has no default, no script relies on one.
        default = next((name for name, each in offered.items() if each.default), None)
        if default and not profile.rules.routes_jobs:
            yield from _unequal("partitions: as default", profile.default_partition, default)
        yield from self._priorities()

    def _partition(self, name: str) -> Iterator[str]:
        key, ours, theirs = (
            f"partitions.{name}",
            self._profile.partitions[name],
            self._offered[name],
        )
        yield from _unequal(f"{key}.max_time", min(ours.max_time, NO_TIME_LIMIT), theirs.max_time)
        if theirs.closed:
            yield f"{key}: the scheduler's partition is closed to users' jobs"
        if self._scheduler.partitions_in_full:
            yield from _unequal(f"{key}.max_nodes", ours.max_nodes, theirs.max_nodes)
        # An unset default_time is as often unknown as it is the same as max_time.
        if ours.default_time:
            default_time = theirs.default_time or theirs.max_time
            yield from _unequal(f"{key}.default_time", ours.default_time, default_time)
        if ours.node_count:  # The profile knows how many nodes, but not which.
            described = len(theirs.hosts & self._scheduler.nodes.keys())
            if ours.node_count != described:
                yield from _unequal(f"{key}.node_count", ours.node_count, len(theirs.hosts))
        else:  # Nodes that only one side has at all are reported once, under `nodes`.
            hosts = set(partition_hosts(self._profile, name))
            if gone := (hosts & self._theirs) - theirs.hosts:
                yield f"{key}.nodes: the scheduler's partition has no {host_list(gone)}"
            if new := (theirs.hosts & self._ours) - hosts:
                yield f"{key}.nodes: the profile's partition lacks {host_list(new)}"
        if self._scheduler.partitions_in_full and (self._scheduler.qos or not theirs.denied_qos):
            allowed = self._scheduler.allowed_qos(theirs)
            if theirs.denied_qos:
                allowed = tuple(each for each in allowed if each in self._profile.qos)
            yield from _unequal(
                f"{key}.allowed_qos", set(ours.allowed_qos) or "any", set(allowed) or "any"
            )

    def _priorities(self) -> Iterator[str]:
        """Only their order counts, and only where it is what preemption goes by."""
        scheduler, partitions = self._scheduler, self._profile.partitions
        settings = scheduler.settings
        if scheduler.partitions_in_full and settings and settings.preempts_by_partition:
            shared = [name for name in partitions if name in self._offered]
            ours = _ranks({name: partitions[name].priority for name in shared})
            theirs = _ranks({name: self._offered[name].tier for name in shared})
            for name in shared:
                key = f"partitions.{name}.priority: as rank from the lowest"
                yield from _unequal(key, ours[name], theirs[name])

    def qos(self) -> Iterator[str]:
        profile, theirs, user = self._profile, self._scheduler.qos, self._scheduler.user_qos
        if theirs is None:
            return
        # No script names a partition's own QoS, so its limits count, and its name does not.
        unnamed = {each.limits for each in profile.partitions.values()} - {profile.default_qos}
        unnamed -= {name for each in profile.partitions.values() for name in each.allowed_qos}
        for name, partition in profile.partitions.items():
            if name in self._offered and self._scheduler.partitions_in_full:
                limits = theirs.get(self._offered[name].qos or "", QosLimits())
                yield from self._limits(f"partitions.{name}.limits", partition.limits, limits)
        for name in profile.qos:
            if name in unnamed:
                continue
            if name in theirs:
                yield from self._limits(f"qos.{name}", name, theirs[name])
            else:
                yield f"qos.{name}: the scheduler has no such QoS"
        if user and user.default in theirs:
            binds = any(theirs[user.default].caps)
            if profile.default_qos or binds:
                yield from _unequal("qos: as default", profile.default_qos, user.default)

    def _limits(self, key: str, name: str | None, theirs: QosLimits) -> Iterator[str]:
        ours = Caps.of(self._profile.qos[name]) if name else Caps()
        for limit, our_cap, their_cap in zip(Caps._fields, ours, theirs.caps, strict=True):
            yield from _unequal(f"{key}.{limit}", our_cap, their_cap)
        if name and any(ours) and any(theirs.caps):
            yield from _unequal(f"{key}.pends", self._profile.qos[name].pends, theirs.pends)

    def settings(self) -> Iterator[str]:
        ours, theirs = self._profile.slurm, self._scheduler.settings
        if not theirs:
            return
        on_node = not ours or ours.salloc_opens_on_node
        yield from _unequal("slurm.salloc_opens_on_node", on_node, theirs.salloc_opens_on_node)
        if ours and ours.default_memory_per_cpu:
            memory = ours.default_memory_per_cpu, theirs.default_memory_per_cpu
            yield from _unequal("slurm.default_memory_per_cpu", *memory)
