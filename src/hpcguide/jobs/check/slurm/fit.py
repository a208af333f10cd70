"""Whether a job fits a partition: its time, its nodes' sizes and number, and its QoS."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from hpcguide.clusters.forms import Fact
from hpcguide.clusters.hosts import expand, partition_hosts
from hpcguide.clusters.model import NodeGroup, Partition, Profile
from hpcguide.clusters.units import Mebibytes, Minutes
from hpcguide.jobs.check.names import is_complete
from hpcguide.jobs.check.rules import LIMIT_KEYS
from hpcguide.jobs.check.slurm.features import satisfies
from hpcguide.jobs.check.slurm.formats import UNLIMITED
from hpcguide.jobs.check.slurm.layout import Layout, count_hosts
from hpcguide.jobs.check.slurm.misreadings import GPU_OPTIONS, MEMORY_OPTIONS
from hpcguide.jobs.check.slurm.settings import Settings
from hpcguide.jobs.check.spelling import counted, quoted

_CPU_OPTIONS = ("cpus-per-task", "cpus-per-gpu", "mincpus", "ntasks-per-node", "ntasks")
# What a total grows with, besides its own options.
_MULTIPLIERS = ("ntasks-per-node", "nodes", "ntasks")


class Demand(NamedTuple):
    """A job, with its names resolved against a cluster."""

    settings: Settings
    layout: Layout
    gpu_types: dict[str | None, tuple[str, ...]]
    qos: str | None
    constraint: str
    required: frozenset[str]
    excluded: frozenset[str]


class Misfit(NamedTuple):
    """A limit that a job exceeds. `limit` is None if the partition has the wrong kind of node."""

    rule: str
    line: int
    message: str
    fix: str
    limit: int | None
    # An option that the script leaves out, and that would mend this.
    unless: str = ""
    # What the job asks for against the limit, and the options that make it up.
    asked: int = 0
    options: tuple[str, ...] = ()

    def waiting(self) -> "Misfit":
        """The same fault, for a limit at which Slurm leaves the job pending for ever."""
        return self._replace(rule="never-starts", message=f"{self.message}: it will never start")


class _Nodes(NamedTuple):
    group: NodeGroup
    number: int


def misfits(cluster: Profile, partition: str, demand: Demand) -> list[Misfit]:
    return list(_Fit(cluster, partition, demand).misfits())


def _widest(cluster: Profile) -> Partition:
    """Stands for a partition that the profile lacks. Only a site that routes jobs bounds those."""
    routing = cluster.rules.routes_jobs
    return Partition(
        grade=routing.grade if routing else "unconfirmed",
        sources=(),
        nodes=tuple(cluster.nodes),
        max_time=max(each.max_time for each in cluster.partitions.values()),
    )


class _Fit:
    def __init__(self, cluster: Profile, name: str, demand: Demand) -> None:
        self._cluster, self._name, self._demand = cluster, name, demand
        self._partition = cluster.partitions.get(name) or _widest(cluster)
        self._layout, self._values = demand.layout, demand.settings.values
        self._line = demand.settings.line
        self._routed = bool(cluster.rules.routes_jobs) and not demand.settings.text("partition")
        described = name in cluster.partitions and not self._routed
        self._where = f"partition {name}" if described else cluster.name
        # Sites publish how many nodes a partition holds. Only a survey of Slurm tells which.
        self._knows_members = is_complete(cluster, "partitions")
        self._pool = list(self._partition_nodes())

    def misfits(self) -> Iterator[Misfit]:
        if not self._partition.max_time.is_unlimited:
            yield from self._time(self._partition, self._partition.max_time, self._where)
        wrong_kind = list(self._kind_of_node())
        yield from wrong_kind
        if not wrong_kind:
            too_small = list(self._size_of_node())
            yield from too_small
            yield from self._number_of_nodes(check_totals=not too_small)
        yield from self._qos()

    def _partition_nodes(self) -> Iterator[_Nodes]:
        left = self._partition.node_count
        for name in self._partition.nodes:
            group = self._cluster.nodes[name]
            number = count_hosts(group.hosts)
            if left is not None:
                number = min(number, left)
                left -= number
            if self._demand.excluded:
                members = expand(group.hosts)[: number if self._knows_members else None]
                number = min(number, len(set(members) - self._demand.excluded))
            if number:
                yield _Nodes(group, number)

    def _misfit(self, misfit: Misfit, fact: Fact | None = None) -> Misfit:
        """Downgrade it to a warning if the profile's facts behind it are unconfirmed or assumed."""
        facts: list[Fact] = [fact] if fact else [nodes.group for nodes in self._pool]
        key = LIMIT_KEYS.get(misfit.rule, "")
        confirmed = any(each.enforced for each in facts or [self._partition])
        # A survey of Slurm leaves out the nodes of the partitions that it only names.
        if self._knows_members and self._name not in self._cluster.partitions:
            confirmed = False
        if confirmed and not any(each.assumes(key) for each in facts):
            return misfit
        return misfit._replace(rule="unconfirmed-rule")

    def _keep(self, suits: Callable[[NodeGroup], object]) -> bool:
        """Keep only the node groups that suit. If none does, keep all and return False."""
        kept = [nodes for nodes in self._pool if suits(nodes.group)]
        self._pool = kept or self._pool
        return bool(kept)

    def _time(self, fact: Fact, limit: Minutes | None, where: str) -> Iterator[Misfit]:
        option = "time" if "time" in self._values else "time-min"
        minutes = self._values.get(option, 0)
        if limit and minutes > limit:
            asked = "no limit" if minutes == UNLIMITED else Minutes(minutes)
            message = f"{where} allows a job at most {limit.in_words} ({limit}), not {asked}"
            fix = "Ask for less, and resume from a checkpoint."
            if minutes <= self._partition.max_time and (longer := self._longer_qos(fact, minutes)):
                fix += f" Or use --qos={longer}, if you may."
            misfit = Misfit("time-limit", self._line(option), message, fix, limit)
            yield self._misfit(misfit._replace(asked=minutes, options=(option,)), fact)

    def _longer_qos(self, too_short: Fact, minutes: int) -> str | None:
        """Another QoS that this partition takes, unless the partition's own sets the limit."""
        known = self._cluster.qos
        names = (
            name for name in self._partition.allowed_qos if (known[name].max_time or 0) >= minutes
        )
        return None if too_short is known.get(self._partition.limits or "") else next(names, None)

    def _gpus_on(self, name: str | None, group: NodeGroup) -> int:
        return sum(group.gpus.get(kind, 0) for kind in self._demand.gpu_types[name])

    def _may_meet_constraint(self, group: NodeGroup) -> bool:
        unknown = not (group.features or is_complete(self._cluster, "features"))
        return unknown or satisfies(group.features, self._demand.constraint)

    def _kind_of_node(self) -> Iterator[Misfit]:
        demand, where = self._demand, self._where
        for name, gpus in self._layout.gpus.items():
            if not self._keep(partial(self._gpus_on, name)):
                held = sorted({kind for nodes in self._pool for kind in nodes.group.gpus})
                message = f"{where} has no node with {quoted(name) + ' ' if name else ''}GPUs"
                fix = f"Ask for {' or '.join(held) or 'no GPU'}, or choose another partition."
                line = self._line(*gpus.option.values())
                yield self._misfit(Misfit("unknown-gpu-type", line, message, fix, None))
                return
        if not self._keep(self._may_meet_constraint):
            line = self._line("constraint", "exclude")
            message = f"{where} has no node that suits both this line and the rest of the request"
            fix = "Loosen it, or choose another partition or GPU type."
            yield self._misfit(Misfit("unknown-feature", line, message, fix, None))
        elif demand.required:
            suitable = {host for nodes in self._pool for host in expand(nodes.group.hosts)}
            suitable -= demand.excluded
            if self._knows_members and self._partition.node_count:
                suitable &= set(partition_hosts(self._cluster, self._name))
            if outside := demand.required - suitable:
                message = f"{min(outside)} is not among the nodes of {where} that suit this job"
                line, fix = self._line("nodelist"), "Remove --nodelist."
                yield self._misfit(Misfit("unknown-node", line, message, fix, None))
            elif len(demand.required) >= (self._layout.nodes or 1):
                self._keep(lambda group: not demand.required.isdisjoint(expand(group.hosts)))

    def _least_per_node(self) -> tuple[dict[str | None, int], int, int]:
        """The GPUs of each type, CPUs and memory that every node must give."""
        layout, values = self._layout, self._values
        tasks = layout.tasks_per_node or 1
        gpus = {
            name: per.get("node") or per.get("socket") or per.get("task", 0) * tasks or 1
            for name, per in ((name, each.per) for name, each in layout.gpus.items())
        }
        cpus = max(
            (1 if "overcommit" in values else tasks) * (layout.cpus_per_task or 1),
            values.get("cpus-per-gpu", 0) * sum(gpus.values()),
            values.get("mincpus", 0),
        )
        return gpus, cpus, self._memory(1, cpus, sum(gpus.values()))

    def _memory(self, nodes: int, cpus: int, gpus: int) -> int:
        amounts = zip(MEMORY_OPTIONS, (nodes, cpus, gpus), strict=True)
        return sum(self._values.get(option, 0) * number for option, number in amounts)

    def _size_of_node(self) -> Iterator[Misfit]:
        gpus, cpus, memory = self._least_per_node()
        for name, number in gpus.items():
            yield from self._size("gpu-limit", number, partial(self._gpus_on, name))
        yield from self._size("cpu-limit", cpus, lambda group: group.cpus)
        yield from self._size("memory-limit", memory, lambda group: group.memory)
        if self._demand.settings.takes_whole_nodes:
            yield from self._memory_of_whole_nodes()

    def _memory_of_whole_nodes(self) -> Iterator[Misfit]:
        """With --exclusive a job gets every CPU and GPU, and its memory for each of them."""

        def asked(group: NodeGroup) -> int:
            return self._memory(0, group.cpus, sum(group.gpus.values()))

        if not self._keep(lambda group: asked(group) <= group.memory):
            group = min((nodes.group for nodes in self._pool), key=lambda g: asked(g) / g.memory)
            subject = f"--exclusive takes every CPU and GPU, and a node of {self._where} has"
            fix = "Ask for less, or replace the option with --mem=0 for all of it."
            yield self._excess("memory-limit", subject, group.memory, asked(group), fix)

    def _size(self, rule: str, asked: int, size: Callable[[NodeGroup], int]) -> Iterator[Misfit]:
        if not self._keep(lambda group: size(group) >= asked):
            limit = max(size(nodes.group) for nodes in self._pool)
            kind = "".join(f"{name} " for name in self._layout.gpus if name in self._cluster.gpus)
            subject = f"each {kind}node of {self._where} has"
            yield self._excess(rule, subject, limit, asked, "Ask for less per node.")

    def _excess(
        self, rule: str, subject: str, limit: int, asked: int, fix: str, fact: Fact | None = None
    ) -> Misfit:
        noun, options = {
            "gpu-limit": ("GPU", GPU_OPTIONS),
            "cpu-limit": ("CPU", _CPU_OPTIONS),
            "memory-limit": ("", MEMORY_OPTIONS),
            "node-limit": ("node", ("nodes", "nodelist", "ntasks", *GPU_OPTIONS)),
        }[rule]
        most = Mebibytes(limit)
        exactly = "" if most.rounded == most else f" ({most})"
        amounts = f"{most.rounded}{exactly} of memory, not {Mebibytes(asked)}"
        if noun:
            amounts = f"{counted(limit, noun)}, not {asked}"
        misfit = Misfit(rule, self._line(*options), f"{subject} at most {amounts}", fix, limit)
        return self._misfit(misfit._replace(asked=asked, options=options + _MULTIPLIERS), fact)

    def _totals(self) -> tuple[int, int, int]:
        """The GPUs, CPUs and memory of the whole job."""
        layout, values = self._layout, self._values
        nodes, gpus = layout.nodes or 1, layout.total_gpus
        cpus = max(
            nodes if "overcommit" in values else layout.total_tasks * (layout.cpus_per_task or 1),
            gpus * values.get("cpus-per-gpu", 0),
            nodes * values.get("mincpus", 0),
        )
        return gpus, cpus, self._memory(nodes, cpus, gpus)

    def _number_of_nodes(self, check_totals: bool) -> Iterator[Misfit]:
        layout, where = self._layout, self._where
        tiers = self._cluster.usual_partitions.values()
        if self._routed and len({tier.node_count for tier in tiers}) > 1:
            where += f", for jobs of up to {self._partition.max_time.in_words},"
        number = sum(nodes.number for nodes in self._pool)
        number = min(number, self._partition.max_nodes or number)
        if (layout.nodes or 1) > number:
            subject, fix = f"{where} can give this job", "Ask for fewer nodes."
            yield self._excess("node-limit", subject, number, layout.nodes or 1, fix)
            return
        if not check_totals:
            return
        most = min(number, layout.max_nodes or layout.tasks or number)
        subject = f"on {counted(most, 'node')}, {where} can give this job"
        gpus, cpus, memory = self._totals()
        sizes: list[tuple[str, int, Callable[[NodeGroup], int]]] = [
            ("gpu-limit", gpus, self._usable_gpus),
            ("cpu-limit", cpus, self._usable_cpus),
            ("memory-limit", memory, self._usable_memory),
        ]
        for rule, asked, size in sizes:
            if asked > (limit := self._largest(most, size)):
                fix = "Ask for less, or for more nodes." if most < number else "Ask for less."
                yield self._excess(rule, subject, limit, asked, fix)

    def _largest(self, number: int, size: Callable[[NodeGroup], int]) -> int:
        """The sum over that many of the pool's largest nodes."""
        total = 0
        for nodes in sorted(self._pool, key=lambda nodes: -size(nodes.group)):
            taken = min(number, nodes.number)
            total, number = total + taken * size(nodes.group), number - taken
        return total

    def _usable_gpus(self, group: NodeGroup) -> int:
        gpus = sum(self._gpus_on(name, group) for name in self._layout.gpus)
        return gpus - gpus % (self._layout.gpus_per("task") or 1)

    def _usable_cpus(self, group: NodeGroup) -> int:
        """A task cannot span nodes, so the cores that are too few for another are lost."""
        return group.cpus - group.cpus % (self._layout.cpus_per_task or 1)

    def _usable_memory(self, group: NodeGroup) -> int:
        share = self._memory(0, self._layout.cpus_per_task or 1, 1) or 1
        return group.memory - group.memory % share

    def _qos(self) -> Iterator[Misfit]:
        partition, name = self._partition, self._demand.qos
        if name and partition.allowed_qos and name not in partition.allowed_qos:
            message = f"partition {self._name} does not take the QoS {quoted(name)}"
            fix = f"Write --qos={' or --qos='.join(partition.allowed_qos)}."
            line = self._line("qos", "partition")
            unless = "" if "qos" in self._values else "--qos"
            if unless and not self._cluster.default_qos:  # "normal" is only Slurm's usual name.
                message = f"partition {self._name} needs a job to name its QoS"
            yield self._misfit(Misfit("unknown-qos", line, message, fix, 0, unless), partition)
            return
        # Where both set a limit, the partition's wins.
        for each in dict.fromkeys((partition.limits, name)):
            if each in self._cluster.qos:
                where = f"partition {self._name}" if each == partition.limits else f"QoS {each}"
                for misfit in self._qos_limits(each, where):
                    if self._cluster.qos[each].pends and misfit.rule != "unconfirmed-rule":
                        misfit = misfit.waiting()
                    yield misfit

    def _qos_limits(self, name: str, where: str) -> Iterator[Misfit]:
        qos = self._cluster.qos[name]
        yield from self._time(qos, qos.max_time, where)
        gpus, cpus, memory = self._totals()
        if self._pool and 0 in (self._values.get("mem"), self._values.get("mem-per-cpu")):
            memory = min(nodes.group.memory for nodes in self._pool) * (self._layout.nodes or 1)
        fix = "Ask for less, or choose another partition."
        for rule, asked, limit in (
            ("gpu-limit", gpus, qos.max_gpus),
            ("cpu-limit", cpus, qos.max_cpus),
            ("memory-limit", memory, qos.max_memory),
        ):
            if limit and asked > limit:
                yield self._excess(rule, f"{where} allows a job", limit, asked, fix, qos)
        # Slurm counts --gpus-per-node towards the QoS's MinTRES, even if --gres overrides it.
        per_node = sum(each.number for each in self._values.get("gpus-per-node", ()))
        if qos.min_gpus and max(gpus, per_node * (self._layout.nodes or 1)) < qos.min_gpus:
            least = counted(qos.min_gpus, "GPU")
            message = f"{where} needs a job to have at least {least}, not {gpus}"
            example = f", as with --gres=gpu:{qos.min_gpus}" * ("gres" in self._values)
            fix = f"Ask for {least}{example}, or choose another partition."
            line, unless = self._line(*GPU_OPTIONS, "qos", "partition"), "" if gpus else "--gres"
            misfit = Misfit("gpu-limit", line, message, fix, qos.min_gpus, unless)
            yield self._misfit(misfit._replace(asked=gpus, options=GPU_OPTIONS), qos)
