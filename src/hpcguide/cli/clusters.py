"""`hpcguide clusters`."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import click

from hpcguide.cli import completion
from hpcguide.cli.table import aligned
from hpcguide.clusters import Profile, load_profile
from hpcguide.clusters.forms import Fact
from hpcguide.clusters.hosts import expand, partition_hosts
from hpcguide.clusters.loader import known
from hpcguide.clusters.model import Gpu, NodeGroup, Partition, Qos
from hpcguide.clusters.units import Minutes
from hpcguide.jobs.render import template_names


@click.command("clusters")
@click.argument("name", required=False, shell_complete=completion.clusters)
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects.")
def command(name: str | None, as_json: bool) -> None:
    """List the clusters, or describe one: a built-in NAME, or the path of a profile."""
    profiles = known() if name is None else [load_profile(name)]
    if as_json:
        click.echo(json.dumps([_summary(profile) for profile in profiles], indent=2))
    elif name is None:
        rows = [(each.name, _stated(each.login, "host"), _whole_gpus(each)) for each in profiles]
        click.echo(_table(("NAME", "LOGIN", "GPUS"), rows))
    else:
        click.echo("\n\n".join(_description(profiles[0])))


def _summary(profile: Profile) -> dict[str, Any]:
    return {
        "name": profile.name,
        "title": profile.title,
        "scheduler": profile.scheduler,
        "login": profile.login.host,
        "gpu_types": list(profile.gpus),
        "templates": template_names(profile),
    }


def _stated(fact: Fact, key: str) -> str:
    mark = " (assumed)" if fact.assumes(key) else "" if fact.enforced else " (unconfirmed)"
    return f"{getattr(fact, key)}{mark}"


def _whole_gpus(profile: Profile) -> str:
    return ", ".join(name for name, gpu in profile.gpus.items() if not gpu.mig)


def _description(profile: Profile) -> Iterator[str]:
    port = "" if profile.login.port == 22 else f", port {profile.login.port}"
    yield (
        f"{profile.title}, run by {profile.operator}\n"
        f"Login:      {_stated(profile.login, 'host')}{port}\n"
        f"Documents:  {_stated(profile.access, 'docs_url')}\n"
        f"Templates:  {', '.join(template_names(profile))}"
    )
    yield _table(
        ("GPU TYPE", "MODEL", "ON A NODE", "CPUS EACH", "MEMORY EACH", "GRADE"),
        [
            (name, gpu.model, _on_a_node(profile, name), *_share(gpu), gpu.grade)
            for name, gpu in profile.gpus.items()
        ],
    )
    named, title = profile.partitions, "QUEUE" if profile.pbs else "PARTITION"
    if profile.rules.routes_jobs:
        yield from _nodes_and_tiers(profile)
        named = {name: each for name, each in named.items() if each.by_name_only}
        title = "OTHER PARTITION"
    if named:
        yield _table(
            (title, "NODES", "TIME", "LIMITS", "GRADE"),
            [
                (name, _node_count(profile, name), _time(each), _limits(profile, name), each.grade)
                for name, each in named.items()
            ],
        )
    if profile.pbs:
        yield "Submit with -q NAME. A job goes on to the first of its queues that admits it.\n" + (
            "\n".join(
                f"{n}: {', '.join(each.partitions)}" for n, each in profile.pbs.routes.items()
            )
        )


def _nodes_and_tiers(profile: Profile) -> Iterator[str]:
    """Where the site picks the partition, a person chooses only a kind of node and a time."""
    rows = [
        (name, len(expand(each.hosts)), _gpus_of(each), each.cpus, each.memory.rounded, each.grade)
        for name, each in profile.nodes.items()
        if each.enforced
    ]
    yield _table(("NODE KIND", "NODES", "GPUS", "CPUS", "MEMORY", "GRADE"), rows)
    tiers: dict[Minutes, list[str]] = {}
    known = (each for each in profile.usual_partitions.values() if not each.assumes("max_time"))
    for each in sorted(known, key=lambda each: each.max_time):
        counted = [f"{each.node_count} {' or '.join(each.nodes)}"] if each.node_count else []
        tiers.setdefault(each.max_time, []).extend(counted)
    times = f"up to {', '.join(time.in_words for time in tiers)}" if tiers else "unknown"
    yield (
        "The site chooses the partition from a job's time and GPUs, so name none.\n"
        f"Time tiers: {times}."
    )
    if any(tiers.values()):
        counts = [(time.in_words, ", ".join(counted)) for time, counted in tiers.items()]
        yield _table(("TIME UP TO", "NODES THAT MAY TAKE THE JOB"), counts)


def _share(gpu: Gpu) -> list[str]:
    return [f"{getattr(gpu, key)}{' (assumed)' * gpu.assumes(key)}" for key in ("cpus", "memory")]


def _gpus_of(group: NodeGroup) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in group.gpus.items()) or "none"


def _node_count(profile: Profile, name: str) -> str:
    known = not profile.partitions[name].assumes("nodes")
    return str(len(partition_hosts(profile, name))) if known else "unknown"


def _time(partition: Partition) -> str:
    if partition.assumes("max_time"):
        return "unknown"
    if partition.max_time.is_unlimited:
        return "no limit"
    least = f"over {partition.longer_than.in_words}, to " if partition.longer_than else ""
    return least + partition.max_time.in_words


def _on_a_node(profile: Profile, gpu: str) -> str:
    counts = {
        each.gpus[gpu] for each in profile.nodes.values() if gpu in each.gpus and each.knows("gpus")
    }
    return " or ".join(map(str, sorted(counts))) or "unknown"


def _limits(profile: Profile, name: str) -> str:
    partition = profile.partitions[name]
    parts = ["default"] if partition.default and not partition.assumes("default") else []
    if partition.allowed_qos:
        parts.append(f"--qos={' or '.join(partition.allowed_qos)}")
    if partition.limits:
        parts.extend(_caps(profile.qos[partition.limits]))
    bounds = {"at least": partition.min_gpus, "at most": partition.max_gpus}
    parts.extend(f"{bound}: GPUs {count}" for bound, count in bounds.items() if count)
    return "; ".join(parts)


def _caps(qos: Qos) -> list[str]:
    caps = {"GPUs": qos.max_gpus, "CPUs": qos.max_cpus, "memory": qos.max_memory}
    most = ", ".join(f"{label} {value!s}" for label, value in caps.items() if value)
    least = f"GPUs {qos.min_gpus}" if qos.min_gpus else ""
    bounds = {"at least": least, "at most": most}
    shared = ["for all your jobs together"] if qos.per_user else []
    return [f"{bound}: {text}" for bound, text in bounds.items() if text] + shared


def _table(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Aligned columns, less any that is empty."""
    columns = [
        [title, *map(str, cells)] for title, *cells in zip(titles, *rows, strict=True) if any(cells)
    ]
    return "\n".join(aligned(list(zip(*columns, strict=True))))
