"""Work out a profile's tables from a scheduler, and what is left for its maintainer to supply."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

from hpcguide.clusters.hosts import compress
from hpcguide.clusters.model import Gpu, NameList, NodeGroup, Partition, Qos, Slurm
from hpcguide.clusters.rules import Rule
from hpcguide.clusters.survey.examples import Place, choose_defaults
from hpcguide.clusters.survey.groups import group_nodes, members
from hpcguide.clusters.survey.limits import QosLimits
from hpcguide.clusters.survey.names import is_host, is_name
from hpcguide.clusters.survey.scheduler import Scheduler, SlurmPartition, host_list
from hpcguide.clusters.survey.values import UNTYPED
from hpcguide.clusters.units import NO_TIME_LIMIT, Mebibytes, Minutes, TimeLimit
from hpcguide.errors import InputError

SOURCE = "scheduler"
_SEEN: dict[str, Any] = {"grade": "official", "sources": (SOURCE,)}
_INFERRED: dict[str, Any] = {"grade": "unconfirmed", "sources": (SOURCE,)}
_MIG_SLICE = re.compile(r"[0-9]g\.[0-9]+gb")
# What a guide's job scripts ask for. A partition with less is for debugging.
_EXAMPLE_TIME = Minutes(60)


class Draft:
    """The tables that Slurm can fill. Raises InputError if there is no GPU to write a guide for."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self._left_out: list[str] = []
        self._offered = self._offered_partitions()
        hosts = frozenset().union(*(each.hosts for each in self._offered.values()))
        self._groups = group_nodes(
            {host: scheduler.nodes[host] for host in hosts},
            (each.hosts for each in self._offered.values()),
        )
        self.nodes = {
            name: NodeGroup(
                **_SEEN,
                hosts=compress(hosts),
                cpus=node.cpus,
                memory=node.memory,
                gpus=dict(node.gpus),
                features=node.features,
            )
            for name, (node, hosts) in self._groups.items()
        }
        self.gpus = {kind: self._gpu(kind) for group in self.nodes.values() for kind in group.gpus}
        if not self.gpus:
            raise InputError(
                " ".join(["No open partition has a GPU, and a guide needs one.", *self._left_out])
                + " Check with `sinfo --format='%P %N %G'`."
            )
        self.qos = {name: self._qos(name) for name in self._qos_names()}
        self.partitions = {name: self._partition(each) for name, each in self._offered.items()}
        self.routes_jobs = self._settle_default_partition()
        self.defaults = choose_defaults(self._places(), self.gpus)
        self.slurm = self._slurm()
        self.lists = self._lists()

    def _offered_partitions(self) -> dict[str, SlurmPartition]:
        """The partitions that a profile can describe, best first: templates take the first."""
        nodes = self.scheduler.nodes
        kinds = {kind for node in set(nodes.values()) for kind, _ in node.gpus}
        odd_kinds = {kind for kind in kinds if not is_name(kind)}
        usable = {
            host
            for host, node in nodes.items()
            if is_host(host) and odd_kinds.isdisjoint(dict(node.gpus))
        }
        if odd := nodes.keys() - usable:
            self._leave_out(f"The nodes {host_list(odd)!a}", "their name or GPU type")
        offered = {}
        for name, each in self.scheduler.partitions.items():
            if not each.hosts & usable or each.closed or (each.hidden and not each.default):
                continue
            if all(map(is_name, (name, *filter(None, [each.qos]), *each.allowed_qos))):
                offered[name] = dataclasses.replace(each, hosts=each.hosts & usable)
            else:
                self._leave_out(f"The partition {name!a}", "its name or QoS")
        return dict(sorted(offered.items(), key=lambda item: self._drawbacks(item[1])))

    def _leave_out(self, what: str, because_of: str) -> None:
        self._left_out.append(f"{what}: left out, since a profile cannot spell {because_of}.")

    def _drawbacks(self, partition: SlurmPartition) -> tuple[bool, bool]:
        """Whether it is too short for the examples, and whether it is for special jobs or users."""
        user, allowed = self.scheduler.user_qos, self.scheduler.allowed_qos(partition)
        known = self.scheduler.qos or {}
        caps = known.get(partition.qos or "", QosLimits()).caps
        special = (
            partition.restricted
            or partition.down
            or bool(user and allowed and user.names.isdisjoint(allowed))
            or (caps.min_gpus or 1) > 1
            or any(limit.startswith("MinNodes") for limit in partition.other_limits)
        )
        return min(partition.max_time, caps.max_time or NO_TIME_LIMIT) < _EXAMPLE_TIME, special

    def _gpu(self, kind: str) -> Gpu:
        """A GPU's CPUs and memory: an even share of the node that has the least per GPU."""
        groups = [group for group in self.nodes.values() if kind in group.gpus]
        cpus = min(group.cpus // sum(group.gpus.values()) for group in groups)
        memory = min(group.memory // sum(group.gpus.values()) for group in groups)
        return Gpu(
            **_SEEN,
            assumed=("cpus", "memory"),
            model="unknown model" if kind == UNTYPED else kind.replace("_", " ").upper(),
            cpus=max(1, cpus),
            memory=Mebibytes(memory // 1024 * 1024 or max(1, memory)),
            mig=bool(_MIG_SLICE.search(kind)),
            untyped=kind == UNTYPED,
        )

    def _qos_names(self) -> list[str]:
        """Those that partitions name, and those that the user may. Sites keep many more."""
        known, user = self.scheduler.qos or {}, self.scheduler.user_qos
        names = {
            name for each in self._offered.values() for name in (each.qos or "", *each.allowed_qos)
        }
        names |= (user.names | {user.default or ""}) & known.keys() if user else set(known)
        return sorted(filter(is_name, names))

    def _qos(self, name: str) -> Qos:
        user, limits = self.scheduler.user_qos, (self.scheduler.qos or {}).get(name)
        default = bool(user and user.default == name)
        if not limits:
            return Qos(**_INFERRED, note="Its limits could not be read.", default=default)
        return Qos(
            **_SEEN,
            note=_not_held(limits.other_limits),
            **limits.caps._asdict(),
            default=default,
            pends=limits.pends,
        )

    def _partition(self, partition: SlurmPartition) -> Partition:
        settings, user = self.scheduler.settings, self.scheduler.user_qos
        tiers = sorted({each.tier for each in self._offered.values()})
        preempts = settings and settings.preempts_by_partition
        held = members(self._groups, partition.hosts)
        allowed = [name for name in self.scheduler.allowed_qos(partition) if name in self.qos]
        # Templates use the first QoS, so put one that the user may use in front.
        allowed.sort(key=lambda name: name not in (user.names if user else {"normal"}))
        notes = [
            "It is not open to everyone." if partition.restricted else "",
            _not_held(partition.other_limits),
        ]
        return Partition(
            **_SEEN,
            note=" ".join(filter(None, notes)),
            nodes=held.groups,
            node_count=held.node_count,
            max_nodes=partition.max_nodes,
            max_time=TimeLimit(partition.max_time),
            default_time=partition.default_time,
            default=partition.default,
            limits=partition.qos,
            allowed_qos=tuple(allowed),
            priority=tiers.index(partition.tier) + 1 if preempts else 1,
        )

    def _settle_default_partition(self) -> Rule | None:
        """With no default partition, either a submit filter picks one or each script must."""
        if any(each.default for each in self.partitions.values()):
            return None
        if self.scheduler.settings and self.scheduler.settings.filters_jobs:
            note = "Inferred: Slurm has a submit filter, and no default partition."
            return Rule(**_INFERRED, note=note)
        name, first = next(iter(self.partitions.items()))
        note = f"Slurm has no open default partition, so always name one. {first.note}".strip()
        self.partitions[name] = dataclasses.replace(
            first, default=True, note=note, assumed=("default",)
        )
        return None

    def _places(self) -> list[Place]:
        """In the order that a template tries them."""
        return [
            Place(self.nodes[group].gpus, hosts[: offered.max_nodes], *self._drawbacks(offered))
            for name in sorted(self.partitions, key=lambda name: not self.partitions[name].default)
            for offered in [self._offered[name]]
            for group in self.partitions[name].nodes
            for hosts in [[host for host in self._groups[group].hosts if host in offered.hosts]]
        ]

    def _slurm(self) -> Slurm:
        settings = self.scheduler.settings
        if not settings:  # Slurm's own default.
            return Slurm(grade="unconfirmed", sources=(), salloc_opens_on_node=False)
        lenient = "Slurm accepts a job that is past its partition's limits, and never starts it."
        return Slurm(
            **_SEEN,
            note="" if settings.refuses_over_partition_limits else lenient,
            version=settings.version,
            cluster_name=settings.name.lower() if is_name(settings.name) else None,
            salloc_opens_on_node=settings.salloc_opens_on_node,
            default_memory_per_cpu=settings.default_memory_per_cpu,
        )

    def _lists(self) -> dict[str, NameList]:
        """Each is complete if Slurm showed it, with the names that have no table in the draft."""
        scheduler, settings = self.scheduler, self.scheduler.settings
        partitions, nodes = scheduler.partitions.items(), set(scheduler.nodes.values())
        groups = self._groups.values()
        hosts = set(scheduler.nodes).union(*(each.hosts for _, each in partitions))
        features = {name for group in groups for name in group.node.features}
        left_out = {
            "partitions": {name for name, each in partitions if not each.closed} - {*self._offered},
            "qos": {*(scheduler.qos or ())} - {*self.qos},
            "nodes": hosts.difference(*(group.hosts for group in groups)),
            "features": {name for node in nodes for name in node.features} - features,
            "gpus": {kind for node in nodes for kind, _ in node.gpus} - {*self.gpus},
            "resources": {*(settings.resources if settings else ())} - {"gpu"},
        }
        shown = {"qos": bool(scheduler.qos), "resources": bool(settings)}
        return {
            kind: NameList(
                **_SEEN, complete=shown.get(kind, True), also=tuple(sorted(filter(is_name, names)))
            )
            for kind, names in left_out.items()
        }

    def doubts(self) -> Iterator[str]:
        """What to check by hand for this cluster, besides the keys that no draft can fill."""
        user = self.scheduler.user_qos
        yield from self.scheduler.gaps
        yield from self._left_out
        if down := [name for name, each in self._offered.items() if each.down]:
            yield f"These partitions are down. If that is for good, delete them: {', '.join(down)}."
        if self.routes_jobs:
            yield "[rules.routes_jobs] is inferred. Confirm that a job needs no --partition."
        if UNTYPED in self.gpus:
            yield f"[gpus.{UNTYPED}] stands for every GPU that Slurm gives no type. Name its model."
        if unset := [name for name, group in self.nodes.items() if group.memory == 1]:
            yield f"Slurm does not know the memory of the node groups {', '.join(unset)}."
        if user and user.other_limits:
            yield f"Your own accounts have limits too: {', '.join(user.other_limits)}."
        qos = [each for name, each in (self.scheduler.qos or {}).items() if name in self.qos]
        unheld = {limit for each in self._offered.values() for limit in each.other_limits}
        unheld |= {limit for each in qos for limit in each.other_limits}
        if unheld:
            kinds = ", ".join(sorted({limit.partition("=")[0] for limit in unheld}))
            yield f"A profile has no key for these limits, so they are only in notes: {kinds}."


def _not_held(limits: tuple[str, ...]) -> str:
    return f"Slurm also applies `{', '.join(limits)}`, which the lab does not." if limits else ""
