"""A scheduler's nodes, partitions and QoS, in the terms that a profile can be held against."""

import dataclasses
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from hpcguide.clusters.hosts import MAX_HOSTS, compress
from hpcguide.clusters.survey import values
from hpcguide.clusters.survey.limits import QosLimits, UserQos, read_qos, read_user_qos
from hpcguide.clusters.survey.output import Entry, Output
from hpcguide.clusters.survey.sources import HOW_TO_SAVE
from hpcguide.clusters.units import NO_TIME_LIMIT, Mebibytes, Minutes
from hpcguide.errors import InputError

_OTHER_LIMITS = (
    "MinNodes",
    "MaxCPUsPerNode",
    "MaxCPUsPerSocket",
    "MaxMemPerNode",
    "MaxMemPerCPU",
)


class Node(NamedTuple):
    """What jobs can have of a node, which is less than it holds if the site keeps some back."""

    gpus: tuple[tuple[str, int], ...]
    cpus: int
    features: tuple[str, ...]
    memory: Mebibytes

    def is_about(self, memory: int) -> bool:
        """Like machines report slightly different memory, and a profile holds the least."""
        return memory <= self.memory <= memory * 1.01


@dataclass(frozen=True, kw_only=True)
class SlurmPartition:
    hosts: frozenset[str]
    max_time: Minutes
    default_time: Minutes | None
    default: bool
    qos: str | None = None
    # Empty if any will do.
    allowed_qos: tuple[str, ...] = ()
    denied_qos: tuple[str, ...] = ()
    tier: int = 1
    max_nodes: int | None = None
    hidden: bool = False
    # For root, or closed to new jobs.
    closed: bool = False
    # It takes jobs, and starts none.
    down: bool = False
    # For some groups, accounts or reservations.
    restricted: bool = False
    # Those that no key of a profile can hold.
    other_limits: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Settings:
    name: str
    version: str | None
    salloc_opens_on_node: bool
    # What --gres may name.
    resources: tuple[str, ...]
    default_memory_per_cpu: Mebibytes | None
    preempts_by_partition: bool
    filters_jobs: bool
    enforces_qos_limits: bool
    refuses_over_partition_limits: bool


@dataclass(frozen=True, kw_only=True)
class Scheduler:
    """None stands for what the output did not show, and `gaps` says so in words."""

    date: str | None
    settings: Settings | None
    nodes: dict[str, Node]
    partitions: dict[str, SlurmPartition]
    # False when only sinfo answered, which knows nothing of a partition's QoS or priority.
    partitions_in_full: bool
    qos: dict[str, QosLimits] | None
    user_qos: UserQos | None
    gaps: tuple[str, ...]

    def allowed_qos(self, partition: SlurmPartition) -> tuple[str, ...]:
        if not partition.denied_qos:
            return partition.allowed_qos
        return tuple(name for name in self.qos or () if name not in partition.denied_qos)


def describe(output: Output) -> Scheduler:
    """Raises InputError unless the output shows both partitions and nodes."""
    nodes = _sinfo_nodes(output.sinfo) | {
        record.value("NodeName", values.host): _node(record) for record in output.nodes
    }
    partitions = {
        record.fields["PartitionName"]: _partition(record) for record in output.partitions
    } or _sinfo_partitions(output.sinfo)
    failures = tuple(dict.fromkeys(output.failures))
    if not (nodes and partitions):
        missing = "nodes" if partitions else "partitions" if nodes else "partitions and no nodes"
        advice = "Try again once `sinfo` works." if failures else f"Save it with `{HOW_TO_SAVE}`."
        raise InputError("\n".join([f"Slurm's output shows no {missing}. {advice}", *failures]))
    if len(nodes) > MAX_HOSTS:
        raise InputError(f"Slurm shows {len(nodes):,} nodes. The limit is {MAX_HOSTS:,}.")
    settings = _settings(output.settings) if "ClusterName" in output.settings else None
    scheduler = Scheduler(
        date=output.date,
        settings=settings,
        nodes=nodes,
        partitions=partitions,
        partitions_in_full=bool(output.partitions),
        qos=read_qos(output.qos, enforced=not settings or settings.enforces_qos_limits),
        user_qos=read_user_qos(output.associations, settings.name if settings else None),
        gaps=failures,
    )
    return dataclasses.replace(scheduler, gaps=(*failures, *_gaps(scheduler, output)))


def host_list(hosts: Collection[str]) -> str:
    """A host list for a message, cut short if the nodes are scattered."""
    text = compress(list(hosts))
    return text if len(text) <= 60 else f"{text[:60]}... ({len(hosts)} nodes)"


def _gaps(scheduler: Scheduler, output: Output) -> list[str]:
    unknown = {
        "The scheduler's settings are unknown, with no `scontrol show config`.": scheduler.settings,
        "Partitions' QoS and priorities are unknown, with no `scontrol show partitions`.": (
            output.partitions
        ),
        "Cores and memory that nodes keep back are unknown, with no `scontrol show nodes`.": (
            output.nodes
        ),
        "QoS limits are unknown, with no `sacctmgr -P show qos`.": scheduler.qos,
        "The default QoS is unknown, with no `sacctmgr -P show associations`.": scheduler.user_qos,
    }
    gaps = [text for text, shown in unknown.items() if not shown]
    if scheduler.user_qos and not scheduler.user_qos.default:
        gaps.append("The default QoS is unknown, since your accounts differ in it.")
    listed = frozenset().union(*(each.hosts for each in scheduler.partitions.values()))
    if undescribed := listed - scheduler.nodes.keys():
        gaps.append(
            f"The size of {host_list(undescribed)} is unknown: Slurm hides nodes that are "
            "powered down or planned, or the output was cut short."
        )
    return gaps


