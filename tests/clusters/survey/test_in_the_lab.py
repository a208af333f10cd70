"""Both commands on a login node, asking a real Slurm."""

from pathlib import Path

import click
import hostlist
import jinja2
import markupsafe
import pytest

import hpcguide
from hpcguide.clusters import cluster_names, load_profile
from hpcguide.clusters.hosts import partition_hosts
from hpcguide.jobs.check import check_script
from hpcguide.jobs.render import render_job, template_names
from hpcguide.lab import Lab
from hpcguide.lab.system import archive
from hpcguide.lab.topology import Topology

pytestmark = pytest.mark.lab

# Between them: time tiers, MIG slices, aliases, features, twins, and both kinds of QoS.
CLUSTERS = ["killarney", "nibi", "mila", "lrz"]
VERDICTS = Path(__file__).with_name("verdicts.sh")


def small_lab(profile):
    """Slurm judges a request against every declared node, so one that runs is enough."""
    return Lab.start(profile, Topology.of(profile).nodes[:1])


def unpack(lab, folder, files):
    result = lab.run(f"mkdir -p {folder} && tar -xm -C {folder}", input=archive(files))
    assert result.status == 0, result.stderr


def install(lab):
    """The base install alone, and no compiled file of it."""
    files = {"hostlist.py": Path(hostlist.__file__).read_text()}
    for package in (hpcguide, click, jinja2, markupsafe):
        folder = Path(package.__file__).parent
        for path in folder.rglob("*"):
            if path.is_file() and path.suffix in (".py", ".toml", ".sh", ".j2"):
                files[str(path.relative_to(folder.parent))] = path.read_text()
    unpack(lab, "~/base", files)
    return lambda words: lab.run(f"PYTHONPATH=~/base python3 -m hpcguide cluster {words}")


def probes(profile):
    """Requests at each limit that Slurm shows, and whether each is just past it instead."""
    sized = set()
    for name, partition in profile.partitions.items():
        groups = [profile.nodes[group] for group in partition.nodes]
        job_qos = (*partition.allowed_qos, profile.default_qos)[0]
        caps = [profile.qos[each] for each in (partition.limits, job_qos) if each]
        least = max((qos.min_gpus or 1 for qos in caps), default=1)
        # A submit filter shows in no output, so the usual request is one that each lets through.
        kind = next((kind for group in groups for kind in group.gpus), None)
        usual = {"partition": name, "time": 10, "mem": "1G", "qos": job_qos}
        usual["gres"] = kind and f"gpu:{kind}:{least}"

        def request(usual=usual, **changes):
            options = (f"--{key}={value}" for key, value in (usual | changes).items() if value)
            return f"{' '.join(options)} --wrap=true"

        limits = [("time", "", int(partition.max_time))]
        limits += [("nodes", "", len(partition_hosts(profile, name)))]
        if partition.nodes not in sized:
            sized.add(partition.nodes)
            limits += [("mincpus", "", max(group.cpus for group in groups))]
            limits += [("mem", "", int(max(group.memory for group in groups)))]
            for each in {each: 0 for group in groups for each in group.gpus}:
                most = max(group.gpus.get(each, 0) for group in groups)
                limits += [("gres", f"gpu:{each}:", most)]
            for feature in sorted({feature for group in groups for feature in group.features}):
                yield request(constraint=feature), False
            yield request(gres="gpu:absent:1"), True
            yield request(constraint="absent"), True
        for qos in caps:
            limits += [("time", "", qos.max_time), ("mem", "", qos.max_memory)]
            limits += [("ntasks", "", qos.max_cpus), ("gres", f"gpu:{kind}:", qos.max_gpus)]
            if qos.min_gpus:
                yield request(gres=least > 1 and f"gpu:{kind}:{least - 1}"), not qos.pends
        for option, prefix, limit in filter(lambda each: each[2], limits):
            yield request(**{option: f"{prefix}{limit + 1}"}), True
            gpu = profile.gpus.get(prefix[4:-1])
            if not (gpu and gpu.mig and profile.rules.one_mig_slice):
                yield request(**{option: f"{prefix}{int(limit)}"}), False
        if partition.allowed_qos:
            yield request(qos="normal"), True


