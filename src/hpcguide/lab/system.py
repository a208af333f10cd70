"""Everything in a lab's /lab volume but Slurm: users, ssh, modules, names and stand-ins."""

import dataclasses
import io
import re
import tarfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from hpcguide.bundle import is_a_leftover
from hpcguide.clusters import Profile
from hpcguide.lab.pbs import pbs_files
from hpcguide.lab.rendering import render_folder
from hpcguide.lab.slurm import slurm_files
from hpcguide.lab.topology import CONTROLLER, NETWORKS, Topology
from hpcguide.website import EXAMPLE_HOST

GUEST = Path(__file__).parent / "guest"
# A second account, for showing what other users can and cannot see.
COLLEAGUE = "colleague"
# Modules that do something in the lab, and the file of config/modules that loads it.
_REAL_MODULES = {"anaconda": "conda", "miniconda": "conda", "miniforge": "conda"}
_REAL_MODULES |= {"apptainer": "apptainer", "singularity": "apptainer", "java": "java"}
_REAL_MODULES |= {"arrow": "python-package", "faiss": "python-package", "cuda": "cuda"}

Addresses = dict[str, dict[str, str]]
"""Host, then network, to IP address."""
Files = Mapping[str, str | bytes]
"""Contents, by path in /lab."""


def lab_files(topology: Topology) -> dict[str, str]:
    profile = topology.profile
    colleague = dataclasses.replace(profile.defaults, user=COLLEAGUE)
    system = render_folder(
        "system",
        profile=profile,
        colleague=dataclasses.replace(profile, defaults=colleague),
        second_factor=profile.login.second_factor and profile.login.keys == "portal",
        sites=_download_sites(),
        proxy_port=urlsplit(topology.proxy).port,
    )
    scheduler = slurm_files(topology) | pbs_files(profile)
    return _guest_files(profile) | system | _module_files(profile) | scheduler


def name_files(topology: Topology, addresses: Addresses) -> dict[str, str]:
    """Each machine's /etc/hosts, and which of its addresses is on which network."""
    login, offline = topology.profile.login, topology.profile.is_offline
    files = {}
    for host, role in topology.roles.items():
        lines = ["127.0.0.1 localhost", "::1 ip6-localhost"]
        for peer, peer_role in topology.roles.items():
            shared = [network for network in NETWORKS[role] if network in NETWORKS[peer_role]]
            if not shared:
                continue
            # From outside, the cluster's own short names mean nothing.
            names = [peer] if role != "laptop" or peer == host else []
            if peer == topology.logins[0]:
                names.append(login.host)
            if peer_role == "login" and login.node_domain:
                names.append(f"{peer}.{login.node_domain}")
            if peer == CONTROLLER and not (role == "compute" and offline):
                names += _download_sites()
            elif peer == CONTROLLER and (proxy := urlsplit(topology.proxy).hostname):
                names.append(proxy)
            if names:
                lines.append(f"{addresses[peer][shared[0]]} {' '.join(names)}")
        files[f"hosts/{host}"] = "\n".join(lines) + "\n"
        files[f"addresses/{host}"] = "".join(f"{n} {a}\n" for n, a in addresses[host].items())
    return files


def archive(files: Files) -> bytes:
    """The files as a tar stream, in order. Scripts come out executable."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755 if data.startswith(b"#!") else 0o644
            tar.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def _guest_files(profile: Profile) -> dict[str, str]:
    """Only the stand-ins that this cluster has, so that a change to another leaves its evidence."""
    stand_ins = {"nvidia-smi", *profile.software.commands}
    stand_ins.update(profile.slurm.plugins if profile.slurm else (), [profile.scheduler])
    stand_ins.update([profile.containers.runtime] if profile.containers else ())
    files = {}
    for path in sorted(GUEST.rglob("*")):
        name = path.relative_to(GUEST)
        folder = name.parts[0]
        owner = {"stand-ins": name.name, "containers": "enroot", "pbs": "pbs"}.get(folder)
        if path.is_file() and not is_a_leftover(path.name) and owner in (None, *stand_ins):
            files[name.as_posix()] = path.read_text(encoding="utf-8")
    return files


def _download_sites() -> list[str]:
    return sorted([EXAMPLE_HOST, *(path.name for path in (GUEST / "sites").iterdir())])


def _module_files(profile: Profile) -> dict[str, str]:
    software, runtime = profile.software, profile.containers and profile.containers.module
    kinds = render_folder("modules")
    folder = "software" if software.base else "core"
    modules = {
        name: (folder, _REAL_MODULES.get(name.partition("/")[0], "empty"))
        for name in (software.cuda, runtime, *software.other_modules)
        if name
    }
    if runtime and profile.containers and profile.containers.runtime != "enroot":
        modules[runtime] = folder, "apptainer"  # Whatever the site calls it.
    for name, place in ((software.python, (folder, "python")), (software.base, ("core", "base"))):
        if name:
            modules[name] = place
    files = {
        f"modules/{folder}/{name}.lua": kinds[f"modules/{kind}.lua"]
        for name, (folder, kind) in modules.items()
    }
    if re.search("conda|forge", software.python or ""):  # Such a module gives both.
        files[f"modules/{folder}/{software.python}.lua"] += kinds["modules/conda.lua"]
    if software.cuda:
        default = f"modules/{folder}/{software.cuda.partition('/')[0]}/.modulerc.lua"
        files[default] = f'module_version("{software.cuda}", "default")\n'
    return files
