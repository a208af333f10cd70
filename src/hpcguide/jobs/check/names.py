"""Whether a name that a profile does not list is wrong, or only unknown to the profile."""

import re
from typing import Literal, NamedTuple

from hpcguide.clusters import Profile, cluster_names
from hpcguide.clusters.hosts import expand
from hpcguide.clusters.loader import built_in
from hpcguide.clusters.model import NameList
from hpcguide.typos import nearest

Kind = Literal["partitions", "qos", "nodes", "features", "gpus", "resources"]


class Doubt(NamedTuple):
    """`remark` follows the name in a message. Only a doubt that is `sure` makes an error."""

    sure: bool
    remark: str = ""


def listed(cluster: Profile, kind: Kind) -> list[str]:
    """The names that the site itself uses, without those that the lab made up."""
    groups = cluster.nodes.values()
    match kind:
        case "partitions":
            named = [name for name, each in cluster.partitions.items() if not each.assumes("name")]
            return [*(cluster.pbs.routes if cluster.pbs else ()), *named]
        case "qos":
            return [name for name, each in cluster.qos.items() if not each.assumes("name")]
        case "nodes":
            real = (group.hosts for group in groups if not group.assumes("hosts"))
            return [host for hosts in real for host in expand(hosts)]
        case "features":
            return sorted({feature for group in groups for feature in group.features})
        case "gpus":
            return [name for kind, gpu in cluster.gpus.items() for name in (kind, *gpu.aliases)]
        case "resources":
            return ["gpu"]


def is_complete(cluster: Profile, kind: Kind) -> bool:
    extent: NameList | None = getattr(cluster.lists, kind)
    return not extent or extent.complete


def doubt(cluster: Profile, kind: Kind, name: str) -> Doubt | None:
    """What speaks against a name that is not among those `listed`. None lets it pass."""
    extent: NameList | None = getattr(cluster.lists, kind)
    also = extent.also if extent else ()
    forms = {name, _series(name)} if kind == "nodes" else {name}
    if forms.intersection(also):
        return None
    retired = (cluster.retired_gpus if kind == "gpus" else {}) | (extent.retired if extent else {})
    if former := next((retired[form] for form in sorted(forms) if form in retired), None):
        is_renamed = former in listed(cluster, kind)
        return Doubt(True, f" (it is now {former})" if is_renamed else f" (that was {former}'s)")
    if is_complete(cluster, kind):
        return Doubt(not extent or extent.enforced)
    if kind == "resources" and cluster.gpu_types(name.lower()):
        return Doubt(True, " (that is a GPU type)")
    # Nodes are named in series, so that each is one slip from the next.
    if kind != "nodes" and (meant := nearest(name.lower(), [*listed(cluster, kind), *also])):
        return Doubt(_without_numbers(meant) != _without_numbers(name))
    return _of_another_cluster(cluster, kind, name)


def _of_another_cluster(cluster: Profile, kind: Kind, name: str) -> Doubt | None:
    name = _series(name) if kind == "nodes" else name
    if name in _own_names(cluster, kind):
        return None
    for other in built_in():
        if other.scheduler == cluster.scheduler and name in _own_names(other, kind):
            # Features are words for hardware, which two clusters may share. And only the built-in
            # lists were made with each other in view: anyone's cluster may have a `long`.
            sure = kind != "features" and cluster.name in cluster_names()
            return Doubt(sure, f" (that is {other.title}'s)")
    return None


def _own_names(cluster: Profile, kind: Kind) -> set[str]:
    if kind == "nodes":  # Where the lab made up the numbers, the letters are still the site's.
        return {_series(expand(group.hosts)[0]) for group in cluster.nodes.values()}
    return set(listed(cluster, kind))


def _series(node: str) -> str:
    return node.rstrip("0123456789")


def _without_numbers(name: str) -> str:
    return re.sub("[0-9]+", "0", name)
