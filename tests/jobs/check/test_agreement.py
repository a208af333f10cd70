"""The checker against the lab's real sbatch, on generated headers."""

import random
from dataclasses import replace

import pytest

from hpcguide.clusters import cluster_names, load_profile
from hpcguide.clusters.hosts import expand
from hpcguide.clusters.model import Lists
from hpcguide.clusters.units import Minutes
from hpcguide.jobs.check import check_script
from hpcguide.jobs.check.slurm.options import OPTIONS

HEADERS_PER_CLUSTER = 150
OPEN_LISTS = {"unknown-partition", "unknown-qos", "unknown-feature", "unknown-node"}
# Where sources disagree, the checker only warns, and the lab refuses in these words.
DISPUTED = {"fixed-memory": "--mem=... request is not allowed", "gpu-option": "Ask for GPUs with"}
CLUSTERS = [name for name in cluster_names() if load_profile(name).scheduler == "slurm"]

# Values on both sides of what each option takes. Left out is what no profile can know: existing
# jobs, files, reservations and licences, a user's own accounts, and sockets per node.
VALUES = {
    "array": ["0-9", "1,3,5", "0-15:4", "0-99%10", "1-5000", "5-1", "1-5:0", "1..3", "1-$N"],
    "begin": ["now", "now+1hour", "16:00", "tomorrow", "now+1h", "25:00", "4pm"],
    "comment": ["a#b", "'two words'", "two words", "it's", '""', "caf\u00e9", "a\\ b"],
    "cpus-per-task": ["1", "+2", "02", "0", "1.5", "$N", "2k", ""],
    "deadline": ["now+2weeks", "now+30", "now+2hours", "soon"],
    "dependency": ["singleton", "afterany:99999", "afterok", "afterok:$JOB", "later:1"],
    "distribution": ["block", "cyclic:block", "*:*", "block,pack", "plane", "even"],
    "export": ["ALL", "NONE", "ALL,A=b"],
    "gres-flags": ["enforce-binding", "allow-task-sharing"],
    "hint": ["nomultithread", "compute_bound", "fast"],
    "job-name": ["run", "=run", "$USER", "my run", '"my run"', "\u201cmy run\u201d", ""],
    "kill-on-invalid-dep": ["yes", "true"],
    "mail-type": ["ALL", "begin,end", "END,FINISH", "FINISH", ""],
    "mem": ["1G", "2gb", "900", "1048576K", "2.5G", "4GiB", "1P", "-1", "", "4 G"],
    "mem-per-cpu": ["200M", "1g", "0.5G"],
    "mincpus": ["1", "2", "5"],
    "nice": ["10", "-10"],
    "nodes": ["1", "1-2", "1,2", "2-1", "1-", "one", "1.0"],
    "ntasks": ["1", "2", "0", "-1"],
    "open-mode": ["append", "truncate", "overwrite"],
    "output": ["%x-%j.out", "logs/%j.out", "$HOME/x.log", "~/x.log"],
    "signal": ["B:USR1@60", "SIGTERM@120", "10", "USR3", "USR1@1m", "B:USR1@70000"],
    "time": [
        *("5", "2:30", "0:240:0", "1-", "1-2", "0-2:30", "0:0:61", "0", "-1", "UNLIMITED"),
        *("1.5", "1h", "1:2:3:4", "1:", "1-:5", ""),
    ],
    "tmp": ["1G", "1.5G"],
    "wait-all-nodes": ["1", "2"],
}
ODD_LINES = [
    *("", "  ", "# a comment", "  # indented", "set -u", "\u00a0", "\t", "#SBATCH", "#SBATCH # x"),
    *("##SBATCH --bad", "#sbatch -t 7", " #SBATCH -t 7", "# SBATCH -t 7", "#SBTACH -t 7"),
    *("#SBATCH--time=7", "#SBATCHES", "#SLURM settings", "#SLURM -t 7", "#SBATCH -t=7"),
    *("#SBATCH --job-name", "#SBATCH --time", "#SBATCH -J a -t 7", "#SBATCH -J a \\"),
    *("#SBATCH \u2013time=7", "#SBATCH --time\u00a07", "#SBATCH -J\u00a0a", "#SBATCH -- -t 7"),
    *('#SBATCH -J a "" -t 7', "#SBATCH : -N1", "#SBATCH -mem=4G", "#SBATCH -output=x"),
    *("#SBATCH --cpus=2", "#SBATCH --tim=7", "#SBATCH --cpus_per_task=2", "#SBATCH --partion=x"),
    *("#SBATCH --time = 7", "#SBATCH --exclusive user", "#SBATCH --requeue", "#SBATCH -Ht7"),
    *("#SBATCH --no-requeue=1", "#SBATCH --mpi=pmix", "#SBATCH -t 7\r", "#PBS -l walltime=0:7:0"),
]


