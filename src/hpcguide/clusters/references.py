"""Check that the tables of a profile agree with each other."""

from collections.abc import Collection, Iterable, Iterator

from hpcguide.clusters.facts import graded_facts
from hpcguide.clusters.hosts import expand
from hpcguide.clusters.model import Profile
from hpcguide.clusters.structure import Key, Problem
from hpcguide.errors import choices_hint


def reference_problems(profile: Profile) -> Iterator[Problem]:
    for key, fact in graded_facts(profile):
        yield from _unknown((*key, "sources"), fact.sources, profile.sources)
        yield from _unknown((*key, "assumed"), fact.assumed, [*vars(fact), "name"])
        if fact.enforced and not fact.sources:
            yield Problem((*key, "sources"), 'name a source, or set grade = "unconfirmed".')
    for name, group in profile.nodes.items():
        yield from _unknown(("nodes", name, "gpus"), group.gpus, profile.gpus)
    for name, gpu in profile.gpus.items():
        for alias in sorted(set(gpu.aliases) & set(profile.gpus)):
            yield Problem(("gpus", name, "aliases"), f"{alias!r} is a GPU type already. Remove it.")
        if not any(name in group.gpus for group in profile.nodes.values()):
            yield Problem(("gpus", name), "no node has this GPU. Add it to a node group's gpus.")
    yield from _unknown(("defaults", "gpu"), [profile.defaults.gpu], profile.gpus)
    if sum(qos.default for qos in profile.qos.values()) > 1:
        yield Problem(("qos",), "several have default = true. Set it on one at most.")
    yield from _unknown(("defaults", "storage"), [profile.defaults.storage], profile.storage)
    if "home" not in profile.storage:
        yield Problem(("storage", "home"), "this table is required. Add it.")
    if profile.internet and profile.internet.proxy and profile.internet.on_compute_nodes:
        yield Problem(("internet", "proxy"), "this is for on_compute_nodes = false. Remove one.")
    if profile.login.port > 65535:
        yield Problem(("login", "port"), f"{profile.login.port} is not a port. Valid: 1 to 65535.")
    account = profile.account
    if account and account.prefixes and not account.example.startswith(account.prefixes):
        wanted = " or ".join(account.prefixes)
        yield Problem(("account", "example"), f"{account.example!r} must start with {wanted}.")
    with_pyxis = profile.slurm and "pyxis" in profile.slurm.plugins
    if profile.containers and profile.containers.runtime == "enroot" and not with_pyxis:
        yield Problem(("containers", "runtime"), 'enroot needs plugins = ["pyxis"] in [slurm].')
    yield from _storage_problems(profile)
    yield from _partition_problems(profile)
    yield from _scheduler_problems(profile)
    yield from _host_problems(profile)


def _storage_problems(profile: Profile) -> Iterator[Problem]:
    read_only = [name for name, each in profile.storage.items() if each.read_only_in_jobs]
    if profile.defaults.storage in read_only:
        yield Problem(("defaults", "storage"), "jobs cannot write there. Name another storage.")
    if profile.rules.writable_log and not read_only:
        yield Problem(("rules", "writable_log"), "no storage has read_only_in_jobs. Set it.")
    for name, storage in profile.storage.items():
        # The lab mounts each top folder as a whole.
        if name not in read_only and (root := profile.root_of(storage)) in profile.read_only_roots:
            message = f"other storage in {root} is read-only in jobs. Set that on all, or on none."
            yield Problem(("storage", name), message)


