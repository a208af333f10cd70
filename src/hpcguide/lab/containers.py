"""One lab's containers, networks and volumes. Labels say whose they are, and guide clean-up."""

import ipaddress
import json
import os
import socket
from dataclasses import dataclass

from hpcguide.errors import InputError
from hpcguide.lab.engine import Engine, LabError, exclusive, ulimit_options
from hpcguide.lab.system import Addresses
from hpcguide.lab.topology import NETWORKS, Role, Topology

LABEL = "hpcguide.lab"
_OWNER = "hpcguide.owner"
# These outlive every lab: the homes that guides left, and what image/sitecustomize.py compiled.
_HOMES, _BYTECODE = "hpcguide-cache:/cache", "hpcguide-bytecode:/lab/bytecode"
_CAPABILITIES = (
    *("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "SETUID", "SETGID", "KILL"),
    *("SYS_CHROOT", "AUDIT_WRITE", "NET_BIND_SERVICE"),  # for sshd
    "NET_ADMIN",  # to give interfaces the site's names
)
# What an ordinary user needs to start a container inside a machine: a namespace, and a /proc in it.
# Where the host has AppArmor, as Ubuntu does, both engines' own profiles forbid every mount.
_FOR_NESTING = {
    "podman": ["--security-opt=unmask=/proc/*", "--security-opt=apparmor=unconfined"],
    "docker": [
        f"--security-opt={name}=unconfined" for name in ("systempaths", "seccomp", "apparmor")
    ],
}


@dataclass(frozen=True)
class Containers:
    """A temporary lab belongs to this process. If that dies, the next lab to start removes it."""

    engine: Engine
    name: str
    temporary: bool = False

    def full_name(self, part: str) -> str:
        return f"hpcguide-{self.name}-{part}"

    def create_shared(self, topology: Topology) -> None:
        """Create the networks, and those volumes that do not exist yet."""
        existing = self._list("volume")
        volumes = ["lab", "laptop", *(f"fs-{root}" for root in topology.shared_roots)]
        for volume in volumes if self.temporary else [*volumes, "history"]:
            if self.full_name(volume) not in existing:
                self.engine("volume", "create", *self._labels(), self.full_name(volume))
        subnets = _subnet_options()
        for network in ("campus", "cluster", "fabric"):
            self._create_network(self.full_name(network), subnets)

    def run(self, topology: Topology, host: str, role: Role, image: str) -> None:
        mounts = {"lab": "/lab"}
        if role == "laptop":
            mounts["laptop"] = "/home"
        else:
            mounts |= {f"fs-{root}": f"/{root}" for root in topology.shared_roots}
        if role == "compute":
            mounts |= {f"fs-{root[1:]}": f"{root}:ro" for root in topology.profile.read_only_roots}
        if role == "controller":
            mounts["laptop"] = "/laptop"
            mounts |= {} if self.temporary else {"history": "/history"}
        volumes = [f"{self.full_name(volume)}:{path}" for volume, path in mounts.items()]
        if self.temporary:
            volumes += [_BYTECODE, _HOMES] if role == "controller" else [_BYTECODE]
        options = [
            *("--name", self.full_name(host), "--hostname", host, *self._labels()),
            *("--cap-drop=ALL", *(f"--cap-add={name}" for name in _CAPABILITIES)),
            *("--shm-size=1g", "--stop-signal=KILL", *ulimit_options()),
            *(_FOR_NESTING[self.engine.name] if topology.profile.containers else ()),
            *(f"--network={self.full_name(network)}" for network in NETWORKS[role]),
            *(f"--volume={volume}" for volume in volumes),
        ]
        with self.engine.locked("engine") as engine:  # Two `podman run` at once can deadlock.
            engine("run", "--detach", *options, image, role)

    def addresses(self, hosts: list[str]) -> Addresses:
        found = json.loads(self.engine("container", "inspect", *map(self.full_name, hosts)))
        return {
            container["Config"]["Hostname"]: {
                network.removeprefix(self.full_name("")): settings["IPAddress"]
                for network, settings in container["NetworkSettings"]["Networks"].items()
            }
            for container in found
        }

    def running(self) -> set[str]:
        names = self.engine("ps", "--filter", f"label={LABEL}={self.name}", "--format={{.Names}}")
        return {name.removeprefix(self.full_name("")) for name in names.split()}

    def log(self, host: str) -> str:
        result = self.engine.attempt("logs", "--tail=20", self.full_name(host))
        return result.stdout + result.stderr

    def remove(self, *, keep_files: bool = False) -> None:
        """Remove whatever carries this lab's label, and nothing else."""
        with self.engine.locked("engine") as engine:
            if containers := self._list("container"):
                engine("rm", "--force", *containers)
            if networks := self._list("network"):
                engine("network", "rm", *networks)
        volumes = self._list("volume")
        if volumes := [v for v in volumes if not keep_files or v == self.full_name("lab")]:
            self.engine("volume", "rm", *volumes)

    def _labels(self) -> list[str]:
        owner = [f"--label={_OWNER}={socket.gethostname()}:{os.getpid()}"] if self.temporary else []
        return [f"--label={LABEL}={self.name}", *owner]

    def _list(self, kind: str) -> list[str]:
        options = (
            ["--all", "--format={{.Names}}"] if kind == "container" else ["--format={{.Name}}"]
        )
        return self.engine(kind, "ls", "--filter", f"label={LABEL}={self.name}", *options).split()

    def _create_network(self, name: str, subnets: list[list[str]]) -> None:
        # Names come from /etc/hosts, so Podman need not start a DNS server.
        no_dns = ["--disable-dns"] if self.engine.name == "podman" else []
        create = ["network", "create", "--internal", *no_dns, *self._labels()]
        for subnet in subnets:
            with self.engine.locked("engine") as engine:
                result = engine.attempt(*create, *subnet, name)
            if result.returncode == 0:
                return
        raise LabError(
            f"Cannot create the network {name}: {result.stderr.strip()}\n"
            "Set HPCGUIDE_SUBNET to a free range, such as 10.213.0.0/16."
        )


def remove_orphans(engine: Engine) -> None:
    """Remove the temporary labs of processes that were killed."""
    # A lab's volumes are the first thing made and the last removed, so every leftover lab has one.
    with exclusive("orphans"):
        labels = '{{.Label "%s"}}' if engine.name == "docker" else '{{index .Labels "%s"}}'
        columns = f"--format={labels % LABEL} {labels % _OWNER}"
        rows = engine("volume", "ls", "--filter", f"label={_OWNER}", columns)
        for name, owner in {tuple(row.split()) for row in rows.splitlines()}:
            host, _, pid = owner.rpartition(":")
            if host == socket.gethostname() and not _is_alive(int(pid)):
                Containers(engine, name).remove()


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


def _subnet_options() -> list[list[str]]:
    """The subnets to try. Engines do not steer clear of a VPN's routes, so a user may choose."""
    chosen = os.environ.get("HPCGUIDE_SUBNET")
    if not chosen:
        return [[]]
    try:
        network = ipaddress.IPv4Network(chosen)
        if not 16 <= network.prefixlen <= 22:
            raise ValueError("it must be a /16 to a /22")
    except ValueError as error:
        message = f"HPCGUIDE_SUBNET={chosen!r} is not valid: {error}. Try 10.213.0.0/16."
        raise InputError(message) from None
    return [[f"--subnet={subnet}"] for subnet in network.subnets(new_prefix=24)]
