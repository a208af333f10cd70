import pytest

from hpcguide.clusters import load_profile
from hpcguide.errors import HpcguideError, InputError
from hpcguide.jobs.render import render_job, template_names


def directives(template, cluster, **options):
    lines = render_job(template, load_profile(cluster), **options).script.splitlines()
    return {line.removeprefix("#SBATCH --") for line in lines if line.startswith("#SBATCH")}


@pytest.mark.parametrize(
    ("template", "cluster", "options", "expected"),
    [
        ("gpu", "killarney", {}, "gpus-per-node=l40s:1 cpus-per-task=16 mem=120G time=01:00:00"),
        ("gpu", "fir", {"account": "rrg-x", "time": "2-00"}, "account=rrg-x time=2-00 mem=280G"),
        ("gpu", "nibi", {"gpu_type": "h100_20gb"}, "gpus=h100_2g.20gb:1 cpus-per-task=4 mem=62G"),
        ("gpu", "nibi", {"gpu_type": "MI300A"}, "gpus-per-node=mi300a:4"),
        ("gpu", "mila", {}, "partition=long gres=gpu:l40s:1"),
        ("gpu", "mila", {"partition": "unkillable"}, "cpus-per-task=6 mem=32G"),
        ("cpu", "mila", {"partition": "unkillable"}, "partition=unkillable-cpu cpus-per-task=2"),
        ("multi-gpu", "mila", {"gpu_type": "h100"}, "partition=short-unkillable gres=gpu:h100:4"),
        ("multi-node", "mila", {"partition": "main", "gpus": 1}, "cpus-per-task=4 mem=24G"),
        ("gpu", "lrz", {}, "partition=lrz-hgx-h100-94x4 gres=gpu:1"),
        ("gpu", "lrz", {"partition": "mcml-dgx-a100-40x8"}, "qos=mcml gres=gpu:1 mem=112G"),
        ("gpu", "lrz", {"gpu_type": "3g.20gb"}, "qos=mig gres=gpu:3g.20gb:1"),
        ("cpu", "lrz", {}, "partition=lrz-cpu qos=cpu"),
        ("multi-gpu", "lrz", {"gpu_type": "a100", "gpus": 8}, "partition=lrz-dgx-a100-80x8"),
        ("multi-node", "fir", {"gpus": 4}, "nodes=2 ntasks-per-node=1 cpus-per-task=48"),
        ("multi-node-srun", "fir", {"gpus": 4}, "nodes=2 ntasks-per-node=4 cpus-per-task=12"),
        ("whole-node", "nibi", {}, "gpus-per-node=h100:8 cpus-per-task=112 mem=0 exclusive"),
        ("gpu", "fir", {"cpus": 3, "mem": "10gb"}, "cpus-per-task=3 mem=10G"),
        ("multi-node-srun", "fir", {"gpus": 4, "cpus": 8}, "ntasks-per-node=4 cpus-per-task=2"),
        ("cpu", "fir", {"cpus": 96}, "cpus-per-task=96 mem=375G"),
        ("gpu", "lrz", {"qos": "mcml"}, "partition=mcml-hgx-h100-94x4 qos=mcml"),
        ("gpu", "fir", {"array": "0-9%2"}, "array=0-9%2 output=%x-%A_%a.out"),
        ("gpu", "fir", {"output": "logs/%j.out"}, "output=logs/%j.out"),
        ("gpu", "fir", {"mail": "a@example.org"}, "mail-user=a@example.org mail-type=END,FAIL"),
        ("gpu", "mila", {"partition": "main-grace"}, "partition=main-grace cpus-per-task=8"),
        ("gpu", "mila", {}, "cpus-per-task=12 mem=250G"),
        ("gpu", "tamia", {}, "gpus-per-node=h100:4 cpus-per-task=48 mem=480G"),
        ("resume", "tamia", {"gpu_type": "h200"}, "gpus-per-node=h200:8 ntasks-per-node=8 requeue"),
        ("gpu", "trillium", {}, "gpus-per-node=h100:1 cpus-per-task=24"),
        ("gpu", "trillium", {"time": "5", "partition": "debug"}, "partition=debug time=5"),
        ("multi-gpu", "trillium", {}, "gpus-per-node=h100:4"),
        ("multi-node-srun", "trillium", {}, "nodes=2 ntasks-per-node=4"),
        ("resume", "trillium", {}, "array=1-10%1 output=%x-%A.out"),
        ("whole-node", "narval", {"gpus": 0}, "cpus-per-task=64 mem=0 exclusive"),
    ],
)
def test_the_profile_fills_in_the_request(template, cluster, options, expected):
    assert set(expected.split()) <= directives(template, cluster, **options)