def verdicts(lab, scripts, requests):
    unpack(lab, ".", {**scripts, VERDICTS.name: VERDICTS.read_text()})
    lines = "".join(f"{request}\n" for request in requests)
    said = lab.run(f"./{VERDICTS.name}", input=lines, timeout=600).stdout.splitlines()
    # A filter's own words, and the reason of each partition that it tried, come first.
    return dict(zip(requests, (line.rpartition(": ")[2] for line in said), strict=True))


@pytest.mark.parametrize("cluster", CLUSTERS)
def test_a_lab_from_the_untouched_draft_gives_the_same_verdicts(cluster, tmp_path):
    profile, path = load_profile(cluster), tmp_path / "drafted.toml"
    is_past = dict(probes(profile))
    with small_lab(profile) as lab:
        run = install(lab)
        drafted = run("draft -o drafted.toml")
        assert drafted.status == 0, drafted.stderr
        for each in (cluster, "drafted.toml"):
            compared = run(f"diff --cluster {each}")
            assert (compared.status, compared.stdout) == (0, "")
            assert compared.stderr.endswith("agrees with the scheduler.\n")
        path.write_text(lab.run("cat drafted.toml").stdout)
        draft = load_profile(path)
        scripts = {
            f"{each.name}-{name}.sbatch": render_job(name, each).script
            for each in (profile, draft)
            for name in template_names(each)
        }
        original = verdicts(lab, scripts, [*scripts, *is_past])
    with small_lab(draft) as lab:
        repeated = verdicts(lab, scripts, list(original))
    for request, verdict in original.items():
        # The site's filter refuses a second MIG slice before Slurm can, and in other words.
        if profile.rules.one_mig_slice and is_past.get(request) and "gb:" in request:
            assert "accepted" not in (verdict, repeated[request]), request
        else:
            assert repeated[request] == verdict, request

    accepted = {request for request, verdict in original.items() if verdict == "accepted"}
    assert accepted > set(scripts)
    assert not [request for request in accepted if is_past.get(request)]


@pytest.mark.in_the_clusters_lab
@pytest.mark.parametrize(
    "cluster", [n for n in cluster_names() if n not in CLUSTERS and not load_profile(n).pbs]
)
def test_each_other_profile_agrees_with_its_lab(lab_of, cluster):
    compared = install(lab_of(cluster))(f"diff --cluster {cluster}")
    assert (compared.status, compared.stdout) == (0, "")


def test_a_partitions_node_limit_is_enforced_and_read_back(tmp_path):
    path = tmp_path / "capped.toml"
    path.write_text('format = 1\nextends = "mila"\n[partitions.long]\nmax_nodes = 2\n')
    scripts = {
        nodes: f"#!/bin/sh\n#SBATCH -p long -t 60 -N {nodes} --gres=gpu:1\n" for nodes in (2, 3)
    }
    with small_lab(profile := load_profile(path)) as lab:
        for nodes, script in scripts.items():
            refused = lab.run("sbatch --test-only", input=script).status != 0
            assert refused == bool(check_script(script, profile).errors) == (nodes > 2)
        assert "max_nodes = 2\n" in install(lab)("draft").stdout


def test_the_diff_names_what_changes_in_a_running_lab_even_with_sacctmgr_forbidden():
    with small_lab(load_profile("killarney")) as lab:
        run = install(lab)
        lab.run("chmod 700 /usr/bin/sacctmgr", user="root")
        before = run("diff --cluster killarney")
        assert (before.status, before.stdout) == (0, "")
        assert "sacctmgr failed" in before.stderr
        assert "QoS limits are unknown" in before.stderr

        lab.as_root("scontrol update PartitionName=gpubase_l40s_b2 MaxTime=11:00:00")
        after = run("diff --cluster killarney")
        assert (after.status, after.stdout) == (
            1,
            "partitions.gpubase_l40s_b2.max_time: "
            "the profile has 12:00:00, the scheduler has 11:00:00\n",
        )

        lab.as_root("sed -Ei 's/([:=])h100/\\1h200/' /etc/slurm/*.conf && scontrol reconfigure")
        after = run("diff --cluster killarney")
        assert after.status == 1
        assert after.stdout.splitlines() == [
            "gpus.h100: the scheduler has no such type. It has h200, l40s",
            "gpus.h200: the profile lacks this type, on kn[169-178]",
            "nodes.h100.gpus: the profile has h100:8, the scheduler has h200:8 on kn[169-178]",
        ]
