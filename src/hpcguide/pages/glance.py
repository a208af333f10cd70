"""A cluster's main facts for a table, each with how sure and how old it is."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hpcguide.clusters import Profile
from hpcguide.clusters.forms import Fact
from hpcguide.clusters.hosts import expand
from hpcguide.clusters.model import Remark
from hpcguide.clusters.rules import Rule
from hpcguide.clusters.units import TimeLimit

_DAY = 24 * 60
_SUREST_FIRST = ("official", "reported", "unconfirmed")


class Standing(NamedTuple):
    """Of several facts, the weakest grade, and the month of the oldest source that gives it."""

    grade: str
    date: str

    def __str__(self) -> str:
        return f"{self.grade}, {self.date.replace('-', '&#8209;')}"


def standing(cluster: Profile, facts: Sequence[Fact], at_best: str | None = None) -> Standing:
    """A user's notes do not date an official fact, however new they are."""
    grades = [fact.grade for fact in facts] or ["unconfirmed"]
    grade = max(*grades, at_best or "official", key=_SUREST_FIRST.index)
    sources = [cluster.sources[name] for fact in facts for name in fact.sources]
    months = {each.date[:7] for each in sources if grade != "official" or not each.from_users}
    return Standing(grade, min(months, default="undated"))


def grade(fact: Fact | Standing | None) -> str:
    """The mark of a fact that is not from the cluster's own documents."""
    return (
        f' <span class="grade">({fact.grade})</span>' if fact and fact.grade != "official" else ""
    )


def dated(cluster: Profile, remark: Remark) -> str:
    return f'{remark.text} <span class="grade">({standing(cluster, [remark])})</span>'


def gb(memory: int) -> str:
    return f"{memory // 1024 or round(memory / 1024, 1)}&nbsp;GB"


def code(*texts: str) -> str:
    return ", ".join(f"`` {text} ``" if "`" in text else f"`{text}`" for text in texts)


def refusal(rule: Rule) -> str:
    """What a page can expect sbatch to say to a request that breaks a rule."""
    return (rule.message or "sbatch: error:").rstrip("….").replace("…", "...")


def listed(words: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def standings(cluster: Profile) -> dict[str, Standing]:
    """Of what `gpu_list`, `longest_job` and `internet_in_jobs` say."""
    most = _longest(cluster)
    longest = [cluster.partitions[name] for name, time in _limits(cluster).items() if time == most]
    facts: dict[str, Sequence[Fact]] = {
        "gpus": [group for group in cluster.nodes.values() if group.enforced and group.gpus],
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


def gpu_list(cluster: Profile) -> str:
    """Each GPU model with its number, most first. MIG slices and unconfirmed nodes are left out."""
    counts: Counter[str] = Counter()
    for group in (group for group in cluster.nodes.values() if group.enforced):
        for kind, count in group.gpus.items():
            if not cluster.gpus[kind].mig:
                counts[cluster.gpus[kind].model] += count * len(expand(group.hosts))
    lines = (f"{count}&nbsp;&times;&nbsp;{model}" for model, count in counts.most_common())
    return "<br>".join(lines).replace(" GB", "&nbsp;GB")


def longest_job(cluster: Profile) -> str:
    if not (longest := _longest(cluster)):
        return "unknown"
    return "no known limit" if longest.is_unlimited else longest.in_words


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


def clusters_by_need(clusters: Sequence[Profile]) -> dict[str, str]:
    """What a job may need, and the clusters known to give it. What all give tells nothing."""
    needs: dict[str, Callable[[Profile], bool]] = {
        "One GPU, for development or a small run": _gives_one_gpu,
        "A slice of a GPU, for debugging": _has_slices,
        "A GPU with 80 GB or more": lambda each: _most_gpu_memory(each) >= 80,
        "A GPU with 140 GB or more": lambda each: _most_gpu_memory(each) >= 140,
        "More than a day in one job": lambda each: (_longest(each) or 0) > _DAY,
        "The internet from a job, with no proxy": lambda each: internet_in_jobs(each) == "Yes",
    }
    found = {}
    for need, gives in needs.items():
        yes, no = ([each.title for each in clusters if gives(each) is b] for b in (True, False))
        if yes and no:
            found[need] = f"all but {listed(no)}" if len(no) <= 2 else ", ".join(yes)
    return found


def clusters_by_account(clusters: Sequence[Profile]) -> dict[str, str]:
    """Clusters that take the same accounts, by how the usual one starts."""
    groups: dict[str, list[str]] = {}
    for each in clusters:
        if each.account and each.account.prefixes:
            groups.setdefault(each.account.prefixes[0], []).append(each.title)
    return {prefix: listed(group) for prefix, group in sorted(groups.items()) if len(group) > 1}


def _limits(cluster: Profile) -> dict[str, TimeLimit]:
    """The known ones. A handbook is about GPU jobs, so only their partitions count."""
    names = (name for kind in cluster.gpus for name in cluster.partitions_with(kind))
    return {n: cluster.longest_in(n) for n in names if cluster.partitions[n].knows("max_time")}


def _longest(cluster: Profile) -> TimeLimit | None:
    """Unknown where only special partitions' limits are known, since those are often short."""
    limits, usual = _limits(cluster), cluster.usual_partitions
    return max(limits.values()) if limits.keys() & usual else None


def _gives_one_gpu(cluster: Profile) -> bool:
    return not cluster.rules.whole_nodes or cluster.rules.whole_nodes.or_one_gpu


def _has_slices(cluster: Profile) -> bool:
    return any(gpu.mig and gpu.enforced for gpu in cluster.gpus.values())


def _most_gpu_memory(cluster: Profile) -> int:
    """In GB, as the names of the models give it."""
    return max(map(int, re.findall(r"([0-9]+)&nbsp;GB", gpu_list(cluster))), default=0)
