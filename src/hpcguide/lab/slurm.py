"""A profile as Slurm's own configuration, so that it is Slurm that refuses what the site does."""

from hpcguide.clusters.hosts import compress, expand, partition_hosts
from hpcguide.clusters.model import Profile, Qos
from hpcguide.lab.rendering import render_folder
from hpcguide.lab.topology import Topology


def slurm_files(topology: Topology) -> dict[str, str]:
    profile = topology.profile
    started, declared = {}, {}
    for name, group in profile.nodes.items():
        hosts = expand(group.hosts)
        started[name] = compress([host for host in hosts if host in topology.nodes])
        declared[name] = compress([host for host in hosts if host not in topology.nodes])
    return render_folder(
        "slurm",
        profile=profile,
        started=started,
        declared=declared,
        not_started=",".join(filter(None, declared.values())),
        partition_hosts={
            name: compress(partition_hosts(profile, name)) for name in profile.partitions
        },
        rules={name: rule for name, rule in vars(profile.rules).items() if rule and rule.enforced},
        proxy=topology.proxy,
        gpu_names=_gpu_names(profile),
        qos_limits={name: _limits(qos) for name, qos in profile.qos.items()},
    )


def _gpu_names(profile: Profile) -> dict[str, tuple[str, ...]]:
    """Every name that a request may use, and the types that it stands for."""
    names = (name for kind, gpu in profile.gpus.items() for name in (kind, *gpu.aliases))
    return {name: profile.gpu_types(name) for name in names}


def _limits(qos: Qos) -> list[str]:
    """A QoS as arguments of sacctmgr."""
    if not qos.enforced:
        return []
    caps = {"cpu": qos.max_cpus, "mem": qos.max_memory, "gres/gpu": qos.max_gpus}
    scope = "MaxTRESPerUser" if qos.per_user else "MaxTRESPerJob"
    limits = {
        "MaxWall": qos.max_time,
        scope: ",".join(f"{name}={cap}" for name, cap in caps.items() if cap),
        "MinTRESPerJob": qos.min_gpus and f"gres/gpu={qos.min_gpus}",
    }
    return [f"{name}={value}" for name, value in limits.items() if value]