def _settings(records: dict[str, Entry]) -> Settings:
    def listed(name: str) -> tuple[str, ...]:
        return values.words(records[name].fields[name].lower()) if name in records else ()

    version = re.match(r"[0-9]{2}\.[0-9]{2}", "".join(listed("SLURM_VERSION")))
    memory = records.get("DefMemPerCPU")
    return Settings(
        name=records["ClusterName"].fields["ClusterName"],
        version=version[0] if version else None,
        salloc_opens_on_node="use_interactive_step" in listed("LaunchParameters"),
        resources=listed("GresTypes"),
        default_memory_per_cpu=memory.value("DefMemPerCPU", values.mebibytes) if memory else None,
        preempts_by_partition="partition_prio" in "".join(listed("PreemptType")),
        filters_jobs=bool(listed("JobSubmitPlugins") or listed("CliFilterPlugins")),
        enforces_qos_limits="limits" in listed("AccountingStorageEnforce"),
        refuses_over_partition_limits=listed("EnforcePartLimits") != ("no",),
    )


def _node(record: Entry) -> Node:
    cpus = record.value("CPUEfctv" if "CPUEfctv" in record.fields else "CPUTot", values.count)
    memory = record.value("RealMemory", values.count)
    record.value("State", str)  # Fails if the output was cut off before this last field.
    return Node(
        gpus=record.value("Gres", values.gpus),
        cpus=cpus,
        features=tuple(sorted(record.value("AvailableFeatures", values.words, ""))),
        memory=Mebibytes(max(1, memory - record.value("MemSpecLimit", values.number, "0"))),
    )


def _partition(record: Entry) -> SlurmPartition:
    fields = record.fields
    state = record.value("State", str)  # Fails if the output was cut off in the node list.
    max_time = min(record.value("MaxTime", values.minutes) or NO_TIME_LIMIT, NO_TIME_LIMIT)
    return SlurmPartition(
        hosts=frozenset(record.value("Nodes", values.hosts)),
        max_time=max_time,
        default_time=_shorter(record.value("DefaultTime", values.minutes, ""), max_time),
        default=fields.get("Default") == "YES",
        qos=next(iter(_qos_names(record, "QoS")), None),
        allowed_qos=_qos_names(record, "AllowQos"),
        denied_qos=_qos_names(record, "DenyQos"),
        tier=record.value("PriorityTier", values.number, "1"),
        max_nodes=record.value("MaxNodes", values.limit, ""),
        hidden=fields.get("Hidden") == "YES",
        closed=fields.get("RootOnly") == "YES" or state in ("INACTIVE", "DRAIN"),
        down=state == "DOWN",
        restricted=fields.get("ReqResv") == "YES"
        or any(fields.get(name, "ALL") != "ALL" for name in ("AllowGroups", "AllowAccounts")),
        other_limits=tuple(
            f"{name}={limit}"
            for name in _OTHER_LIMITS
            if (limit := fields.get(name, "")).isdigit() and int(limit) > (name == "MinNodes")
        ),
    )


def _qos_names(record: Entry, field: str) -> tuple[str, ...]:
    """A partition shows them as slurm.conf spells them, and the database in lower case."""
    text = record.fields.get(field, "ALL")
    return () if text == "ALL" else values.words(text.lower())


def _shorter(default_time: Minutes | None, max_time: Minutes) -> Minutes | None:
    return default_time if default_time and default_time < max_time else None


def _sinfo_nodes(rows: list[Entry]) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    for row in rows:
        if hosts := row.value("NODELIST", values.hosts):
            node = Node(
                gpus=row.value("GRES", values.gpus),
                cpus=row.value("CPUS", _exact),
                features=tuple(sorted(row.value("AVAIL_FEATURES", values.words, ""))),
                memory=Mebibytes(row.value("MEMORY", _exact)),
            )
            nodes |= dict.fromkeys(hosts, node)
    return nodes


def _exact(text: str) -> int:
    if text.endswith("+"):
        raise ValueError("These nodes differ, and sinfo needs --exact to tell them apart.")
    return values.count(text)


def _sinfo_partitions(rows: list[Entry]) -> dict[str, SlurmPartition]:
    partitions: dict[str, SlurmPartition] = {}
    for row in rows:
        name = row.fields["PARTITION"].removesuffix("*")
        earlier = partitions[name].hosts if name in partitions else frozenset()
        max_time = min(row.value("TIMELIMIT", values.minutes) or NO_TIME_LIMIT, NO_TIME_LIMIT)
        partitions[name] = SlurmPartition(
            hosts=earlier.union(row.value("NODELIST", values.hosts)),
            max_time=max_time,
            default_time=_shorter(row.value("DEFAULTTIME", values.minutes, ""), max_time),
            default=row.fields["PARTITION"].endswith("*"),
        )
    return partitions
