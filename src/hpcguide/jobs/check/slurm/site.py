"""A job against a cluster: the names that it knows, and the partition that comes closest."""

from collections.abc import Iterable, Mapping

from hpcguide.clusters.forms import Fact
from hpcguide.clusters.hosts import expand
from hpcguide.errors import choices_hint
from hpcguide.jobs.check.names import Kind, doubt, is_complete, listed
from hpcguide.jobs.check.rules import ERRORS
from hpcguide.jobs.check.slurm.features import feature_names
from hpcguide.jobs.check.slurm.fit import Demand, Misfit, misfits
from hpcguide.jobs.check.slurm.layout import count_hosts
from hpcguide.jobs.check.slurm.misreadings import GPU_OPTIONS
from hpcguide.jobs.check.slurm.site_rules import OnSite
from hpcguide.jobs.check.spelling import printable, quoted

_MOST_HOSTS = 20_000
# Of the names in one option that the profile lacks, so many are looked into.
_MOST_NAMES = 100
_UNKNOWN: dict[Kind, tuple[str, str]] = {
    "partitions": ("unknown-partition", "partition"),
    "qos": ("unknown-qos", "QoS"),
    "nodes": ("unknown-node", "node"),
    "features": ("unknown-feature", "node with the feature"),
    "gpus": ("unknown-gpu-type", "GPU type"),
    "resources": ("unknown-resource", "generic resource"),
}