def test_a_script_names_no_partition_or_account_that_the_site_would_choose():
    assert not any(each.startswith(("partition", "account")) for each in directives("gpu", "fir"))


def test_templates_are_offered_where_they_make_sense():
    everything = set(template_names(load_profile("fir")))
    assert everything - set(template_names(load_profile("killarney"))) == {"cpu"}
    assert everything - set(template_names(load_profile("lrz"))) == {"stage-data"}


@pytest.mark.parametrize(
    ("template", "cluster", "options", "limit"),
    [
        ("gpu", "fir", {"gpus": 5}, "at most 4 GPUs"),
        ("gpu", "fir", {"time": "8-00"}, "7 days"),
        ("gpu", "fir", {"time": "2:30"}, "minutes and seconds"),
        ("gpu", "lrz", {"time": "3-00"}, "2 days"),
        ("gpu", "killarney", {"account": "def-x"}, "aip-"),
        ("gpu", "mila", {"account": "def-x"}, "name no account"),
        ("gpu", "mila", {"gpu_type": "h100"}, "at least 4 GPUs.*--gpus 4"),
        ("gpu", "nibi", {"gpu_type": "h100_1g.10gb", "gpus": 2}, "at most 1 MIG slice"),
        ("gpu", "lrz", {"gpu_type": "h100", "partition": "lrz-v100x2"}, "It has: v100"),
        ("gpu", "lrz", {"partition": "lrz-cpu"}, "has no GPUs"),
        ("multi-gpu", "narval", {"gpu_type": "a100_1g.5gb"}, "cannot join slices"),
        ("multi-gpu", "mila", {"partition": "unkillable"}, "at most 1 GPU"),
        ("multi-node", "killarney", {"nodes": 11, "gpu_type": "h100"}, "at most 10 nodes"),
        ("whole-node", "fir", {"gpus": 2}, "each has 4 h100"),
        ("gpu", "fir", {"cpus": 49}, "at most 48 CPUs"),
        ("gpu", "killarney", {"mem": "512G"}, "at most 502G"),
        ("gpu", "lrz", {"qos": "cpu", "partition": "lrz-v100x2"}, "does not take the QoS"),
        ("gpu", "fir", {"array": "0-9", "output": "run.log"}, "one file for all tasks"),
        ("gpu", "fir", {"array": "9-0"}, "not a valid value"),
        ("gpu", "nscc", {"cpus": 2}, "Leave out --cpus and --mem"),
        ("gpu", "nscc", {"qos": "high"}, "has no QoS"),
        ("gpu", "nscc", {"env": "container"}, "no container form"),
        ("resume", "fir", {"time": "00:02:00"}, "at least 4 minutes"),
        ("resume", "nscc", {"time": "00:03:00"}, "at least 4 minutes"),
        ("cpu", "killarney", {}, "nodes without GPUs"),
        ("gpu", "tamia", {"gpus": 1}, "whole nodes, and each has 4 h100 GPUs"),
        ("gpu", "trillium", {"gpus": 2}, "one GPU, or whole nodes"),
        ("gpu", "trillium", {"mem": "32G"}, "187G. Leave out --mem"),
        ("gpu", "trillium", {"time": "10"}, "less than 15 minutes"),
        ("gpu", "trillium", {"output": "/home/me/%j.out"}, "can only read"),
        ("array", "trillium", {"gpus": 0}, "submitted from trillium.alliancecan.ca"),
        ("array", "trillium", {"array": "1-501"}, "500 jobs at most"),
    ],
)
def test_what_the_cluster_cannot_grant_is_refused_with_the_limit(template, cluster, options, limit):
    with pytest.raises(HpcguideError, match=limit) as caught:
        render_job(template, load_profile(cluster), **options)
    assert caught.value.exit_status == 1


