"""The practice cluster: a lab that stays up between commands, one for each profile."""

import hashlib
from pathlib import Path

from hpcguide.bundle import own_files
from hpcguide.clusters import Profile
from hpcguide.clusters.hosts import MAX_HOSTS, compress, expand, partition_hosts
from hpcguide.clusters.loader import is_known
from hpcguide.errors import InputError
from hpcguide.lab.cluster import Lab
from hpcguide.lab.containers import Containers
from hpcguide.lab.engine import LabError, cache_folder, exclusive, find_engine, say
from hpcguide.lab.rendering import render_folder
from hpcguide.lab.system import Files, archive, lab_files
from hpcguide.lab.topology import CONTROLLER, MAX_NODES, Topology

# Written last, so that a start that was cut short is never taken for a running lab.
_STAMP = "/lab/stamp"
_LIBRARY = "practice/lib"
# The lab's Python needs no tomli, and only a Linux host has pyroute2.
DEPENDENCIES = ("click", "hostlist", "jinja2", "markupsafe", "pyroute2")


def bring_up(profile: Profile, nodes: str | None = None) -> Lab:
    """The profile's practice cluster, started if need be. The user's files outlive a restart.

    `nodes` is a host list of the compute nodes to start, now and at later starts.
    """
    topology = _topology(profile, nodes)
    containers = Containers(find_engine(), profile.name)
    files = practice_files(topology)
    stamp = hashlib.sha256(archive(files)).hexdigest()
    with exclusive(f"practice-{profile.name}"), Lab(topology, containers) as lab:
        if nodes:
            _chosen_nodes(profile).write_text(nodes, encoding="utf-8")
        if containers.running() >= set(topology.roles):
            found = lab.run(f"cat {_STAMP}", host=CONTROLLER, user="root").stdout.strip()
            if found == stamp:
                return lab
            if found:
                say("The profile, its nodes or hpcguide changed. Restarting; your files stay.")
        say(f"Starting the {profile.name} lab.")
        lab.close()
        containers.remove(keep_files=True)
        try:
            lab.boot(files)
        except BaseException:
            containers.remove(keep_files=True)
            raise
        # Users cannot write bytecode there, so every run of hpcguide would compile anew.
        lab.as_root(f"python3 -m compileall -qq /lab/{_LIBRARY} &")
        lab.as_root(f"echo {stamp} > {_STAMP}")
    return lab


def running_lab(profile: Profile) -> Lab:
    """The practice cluster as it is. A restart would end its jobs."""
    topology, containers = Topology.of(profile), Containers(find_engine(), profile.name)
    if topology.logins[0] not in containers.running():
        raise LabError(
            f"The {profile.name} lab is not running. "
            f"Start it with: hpcguide lab up {_argument(profile)}"
        )
    return Lab(topology, containers)


def take_down(profile: Profile) -> None:
    """Remove the practice cluster and the files in it."""
    with exclusive(f"practice-{profile.name}"):
        Containers(find_engine(), profile.name).remove()
        _chosen_nodes(profile).unlink(missing_ok=True)


def practice_files(topology: Topology) -> Files:
    """A lab's files, and what a real cluster lacks: hpcguide, and a warning of absent nodes."""
    profile = topology.profile
    files = lab_files(topology) | render_folder(
        "practice",
        profile=profile,
        cluster=_argument(profile),
        started=compress(topology.nodes),
        partition_hosts={
            name: compress(partition_hosts(profile, name)) for name in profile.partitions
        },
        max_nodes=MAX_NODES,
        max_hosts=MAX_HOSTS,
    )
    files["slurm/job_submit.lua"] += files.pop("practice/absent_nodes.lua")
    library = {f"{_LIBRARY}/{name}": data for name, data in own_files(*DEPENDENCIES).items()}
    return {**files, **library}


def _topology(profile: Profile, nodes: str | None) -> Topology:
    chosen = _chosen_nodes(profile)
    if nodes is None and chosen.exists():
        nodes = chosen.read_text(encoding="utf-8")
    try:
        return Topology.of(profile, sorted(expand(nodes)) if nodes else None)
    except (ValueError, InputError) as error:
        raise InputError(f"`lab up --nodes {nodes}`: {error}") from None


def _chosen_nodes(profile: Profile) -> Path:
    return cache_folder() / f"practice-{profile.name}.nodes"


def _argument(profile: Profile) -> str:
    """The CLUSTER of a command that a message suggests."""
    return profile.name if is_known(profile) else f"{profile.name}.toml"
