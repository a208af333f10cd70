"""Which machines a profile's lab has, and what each is plugged into."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hpcguide.clusters import Profile
from hpcguide.clusters.hosts import expand
from hpcguide.errors import InputError

LAPTOP = "laptop"
CONTROLLER = "controller"
MAX_NODES = 16

Role = Literal["controller", "laptop", "login", "compute"]
NETWORKS: dict[Role, tuple[str, ...]] = {
    # The controller is on the campus network because it also serves the download sites.
    "controller": ("cluster", "campus"),
    "laptop": ("campus",),
    "login": ("cluster", "campus"),
    "compute": ("cluster", "fabric"),
}


@dataclass(frozen=True)
class Topology:
    profile: Profile
    logins: tuple[str, ...]
    nodes: tuple[str, ...]
    # Top folders that all nodes share besides the profile's.
    other_roots: tuple[str, ...] = ()

    @classmethod
    def of(cls, profile: Profile, nodes: Sequence[str] | None = None) -> "Topology":
        started = tuple(nodes or _default_nodes(profile))
        known = {host for group in profile.nodes.values() for host in expand(group.hosts)}
        if stray := [node for node in started if node not in known]:
            valid = ", ".join(group.hosts for group in profile.nodes.values())
            raise InputError(f"{profile.name} has no node {stray[0]!r}. Valid: {valid}.")
        if len(started) > MAX_NODES:
            raise InputError(f"A lab starts {MAX_NODES} compute nodes at most. Name fewer.")
        return cls(profile, tuple(expand(profile.login.nodes)[:2]), started)

    @property
    def roles(self) -> dict[str, Role]:
        """Each host's role, in the order that they start."""
        roles: dict[str, Role] = {CONTROLLER: "controller", LAPTOP: "laptop"}
        roles.update(dict.fromkeys(self.logins, "login"))
        roles.update(dict.fromkeys(self.nodes, "compute"))
        return roles

    @property
    def proxy(self) -> str:
        """The URL that jobs with no internet of their own are given, if any."""
        internet = self.profile.internet
        return (self.profile.is_offline and internet and internet.proxy) or ""

    @property
    def shared_roots(self) -> list[str]:
        """The names of the shared file systems' top folders. Each is one volume."""
        roots = (root.removeprefix("/") for root in self.profile.shared_roots)
        return list(dict.fromkeys([*roots, *self.other_roots]))


def _default_nodes(profile: Profile) -> list[str]:
    if profile.defaults.lab_nodes:
        return expand(profile.defaults.lab_nodes)
    groups = profile.nodes.values()
    with_gpu = [h for g in groups if profile.defaults.gpu in g.gpus for h in expand(g.hosts)]
    without = [host for group in groups if not group.gpus for host in expand(group.hosts)]
    return with_gpu[:2] + without[:1]