@pytest.mark.parametrize(
    ("template", "options", "cause"),
    [
        ("multinode", {}, "Did you mean 'multi-node'"),
        ("gpu", {"gpu_type": "v100l"}, "Cedar once had it"),
        ("gpu", {"partition": "gpu"}, "no partition 'gpu'"),
        ("gpu", {"nodes": 2}, "Use multi-node"),
        ("gpu", {"nodes": 0}, "--nodes is 0"),
        ("gpu", {"gpus": -1}, "--gpus is -1"),
        ("gpu", {"gpus": 0}, "needs a GPU"),
        ("cpu", {"gpus": 1}, "asks for no GPU"),
        ("array", {"gpus": 0, "gpu_type": "h100"}, "contradicts"),
        ("gpu", {"time": "3h"}, "no time limit"),
        ("gpu", {"time": "0"}, "no time limit"),
        ("gpu", {"time": "5\n#SBATCH -N2"}, "no time limit"),
        ("gpu", {"account": "def-x --nice"}, "no account"),
        ("gpu", {"name": "my run"}, "--name my-run"),
        *[
            ("gpu", {"name": name}, "cannot name a job")
            for name in ("", "a#b", "a'b", "$(id)", "a\n", "../a", "-a", "%j", "é" * 101, "\udcff")
        ],
        ("gpu", {"cpus": 0}, "--cpus is 0"),
        ("multi-node-srun", {"gpus": 2, "cpus": 3}, "multiple of 2"),
        ("whole-node", {"mem": "4G"}, "Leave out --cpus and --mem"),
        ("gpu", {"mem": "16"}, "no amount of memory"),
        ("gpu", {"shell": "true", "command": ["true"]}, "not both"),
        ("gpu", {"env": "container", "command": ["srun", "a"]}, "has no srun"),
        ("container", {"env": "uv"}, "runs in an image"),
        *[("gpu", {"env": env}, "environment") for env in ("", "conda", "conda:", "a\nb", "pixi")],
        *[
            ("gpu", {option: f"{value}\n#SBATCH -N2"}, cause)
            for option, value, cause in [
                ("qos", "a", "no QoS"),
                ("array", "0-1", "no array"),
                ("output", "a", "cannot name a log"),
                ("mail", "a@b", "no e-mail"),
            ]
        ],
        ("gpu", {"output": "$SCRATCH/%j.out"}, "No shell reads it"),
        ("jupyter", {"command": ["ls"]}, "takes no command"),
        ("gpu", {"command": "python train.py"}, "list of words"),
        ("gpu", {"command": ["python train.py"]}, "each word separately"),
        ("gpu", {"command": ["--lr"]}, "program's name"),
        ("gpu", {"command": ["echo", "\0"]}, "NUL"),
        ("gpu", {"command": ["echo", "x" * 100_000]}, "100,000 characters"),
        ("multi-gpu", {"command": ["torchrun", "a.py"]}, "Leave out torchrun"),
    ],
)
def test_a_bad_argument_gets_its_cause(template, options, cause):
    with pytest.raises(InputError, match=cause):
        render_job(template, load_profile("fir"), **options)


def test_the_files_that_go_with_a_script():
    fir = load_profile("fir")
    assert set(render_job("multi-node", fir).files) == {"train.py", "ddp.py", "requirements.txt"}
    own = render_job("multi-node", fir, name="run.2", command=["python", "mine.py"])
    assert (own.filename, list(own.files)) == ("run.2.sbatch", ["ddp.py"])
    assert render_job("gpu", fir, command=["python", "mine.py"]).files == {}
    assert set(render_job("gpu", fir, env="uv").files) == {"hello_gpu.py", "pyproject.toml"}
