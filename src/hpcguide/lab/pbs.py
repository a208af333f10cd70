"""A PBS profile as the one file that the stand-in in `guest/pbs` reads."""

import json

from hpcguide.clusters import Profile
from hpcguide.clusters.hosts import expand


def pbs_files(profile: Profile) -> dict[str, str]:
    pbs, gpu = profile.pbs, profile.gpus[profile.defaults.gpu]
    if not pbs:
        return {}
    site = {
        "server": pbs.server,
        "project": profile.account and profile.account.example,
        "project_required": pbs.enforced and pbs.project_required,
        "gpu_share": [gpu.cpus, gpu.memory] if pbs.fixed_gpu_share else None,
        "gpu_uuids": pbs.gpu_uuids,
        "routes": {
            name: {"server": route.server or pbs.server, "queues": route.partitions}
            for name, route in pbs.routes.items()
        },
        "queues": {name: _queue(profile, name) for name in profile.partitions},
    }
    return {"system/pbs.json": json.dumps(site)}


def _queue(profile: Profile, name: str) -> dict[str, object]:
    partition = profile.partitions[name]
    return {
        "seconds": partition.max_time * 60,
        "least_seconds": partition.longer_than * 60 + 1 if partition.longer_than else 0,
        "min_gpus": partition.min_gpus or 0,
        "max_gpus": partition.max_gpus,
        "enforced": partition.enforced,
        "nodes": [
            [group.cpus, group.memory, sum(group.gpus.values())]
            for group in map(profile.nodes.__getitem__, partition.nodes)
            for _ in expand(group.hosts)
        ][: partition.node_count],
    }