def _partition_problems(profile: Profile) -> Iterator[Problem]:
    if rule := profile.rules.min_time:
        yield from _unknown(("rules", "min_time", "except_in"), rule.except_in, profile.partitions)
    for name, partition in profile.partitions.items():
        key = ("partitions", name)
        yield from _unknown((*key, "nodes"), partition.nodes, profile.nodes)
        yield from _unknown((*key, "allowed_qos"), partition.allowed_qos, profile.qos)
        yield from _unknown((*key, "limits"), filter(None, [partition.limits]), profile.qos)
        twin = filter(None, [partition.cpu_twin])
        yield from _unknown((*key, "cpu_twin"), twin, profile.partitions)
        if not partition.nodes:
            yield Problem((*key, "nodes"), f"name a node group. {choices_hint('', profile.nodes)}")
        if partition.default_time and partition.default_time > partition.max_time:
            message = f"{partition.default_time} is over max_time, {partition.max_time}."
            yield Problem((*key, "default_time"), message)
        if (partition.longer_than or 0) >= partition.max_time:
            message = f"{partition.longer_than} must be under max_time, {partition.max_time}."
            yield Problem((*key, "longer_than"), message)
    if all(partition.by_name_only for partition in profile.partitions.values()):
        yield Problem(("partitions",), "jobs need one without by_name_only. Add one.")
    defaults = [name for name, partition in profile.partitions.items() if partition.default]
    if len(defaults) > 1 or not (defaults or profile.rules.routes_jobs or profile.pbs):
        message = f"{len(defaults)} partitions have default = true. Set it on exactly one."
        yield Problem(("partitions",), message)


def _scheduler_problems(profile: Profile) -> Iterator[Problem]:
    """A key that the scheduler does not read would pass for a rule, and bind nothing."""
    is_pbs = profile.scheduler == "pbs"
    others: dict[Key, object] = {("pbs",): profile.pbs}
    if is_pbs:
        others = {("rules", name): rule for name, rule in vars(profile.rules).items()}
        others |= {(name,): getattr(profile, name) for name in ("qos", "slurm")}
        others[("internet", "proxy")] = profile.internet and profile.internet.proxy
    of_slurm = ("default", "default_time", "cpu_twin", "by_name_only")
    keys = of_slurm if is_pbs else ("min_gpus", "max_gpus", "longer_than")
    for name, partition in profile.partitions.items():
        others |= {("partitions", name, key): getattr(partition, key) for key in keys}
    for key in (key for key, value in others.items() if value):
        yield Problem(key, f'scheduler = "{profile.scheduler}" does not read this. Remove it.')
    if is_pbs and not (profile.pbs and profile.pbs.routes):
        yield Problem(("pbs", "routes"), "PBS needs a queue that takes jobs. Add one.")
    if profile.pbs and profile.pbs.project_required and not profile.account:
        yield Problem(("account",), "project_required needs an example project. Add this table.")
    for name, route in profile.pbs.routes.items() if profile.pbs else ():
        key = ("pbs", "routes", name, "partitions")
        yield from _unknown(key, route.partitions, profile.partitions)
        if not route.partitions:
            yield Problem(key, f"name a partition. {choices_hint('', profile.partitions)}")


def _host_problems(profile: Profile) -> Iterator[Problem]:
    lists: dict[Key, str] = {("login", "nodes"): profile.login.nodes}
    lists |= {("nodes", name, "hosts"): group.hosts for name, group in profile.nodes.items()}
    started: Key = ("defaults", "lab_nodes")
    if profile.defaults.lab_nodes:
        lists[started] = profile.defaults.lab_nodes
    owners: dict[str, Key] = {}
    for key, hosts in lists.items():
        try:
            names = expand(hosts)
        except ValueError as error:
            yield Problem(key, f"{hosts!r} is not valid. {error}")
            continue
        if key == started:
            if stray := [name for name in names if owners.get(name, "-")[0] != "nodes"]:
                groups = ", ".join(group.hosts for group in profile.nodes.values())
                yield Problem(key, f"{stray[0]!r} is not a compute node. Valid: {groups}.")
        elif taken := [name for name in names if name in owners]:
            yield Problem(key, f"{taken[0]!r} is in {'.'.join(owners[taken[0]])} too. Keep one.")
        else:
            owners |= dict.fromkeys(names, key)


def _unknown(key: Key, names: Iterable[str], defined: Collection[str]) -> Iterator[Problem]:
    for name in names:
        if name not in defined:
            yield Problem(key, f"{name!r} is not defined. {choices_hint(name, defined)}")
