"""Slurm itself, configured from each profile, enforces that site's rules."""

import re

import pytest

pytestmark = pytest.mark.lab

SLICE = "nvidia_h100_80gb_hbm3_1g.10gb"
UNAVAILABLE = "node configuration is not available"
# A request, and what `scontrol show job` then says, or else sbatch's error.
ACCEPTED, REFUSED = True, False
CASES = {
    "nibi": [
        ("-t 5 --gpus-per-node=h100:8", ACCEPTED, "Partition=gpubase_bygpu_b1 "),
        ("-t 13:00:00 --gres=gpu:h100:1", ACCEPTED, "Partition=gpubase_bygpu_b3 "),
        ("-t 5 -c 2", ACCEPTED, r"Partition=cpubase_bycore_b1.*mem=512M"),
        ("-t 5 --gpus=h100_10gb:1", ACCEPTED, "gres/gpu:h100_1g.10gb=1"),
        (f"-t 5 -n 1 --gpus-per-task={SLICE}:1", ACCEPTED, "gres/gpu:h100_1g.10gb=1"),
        ("-t 5 --gres=gpu:h100_80gb", ACCEPTED, "gres/gpu:h100=1"),
        ("--gpus=h100:1", REFUSED, "requires a time limit"),
        ("-t 8-00 --gpus=h100:1", REFUSED, "time limit is invalid"),
        ("-t 5 --gres=gpu:1", REFUSED, "without specifying a GPU type"),
        ("-t 5 --gres=gpu", REFUSED, "without specifying a GPU type"),
        ("-t 5 --gpus=2", REFUSED, "without specifying a GPU type"),
        ("-t 5 -n 1 -c 2 --gpus-per-task=1", REFUSED, "without specifying a GPU type"),
        ("-t 5 --gpus=h100_10gb:2", REFUSED, "one MIG slice"),
        ("-t 5 -n 2 --gpus-per-task=h100_10gb:1", REFUSED, "one MIG slice"),
        ("-t 5 --gres=gpu:h100_10gb:1,gpu:h100_20gb:1", REFUSED, "one MIG slice"),
        ("-t 5 --gpus-per-node=h100:9", REFUSED, UNAVAILABLE),
        ("-t 5 --gres=gpu:v100l:1", REFUSED, UNAVAILABLE),
        ("-t 5 -A aip-supervisor", REFUSED, "Invalid account"),
    ],
    # Its rules on GPU requests are announced but unconfirmed, so they let everything pass.
    "narval": [
        ("-t 5 --gres=gpu:1", ACCEPTED, "gres/gpu=1"),
        ("-t 5 --gpus=a100_1g.5gb:2", ACCEPTED, "gres/gpu:a100_1g.5gb=2"),
    ],
    "mila": [
        ("--gres=gpu:1", ACCEPTED, "Partition=long "),
        ("-c 1", ACCEPTED, "Partition=long-cpu "),
        ("-p main --mem=64G", ACCEPTED, "Partition=main-cpu "),
        ("-p main --gres=gpu:2 -c 8 --mem=48G", ACCEPTED, "Partition=main "),
        ("-p short-unkillable --gres=gpu:h100:4", ACCEPTED, "gres/gpu:h100=4"),
        ("--gres=gpu:48gb:1", ACCEPTED, "gres/gpu=1"),
        ("--gres=gpu:lovelace:4", ACCEPTED, "gres/gpu=4"),
        ("--gres=gpu:lovelace:5", REFUSED, UNAVAILABLE),
        ("--gres=gpu:80gb:8 -N 3", REFUSED, UNAVAILABLE),
        ("--gres=gpu:h100:1", REFUSED, UNAVAILABLE),
        ("-p main --gres=gpu:1 --mem=64G", REFUSED, "QOSMaxMemory"),
        ("-p main --gres=gpu:3", REFUSED, "QOSMaxGRES"),
        ("-p unkillable -c 3", REFUSED, "QOSMaxCpu"),
        ("-p short-unkillable --gres=gpu:2", REFUSED, "QOSMinGRES"),
        ("-p unkillable --gres=gpu:1 -t 3-00", REFUSED, "time limit is invalid"),
    ],
    "lrz": [
        ("--gres=gpu:1", ACCEPTED, "QOS=gpu.*TimeLimit=01:00:00.*Partition=lrz-v100x2 "),
        ("-p mcml-hgx-a100-80x4 -q mcml --gres=gpu:4", ACCEPTED, "QOS=mcml"),
        ("-p lrz-cpu -q cpu", ACCEPTED, "QOS=cpu"),
        ("-p mcml-hgx-a100-80x4 --gres=gpu:1", REFUSED, "Invalid qos"),
        ("-p lrz-hgx-h100-94x4 --gres=gpu:1 -t 3-00", REFUSED, "time limit is invalid"),
        ("-p mcml-hgx-a100-80x4-mig -q mcml --gres=gpu:3g", REFUSED, UNAVAILABLE),
    ],
}


@pytest.mark.in_the_clusters_lab
@pytest.mark.parametrize(
    ("cluster", "options", "accepted", "expected"),
    [(cluster, *case) for cluster, cases in CASES.items() for case in cases],
)
def test_a_request_meets_the_sites_rules(lab_of, cluster, options, accepted, expected):
    script = f"sbatch --test-only {options} --wrap true"
    if accepted:  # Slurm does not look for nodes for a held job, so both are needed.
        script += f" && id=$(sbatch --parsable --hold {options} --wrap true)"
        script += " && scontrol --oneliner show job $id && scancel $id"
    result = lab_of(cluster).run(script)
    assert (result.status == 0) == accepted, result.stderr
    assert re.search(expected, result.stdout + result.stderr)


@pytest.mark.xdist_group("lab-lrz")
def test_lrz_accepts_a_job_with_no_gpu_and_never_starts_it(lab_of):
    result = lab_of("lrz").run(
        "id=$(sbatch --parsable -p lrz-hgx-h100-94x4 --wrap true) || exit\n"
        "until squeue -hj $id -t all -o '%T %r' | grep -E 'QOS|COMPLETED'; do sleep 0.2; done\n"
        "scancel $id",
        timeout=120,
    )
    assert result.stdout == "PENDING QOSMinGRES\n"
