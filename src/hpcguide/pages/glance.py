"""A cluster's main facts for a table, each with how sure and how old it is."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from hpcguide.clusters import Profile
from hpcguide.clusters.forms import Fact
from hpcguide.clusters.hosts import expand
from hpcguide.clusters.units import Minutes

_DAY = 24 * 60
_SUREST_FIRST = ("official", "reported", "unconfirmed")


class Standing(NamedTuple):
    """Of several facts, the weakest grade, and the month of the one confirmed longest ago."""

    grade: str
    date: str


def standing(cluster: Profile, facts: Iterable[Fact]) -> Standing:
    grades, months = [], []
    for fact in facts:
        grades.append(fact.grade)
        dates = {cluster.sources[name].date[:7] for name in fact.sources} - {"undated"}
        months.append(max(dates, default=""))
    grade = max(grades, key=_SUREST_FIRST.index, default="unconfirmed")
    return Standing(grade, min(months, default="") or "undated")


def standings(cluster: Profile) -> dict[str, Standing]:
    """Of what `gpu_counts`, `longest_job` and `internet_in_jobs` say."""
    known = [each for each in cluster.partitions.values() if each.knows("max_time")]
    longest = [each for each in known if each.max_time == _longest(cluster)]
    facts: dict[str, Iterable[Fact]] = {
        "gpus": (group for group in cluster.nodes.values() if group.enforced and group.gpus),
        "longest_job": [each for each in longest if each.grade == "official"] or longest,
        "internet": [cluster.internet] if cluster.internet else [],
    }
    return {name: standing(cluster, each) for name, each in facts.items()}


def node_owners(cluster: Profile) -> dict[str, str]:
    """The one partition or queue that leads to each group of nodes, if a site divides them so."""
    entries = {name: [name] for name in cluster.partitions}
    if cluster.pbs:
        entries = {name: list(route.partitions) for name, route in cluster.pbs.routes.items()}
    ways: dict[str, set[str]] = {}
    for entry, partitions in entries.items():
        for group in (group for name in partitions for group in cluster.partitions[name].nodes):
            ways.setdefault(group, set()).add(entry)
    owners = {group: min(names) for group, names in ways.items()}
    is_divided = len(set(owners.values())) > 1 and all(len(names) == 1 for names in ways.values())
    return owners if is_divided else {}


def gpu_counts(cluster: Profile) -> list[tuple[str, int]]:
    """Each GPU model with its number, most first. MIG slices and unconfirmed nodes are left out."""
    counts: Counter[str] = Counter()
    for group in (group for group in cluster.nodes.values() if group.enforced):
        for kind, count in group.gpus.items():
            if not cluster.gpus[kind].mig:
                counts[cluster.gpus[kind].model] += count * len(expand(group.hosts))
    return counts.most_common()


def longest_job(cluster: Profile) -> str:
    return longest.in_words if (longest := _longest(cluster)) else "unknown"


def internet_in_jobs(cluster: Profile) -> str:
    if not (cluster.internet and cluster.internet.enforced):
        return "Unknown"
    if cluster.internet.proxy:
        return "Listed sites"
    return "Yes" if cluster.internet.on_compute_nodes else "No"


def smallest_gpu_job(cluster: Profile) -> str:
    if not _gives_one_gpu(cluster):
        return "A whole node"
    return "A slice of a GPU" if _has_slices(cluster) else "One GPU"


def clusters_by_need(clusters: Sequence[Profile]) -> dict[str, list[Profile]]:
    """What a job may need, and the clusters known to give it. What all give tells nothing."""
    needs: dict[str, Callable[[Profile], bool]] = {
        "one GPU, for development or a small run": _gives_one_gpu,
        "a slice of a GPU, for debugging": _has_slices,
        "a GPU with 80 GB or more": lambda each: _most_gpu_memory(each) >= 80,
        "a GPU with 140 GB or more": lambda each: _most_gpu_memory(each) >= 140,
        "more than a day in one job": lambda each: (_longest(each) or 0) > _DAY,
        "the whole internet from a job": lambda each: internet_in_jobs(each) == "Yes",
    }
    found = {need: list(filter(gives, clusters)) for need, gives in needs.items()}
    return {need: each for need, each in found.items() if 0 < len(each) < len(clusters)}


def clusters_by_account(clusters: Sequence[Profile]) -> dict[str, list[Profile]]:
    """Clusters that take the same accounts, by how the usual one starts."""
    groups: dict[str, list[Profile]] = {}
    for each in clusters:
        if each.account and each.account.prefixes:
            groups.setdefault(each.account.prefixes[0], []).append(each)
    return {prefix: group for prefix, group in sorted(groups.items()) if len(group) > 1}


def _longest(cluster: Profile) -> Minutes | None:
    known = (each.max_time for each in cluster.partitions.values() if each.knows("max_time"))
    return max(known, default=None)


def _gives_one_gpu(cluster: Profile) -> bool:
    return not cluster.rules.whole_nodes or cluster.rules.whole_nodes.or_one_gpu


def _has_slices(cluster: Profile) -> bool:
    return any(gpu.mig and gpu.enforced for gpu in cluster.gpus.values())


def _most_gpu_memory(cluster: Profile) -> int:
    """In GB, as the names of the models give it."""
    models = " ".join(model for model, _ in gpu_counts(cluster))
    return max(map(int, re.findall(r"([0-9]+) GB", models)), default=0)