class SiteCheck(OnSite):
    def run(self) -> list[Misfit]:
        self._check_account()
        self._check_other_resources()
        self._constraint("prefer")
        demand = Demand(
            self._settings,
            self._layout,
            gpu_types=self._gpu_types(),
            qos=self._qos(),
            constraint=self._constraint("constraint"),
            required=self._hosts("nodelist"),
            excluded=self._hosts("exclude"),
        )
        partitions = self._partitions()
        found = self._closest(partitions, demand)
        # Beside a node of many MIG slices, too many GPUs would look like too many nodes.
        if _is_refused(found) or any(each.rule == "gpu-type-required" for each in self._findings):
            gpus, asked = self._cluster.gpus, demand.gpu_types.items()
            whole = {n: tuple(k for k in kinds if not gpus[k].mig) or kinds for n, kinds in asked}
            found = self._closest(partitions, demand._replace(gpu_types=whole))
        unless = self._left_out(demand) if _is_refused(found) else ""
        if self._runs_on_unknown_nodes():
            found = [misfit for misfit in found if misfit.rule == "time-limit"]
        for misfit in found:
            if misfit.rule == "unconfirmed-rule":
                self._findings.add_unconfirmed(misfit.line, misfit.message, misfit.fix)
            else:
                self._findings.add(*misfit[:4], unless=misfit.unless or unless)
        return found

    def _runs_on_unknown_nodes(self) -> bool:
        """Whether the site has nodes for this job that the profile does not describe."""
        cluster, asked = self._cluster, self._layout.gpus
        named_only = cluster.lists.gpus.also if cluster.lists.gpus else ()
        elsewhere = cluster.rules.gpu_required and not asked
        return bool(elsewhere or any(name in named_only for name in asked))

    def _closest(self, partitions: Iterable[str], demand: Demand) -> list[Misfit]:
        """A job needs only one of its partitions, so report on the one that comes closest."""
        outcomes = [misfits(self._cluster, name, demand) for name in partitions]
        if self._settings.text("partition") and (waits := _only_too_long(outcomes)):
            return [waits.waiting()]
        return min(outcomes, key=_distance, default=[])

    def _left_out(self, demand: Demand) -> str:
        """An option that the script lacks, and that could take the job to where it fits."""
        cluster = self._cluster
        named = (self._settings.text("partition") or cluster.default_partition or "").split(",")
        # With a GPU, the job would not be moved to a twin.
        twinned = [name for name, each in cluster.partitions.items() if each.cpu_twin]
        places = {"--gres": [name for name in twinned if name in named]}
        if "partition" not in self._settings:
            places["--partition"] = list(cluster.usual_partitions)
        for option, names in places.items():
            outcomes = (misfits(cluster, name, demand) for name in names)
            if any(all(misfit.unless == "--gres" for misfit in found) for found in outcomes):
                return option
        return ""

    def _is_wrong(self, kind: Kind, name: str, line: int, fix: str) -> bool:
        """Report a name that the profile does not list, unless the site may well have it."""
        cluster = self._cluster
        if not (reason := doubt(cluster, kind, name)):
            return False
        rule, noun = _UNKNOWN[kind]
        tables: dict[Kind, Mapping[str, Fact]] = {"partitions": cluster.partitions}
        tables |= {"qos": cluster.qos or cluster.partitions, "gpus": cluster.gpus}
        facts = tables.get(kind, cluster.nodes).values() if reason.sure else ()
        message = f"{cluster.name} has no {noun} {quoted(name)}{reason.remark}"
        self._findings.refuse(facts, rule, line, message, fix)
        return True

    def _hint(self, kind: Kind, name: str, option: str) -> str:
        known = listed(self._cluster, kind)
        return choices_hint(printable(name), known) if known else f"Remove --{option}."

    def _check_account(self) -> None:
        known, account = self._cluster.account, self._settings.values.get("account")
        prefixes = known.prefixes if known and account is not None else ()
        if known and prefixes and not str(account).lower().startswith(prefixes):
            starts = f"its accounts start with {' or '.join(known.prefixes)}"
            message = f"{self._cluster.name} has no account {quoted(str(account))}: {starts}"
            fix = f"Name your group's, as --account={known.example}. `sshare -U` lists yours."
            self._refuse(known, "unknown-account", "account", message, fix)

    def _check_other_resources(self) -> None:
        for resource in self._settings.values.get("gres", ()):
            if resource.name != "gpu" and resource.number:
                fix = f"GPUs are written --gres=gpu:{self._cluster.defaults.gpu}:1."
                self._is_wrong("resources", resource.name, self._settings.line("gres"), fix)

    def _gpu_types(self) -> dict[str | None, tuple[str, ...]]:
        """The GPU types that each request can get. After an unknown type, assume any."""
        cluster, layout = self._cluster, self._layout
        types = {}
        for name, gpus in layout.gpus.items():
            line = self._settings.line(*gpus.option.values())
            types[name] = cluster.gpu_types(name) if name else ()
            if name and not types[name]:
                typed = [kind for kind, gpu in cluster.gpus.items() if not gpu.untyped]
                fix = choices_hint(printable(name), typed) if typed else "Leave the type out."
                self._is_wrong("gpus", name, line, fix)
            elif name and all(cluster.gpus[kind].untyped for kind in types[name]):
                message = f"{cluster.name}'s requests name no type for this GPU"
                fix = "Leave the type out: the partition decides it."
                self._findings.add_unconfirmed(line, message, fix)
            elif name is None and (rule := cluster.rules.gpu_type_required):
                message = f"{cluster.name} requires a GPU type in every request"
                fix = f"Name one, as {cluster.defaults.gpu}. Valid: {', '.join(cluster.gpus)}."
                # Slurm derives GPUs from --ntasks-per-gpu only after the site's filter has run.
                facts = [rule] if set(gpus.option.values()) & set(GPU_OPTIONS) else []
                self._findings.refuse(facts, "gpu-type-required", line, message, fix)
        sliced = any(cluster.gpus[kind].mig for kinds in types.values() for kind in kinds)
        if sliced and layout.total_gpus > 1 and (rule := cluster.rules.one_mig_slice):
            message = f"{cluster.name} gives a job at most 1 MIG slice, not {layout.total_gpus}"
            fix = "Ask for one larger slice, or for whole GPUs."
            self._findings.refuse([rule], "gpu-limit", line, message, fix)
        return {name: kinds or tuple(cluster.gpus) for name, kinds in types.items()}

    def _qos(self) -> str | None:
        """The job's QoS, or None when the profile does not describe it."""
        cluster, name = self._cluster, self._settings.text("qos")
        if name is None:
            return cluster.default_qos or "normal"
        if name.lower() in (*listed(cluster, "qos"), "normal"):
            return name.lower()
        fix = self._hint("qos", name, "qos")
        self._is_wrong("qos", name.lower(), self._settings.line("qos"), fix)
        return None

    def _constraint(self, option: str) -> str:
        """The constraint, if the profile can tell which nodes meet it."""
        constraint, line = self._settings.text(option) or "", self._settings.line(option)
        known = listed(self._cluster, "features")
        unknown = [name for name in feature_names(constraint) if name not in known]
        for name in unknown[:_MOST_NAMES]:
            if self._is_wrong("features", name, line, self._hint("features", name, option)):
                break
        return "" if unknown else constraint

    def _hosts(self, option: str) -> frozenset[str]:
        cluster, hosts = self._cluster, self._settings.text(option)
        if not hosts or "/" in hosts:
            return frozenset()
        try:
            names = expand(hosts.replace(" ", ",")) if count_hosts(hosts) < _MOST_HOSTS else [hosts]
        except ValueError:
            names = [hosts]
        known = set(listed(cluster, "nodes"))
        fix = "`sinfo --Node` lists the nodes."
        if is_complete(cluster, "nodes"):
            fix = f"Valid: {', '.join(group.hosts for group in cluster.nodes.values())}."
        for name in [name for name in names if name not in known][:_MOST_NAMES]:
            if self._is_wrong("nodes", name, self._settings.line(option), fix):
                break
        return frozenset(known.intersection(names))

    def _partitions(self) -> list[str]:
        """The partitions that the job may land in, also those that the profile lacks."""
        cluster, named = self._cluster, self._settings.text("partition")
        if named is None and (cluster.rules.routes_jobs or not cluster.default_partition):
            # A tier whose limit is only assumed would excuse a job that is too long for them all.
            usual = cluster.usual_partitions
            known = [name for name in usual if not usual[name].assumes("max_time")]
            covered = {group for name in known for group in usual[name].nodes}
            return [name for name in usual if name in known or set(usual[name].nodes) - covered]
        names = dict.fromkeys(filter(None, (named or cluster.default_partition or "").split(",")))
        for name in (name for name in names if name not in cluster.partitions):
            fix = self._hint("partitions", name, "partition")
            if cluster.rules.routes_jobs:
                fix = f"Remove --partition: {cluster.name} chooses one by time and GPUs."
            if self._is_wrong("partitions", name, self._settings.line("partition"), fix):
                return list(cluster.usual_partitions) if cluster.rules.routes_jobs else []
        twins = {} if self._layout.gpus else {n: p.cpu_twin for n, p in cluster.partitions.items()}
        return [twins.get(name) or name for name in names]


def _is_refused(found: list[Misfit]) -> bool:
    return any(misfit.rule in ERRORS and not misfit.unless for misfit in found)


def _only_too_long(outcomes: list[list[Misfit]]) -> Misfit | None:
    """Slurm takes a job whose time suits one of its partitions, and whose size suits another."""
    rules = [[misfit.rule for misfit in found] for found in outcomes]
    if all(rules) and ["time-limit"] in rules and any("time-limit" not in each for each in rules):
        return outcomes[rules.index(["time-limit"])][0]
    return None


def _distance(found: list[Misfit]) -> tuple[bool, int, bool, int, bool, list[float]]:
    """Orders partitions: no refusal first, then the right kind of node, few faults, high limits."""
    return (
        _is_refused(found),
        sum(misfit.limit is None for misfit in found),
        any(misfit.rule == "unknown-gpu-type" for misfit in found),
        len(found),
        any(misfit.rule == "time-limit" for misfit in found),
        [-(misfit.limit or 0) for misfit in found],
    )