def near(rng, limit):
    """Mostly a small amount; otherwise the limit, or just past it."""
    return rng.choice([*[1, 1, 2] * 4, max(1, limit // 2), limit, limit, limit + 1])


def site_request(rng, profile):
    """Options sized around one partition's limits."""
    name, partition = rng.choice(list(profile.partitions.items()))
    group = profile.nodes[rng.choice(partition.nodes)]
    if not group.enforced:  # The lab must give these nodes some size, which the checker cannot.
        return site_request(rng, profile)
    qos = profile.qos.get(partition.limits)
    options = {}

    def maybe(chance, option, *values):
        if rng.random() < chance:
            options[option] = rng.choice(values)

    maybe(0.95, "time", near(rng, partition.max_time), Minutes(near(rng, partition.max_time)))
    maybe(0.15 if profile.rules.routes_jobs else 0.95, "partition", *[name] * 30, "gpu")
    maybe(
        0.95 if partition.allowed_qos else 0.05, "qos", *partition.allowed_qos * 30, "normal", "x"
    )
    if profile.account:
        maybe(0.5, "account", *[profile.account.example] * 12, "mine")
    maybe(
        0.4, "nodes", 1, 1, 1, 1, 2, 2, near(rng, partition.node_count or len(expand(group.hosts)))
    )
    maybe(0.4, rng.choice(["ntasks", "ntasks-per-node"]), 1, 2, 4, near(rng, group.cpus))
    maybe(0.5, "cpus-per-task", near(rng, (qos and qos.max_cpus) or group.cpus))
    memory = near(rng, ((qos and qos.max_memory) or group.memory) // 1024)
    maybe(0.5, "mem", f"{memory}G", memory * 1024, 0)
    maybe(0.03 if "mem" in options else 0.3, "mem-per-cpu", "1G", "4G", f"{memory}G")
    if group.features:
        maybe(0.2, "constraint", *group.features, "&".join(group.features), "rome|ampere", "fast")
    if group.gpus and rng.random() < 0.85:
        kind, count = rng.choice(list(group.gpus.items()))
        kind = rng.choice([*[kind] * 15, *profile.gpus[kind].aliases[:3], None, None, "k80"])
        gpus = f"{kind}:" * bool(kind) + str(near(rng, count))
        option = rng.choice(
            ["gres", "gres", "gpus-per-node", "gpus-per-node", "gpus", "gpus-per-task"]
        )
        options[option] = f"gpu:{gpus}" if option == "gres" else gpus
        maybe(0.05, "cpus-per-gpu", 2)
        maybe(0.05, "mem-per-gpu", "8G")
    maybe(0.05, "exclusive", None)
    maybe(0.03, "chdir", profile.home, profile.workdir)
    if profile.rules.whole_nodes and rng.random() < 0.75:
        keep_to_the_rules(rng, options, profile, group)
    return list(options.items())


def keep_to_the_rules(rng, options, profile, group):
    """Or a strict site would refuse nearly all, and hide what Slurm itself makes of them."""
    rules = profile.rules
    for kind, count in group.gpus.items():
        for option in ("gres", "gpus", "gpus-per-task"):
            options.pop(option, None)
        options["gpus-per-node"] = rng.choice([f"{kind}:{count}", count])
    if rules.min_time and options.get("time", 0) < rules.min_time.time:
        options["time"] = rules.min_time.time
    for option in ("mem", "mem-per-cpu", "mem-per-gpu") if rules.fixed_memory else ():
        options.pop(option, None)


def spell(rng, name, value):
    if value is None:
        return f"#SBATCH --{name}"
    forms = [f"--{name}={value}"] * 4
    if OPTIONS[name].value == "required" and value != "":
        forms.append(f"--{name} {value}")
        if short := OPTIONS[name].short:
            forms += [f"-{short} {value}", f"-{short}{value}"]
    space, end = rng.choice([" ", " ", "\t", "  "]), rng.choice(["", "", " ", "  # why"])
    return f"#SBATCH{space}{rng.choice(forms)}{end}"


def generate(rng, profile):
    options = site_request(rng, profile)
    if rng.random() < 0.25:
        name = rng.choice(list(VALUES))
        options.append((name, rng.choice(VALUES[name])))
    if rng.random() < 0.08:
        options.append(("time", rng.choice(VALUES["time"])))
    lines = [spell(rng, *option) for option in options]
    rng.shuffle(lines)
    if rng.random() < 0.2:
        lines.insert(rng.randint(0, len(lines)), rng.choice(ODD_LINES))
    start = rng.choice([*["#!/bin/bash"] * 98, "\ufeff#!/bin/bash", "\n#!/bin/bash"])
    return "\n".join([start, *lines, "true", ""]).encode()


def time_as_sbatch_prints_it(request):
    if request.time_unlimited:
        return "UNLIMITED"
    return request.time_minutes and str(Minutes(request.time_minutes))


def as_the_lab_has_it(profile):
    """In the lab every list is complete, and what the profile assumes is so."""
    tables = {
        name: {key: replace(each, assumed=()) for key, each in getattr(profile, name).items()}
        for name in ("nodes", "partitions", "qos")
    }
    return replace(profile, lists=Lists(), **tables)


def is_left_out(finding):
    return "(unless the command line gives" in finding.message


@pytest.mark.lab
@pytest.mark.in_the_clusters_lab
@pytest.mark.parametrize("cluster", CLUSTERS)
def test_the_checker_agrees_with_sbatch(cluster, lab_of, ask_sbatch):
    profile, rng = load_profile(cluster), random.Random(cluster)
    strict = as_the_lab_has_it(profile)
    scripts = [generate(rng, profile) for _ in range(HEADERS_PER_CLUSTER)]
    answers = ask_sbatch(lab_of(cluster), scripts)

    disagreements = []
    for script, answer in zip(scripts, answers, strict=True):
        report = check_script(script, profile)
        time = time_as_sbatch_prints_it(report.request)
        in_lab = check_script(script, strict)
        agrees = not (report.errors or in_lab.errors) and time == answer.time
        if answer.refused:
            agrees = in_lab.errors or any(map(is_left_out, in_lab.findings))
            # The real profile may let it pass only for a name or a value that it does not know.
            doubts = [each for each in report.findings if each.rule == "unconfirmed-rule"]
            on_facts = [each for each in in_lab.errors if each.rule not in OPEN_LISTS]
            is_known = on_facts and len(on_facts) == len(in_lab.errors)
            agrees = agrees and (report.errors or doubts or not is_known)
            disputed = (DISPUTED[each.rule] for each in report.findings if each.rule in DISPUTED)
            agrees = agrees or any(words in answer.said for words in disputed)
        if not agrees:
            disagreements.append(f"{script.decode()}{answer}\n{time} {report.errors}")
    assert not disagreements, "\n\n".join(disagreements)
    assert 0.3 <= sum(answer.refused for answer in answers) / len(answers) <= 0.7


@pytest.mark.lab
@pytest.mark.xdist_group("lab-nibi")
def test_rare_combinations(lab_of, ask_sbatch):
    refused = {
        "-t 5 --mincpus=32 --ntasks-per-node=4": True,
        "-t 5 --mincpus=8 --ntasks-per-node=4 -c 2": False,
        "-t 5 --mincpus=32 --ntasks-per-node=4 --exclusive": False,
        "-t 5 --mincpus=32 --ntasks-per-node=4 --gpus-per-node=h100:1": False,
        "-t 2-0 --deadline=now+1day": True,
        "-t 2-0 --time-min=5 --deadline=now+1day": False,
        "-t 5 --begin=now+2days --deadline=now+1day": True,
        "-t 5 -N1 --ntasks-per-gpu=1": False,
    }
    scripts = [f"#!/bin/sh\n#SBATCH {options}\n".encode() for options in refused]
    by_sbatch = [answer.refused for answer in ask_sbatch(lab_of("nibi"), scripts)]
    by_checker = [bool(check_script(script, load_profile("nibi")).errors) for script in scripts]
    assert by_checker == by_sbatch == list(refused.values())
