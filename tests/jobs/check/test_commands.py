"""Faults in a script's commands, each beside the edit that repairs it."""

# A case is easier to read on one line.
# ruff: noqa: E501

import dataclasses
import time

import pytest

from hpcguide.clusters import load_profile
from hpcguide.jobs.check import check_script

TWO = "-N 3 --gres=gpu:2\n"
ACCELERATE = "accelerate launch --main_process_ip $H --machine_rank $SLURM_NODEID"
STATIC = "torchrun --nnodes 3 --nproc-per-node 2 --node-rank $SLURM_NODEID"

# The rule, a script, and the replacement that repairs it.
FAULTS = [
    ("launcher-layout", f"{TWO}srun sh -c '{ACCELERATE} --num_machines=3 --num_processes=2 t.py'", "s=2", "s=6"),
    ("launcher-layout", f"{TWO}export P=2\nsrun sh -c '{ACCELERATE} --num-machines $SLURM_NNODES --num-processes $P t.py'", "P=2", "P=6"),
    ("launcher-layout", "-G 1\naccelerate launch --num_processes 2 t.py", "-G 1", "-N 1 -G 2"),
    ("launcher-layout", f"{TWO}G=6\ndeepspeed -H hosts --num_gpus=$G t.py", "G=6", "G=2"),
    ("launcher-per-task", f"{TWO}srun -l env/bin/deepspeed -H hosts t.py", "srun -l ", ""),
    ("launcher-per-task", f"{TWO}srun bash -c 'cd a; deepspeed -H hosts t.py'", "-H", "--no_ssh -H"),
    ("idle-nodes", f"{TWO}uv run deepspeed t.py --hostfile a", "t.py", "-H hosts t.py"),
    ("idle-nodes", f"{TWO}python -u t.py", "python", "srun python"),
    ("idle-nodes", f"{TWO}P=python3\nbash -c \"$P -m lab.train\"", "-N 3", "-N 1"),
    ("lightning-layout", f"{TWO}srun python t.py trainer.devices=2", "srun", "srun --ntasks-per-node 2"),
    ("lightning-layout", f"{TWO}srun sh -c 'lab fit --trainer.num_nodes 2'", "nodes 2", "nodes 3"),
    ("lightning-layout", "-n 4\nsrun lab fit --trainer.devices 1", "-n 4", "-c 4"),
    ("lightning-layout", "--ntasks-per-node=2\nD=2\nlab fit --trainer.devices $D", "lab", "srun lab"),
    ("old-launcher", "srun python3 -m torch.distributed.launch t.py", "t.py", "--use_env t.py"),
    ("old-launcher", "ml pytorch/2.1\npython -m torch.distributed.launch t.py", "2.1", "1.11"),
    ("rendezvous", f"{TWO}export H=${{SLURM_SUBMIT_HOST}}\nsrun sh -c '{STATIC} --rdzv_endpoint $H:1 t.py'", "{SLURM_SUBMIT_HOST}", "(hostname)"),
    ("rendezvous", "-N 2\nMASTER_ADDR=$SLURM_SUBMIT_HOST srun python t.py", "SLURM_SUBMIT_HOST", "HOSTNAME"),
    ("step-refused", "-G 2 -c 3 --ntasks-per-gpu 1\nsrun python t.py", "-c 3", "--cpus-per-gpu 3"),
    ("step-refused", "-G 2 -c 3\nsrun --ntasks-per-gpu=1 python t.py", "--ntasks-per-gpu=1", "-n 2"),
    ("dropped-environment", "srun -u --export A,B=1 python t.py", "A,", "PATH,"),
    ("dropped-environment", "O=--export=NONE\nsrun $O python t.py", "python", "/env/bin/python"),
    ("dropped-environment", "--export=NONE\nsrun python t.py", "srun", "unset SLURM_EXPORT_ENV; srun"),
    ("broken-continuation", "srun python t.py \\\t\n  a=1", "\t", ""),
    ("broken-continuation", "python t.py \\ # why\n  --a 1", " # why", ""),
    ("broken-continuation", "python t.py --a 1\n  --b 2\n  --c 3", "1\n  --b 2\n", "1 --b 2 \\\n"),
    ("broken-continuation", "python t.py \\\n# --a 1 \\\n  --b 2", "# ", "  "),
    ("conda-not-loaded", "conda init\nconda activate a", "conda init", 'eval "$(conda shell.bash hook)"'),
    ("conda-not-loaded", "module purge\nmamba activate a", "purge", "load miniforge"),
    ("conda-not-loaded", ". conda.sh\nsrun bash -c 'conda activate a && t'", "-c '", "-c '. conda.sh; "),
    ("script-folder", 'cd "$(dirname "$0")"', '$(dirname "$0")', "$SLURM_SUBMIT_DIR"),
    ("script-folder", 'S=$(realpath $0)\nD=$(dirname $S)\nsrun python $D/t.py', "$(dirname $S)", "${SLURM_SUBMIT_DIR:-$(dirname $S)}"),
    ("script-folder", "export PYTHONPATH=${BASH_SOURCE[0]%/*}", "${BASH_SOURCE[0]%/*}", "$PWD"),
    ("background-without-wait", "nohup python t.py >log 2>&1 &\necho started", "echo started", "wait $!"),
    ("background-without-wait", "for s in 1 2; do\n(srun t $s) &\nsleep 5\ndone", "done", "done; wait"),
    ("background-without-wait", "srun bash -c 't 1 & t 2 &'", "&'", "& wait'"),
    ("container-without-gpu", "--gres=gpu:1\nsrun singularity run -B $A $IMAGE.sif", "-B", "--nv -B"),
    ("container-without-gpu", "-G 1\napptainer exec $IMAGE python t.py", "apptainer", "APPTAINER_NV=1 apptainer"),
    ("no-gpu-requested", "-t 5\nD=cuda\nsrun python t.py --device=$D", "-t 5", "-G 1"),
    ("no-gpu-requested", "-t 5\napptainer exec --nv a.sif t", "-t 5", "--exclusive"),
    ("unexported-variable", 'A=1\nsrun sh -c "t \\${A}"', "\nsrun", "\nexport A\nsrun"),
    ("unexported-variable", "A=1\nC='t $A'\nsrun bash -ec \"$C\"", "A=1", "set -a; A=1"),
    ("unexported-variable", "for s in 1 2; do srun bash -c 't $s'; done", "srun", "s=$s srun"),
]  # fmt: skip

QUIET = [
    "python t.py &> log",
    "python t.py |& tee log",
    "nvidia-smi -l &\npython t.py",
    "python t.py &\nwhile kill -0 $!; do sleep 9; done",
    "python t.py &\nsleep infinity",
    "A=(\n  --a 1\n  --b 2\n)\npython t.py \"${A[@]}\"",
    "case $1 in\n  --a|-b) t;;\n  --c) t;;\nesac",
    "[[ -n $A && -f $B ]] || [[ -z $A ||\n  -z $B ]]",
    "# python t.py \\ \ncat <<E\na \\ \n  --b\nE",
    "echo $(dirname $0)\ncp $0 saved.sh",
    "A=1\nsrun bash -c 'A=2; for B in 1; do t $A $B $SLURM_PROCID; done'",
    "A=1\nsrun --export=ALL,A bash -c 't $A'",
    "export R=0\nsrun bash -c 'R=1; t $R'",
    "srun bash -lc 'conda activate a; t'",
    "srun --export=A --container-image=a.sqsh python t.py",
    "-G 1\nsingularity exec a.sif bash <<E > log\npython t.py\nE",
    "-G 1\napptainer exec $OPTIONS a.sif python t.py",
    "-G 1\napptainer exec a.sif python prepare.py\napptainer exec --nv a.sif python t.py",
    "-N 1 -G 4\naccelerate launch --num_processes 3 t.py",
    "-N 1 -G 2\npython t.py fit --trainer.devices=2",
    "-n 4 -J bash\npython t.py fit --trainer.devices=2",
    f"{TWO}ray start --head\npython t.py",
    f"{TWO}python prepare.py\nbash launch.sh",
    f"{TWO}deepspeed $OPTIONS t.py",
]  # fmt: skip

OF_A_CLUSTER = ("offline-download", "foreign-path", "step-refused")


def rules(report):
    return [finding.rule for finding in report.findings]


@pytest.mark.parametrize(("rule", "script", "old", "new"), FAULTS)
def test_a_fault_gets_one_warning_and_its_repair_none(check, rule, script, old, new):
    report = check(script)
    assert (rules(report), report.errors) == ([rule], ())
    assert old in script
    assert rules(check(script.replace(old, new, 1))) == []


@pytest.mark.parametrize("script", QUIET)
def test_lookalikes_are_quiet(check, script):
    assert rules(check(script)) == []


def test_redirecting_both_streams_is_no_background(check):
    assert rules(check("-G 1 -N 1\ntorchrun t.py &> log")) == []
    assert rules(check("-G 2 -N 1\ntorchrun t.py &> log")) == ["launcher-layout"]


def test_a_login_shell_may_load_conda():
    assert check_script("#!/bin/bash -l\nconda activate a\n").findings == ()


def test_a_broken_continuation_is_reported_where_it_breaks(check):
    (finding,) = check("python t.py \\\n  --a 1 \\ \n  --b 2").findings
    assert finding.line == 3


@pytest.mark.parametrize(
    ("select", "command", "rule"),
    [
        ("2 -l place=scatter", "python t.py", "idle-nodes"),
        ("1", "python t.py --device cuda", "no-gpu-requested"),
        ("1:ngpus=1", "python t.py --device cuda", None),
        ("1:ngpus=1", "singularity exec a.sif python t.py", "container-without-gpu"),
        ("1", "MASTER_ADDR=$PBS_O_HOST python t.py", "rendezvous"),
        ("1", "python t.py &", "background-without-wait"),
        ("1", "ls /network/scratch/a", "foreign-path"),
    ],
)
def test_under_pbs(select, command, rule):
    script = f"#!/bin/bash\n#PBS -P a -l select={select} -l walltime=1:00:00\ncd a\n{command}\n"
    assert rules(check_script(script, load_profile("nscc"))) == ([rule] if rule else [])


@pytest.mark.parametrize(
    ("cluster", "script", "rule"),
    [
        ("narval", "wget -q https://example.org/a.tar", "offline-download"),
        ("narval", 'U=https://example.org/a\nsrun sh -c "cd a; git clone $U"', "offline-download"),
        ("rorqual", "uv run hf download a/b", "offline-download"),
        ("rorqual", "python -m pip install git+https://example.org/a", "offline-download"),
        ("fir", "wget -q https://example.org/a.tar", None),
        ("lrz", "wget -q https://example.org/a.tar", None),
        ("narval", "pip install torch", None),
        ("narval", "curl http://localhost:8000/health", None),
        ("narval", "[ -f a.tar ] || wget https://example.org/a.tar", None),
        ("narval", "module load httpproxy\nwget https://example.org/a.tar", None),
        ("fir", "python t.py --data=/network/scratch/a/ada", "foreign-path"),
        ("fir", "-o /home/mila/a/ada/%j.out", "foreign-path"),
        ("mila", "D=/project/def-ada\nfor s in 1 2; do t $D; done", "foreign-path"),
        ("killarney", "srun sh -c 'cd /dss/dsshome1/0A/ada'", "foreign-path"),
        ("mila", "ls /network/datasets/a /home/mila/a/ada /cvmfs/a", None),
        ("fir", "ls /scratch/ada /project/1234 /home/ada", None),
        ("fir", "rsync mila:/network/scratch/a/ada .", None),
        ("fir", "if on_mila; then D=/network/scratch/a; fi", None),
        ("fir", "D=/network/scratch/a\n[ -d $D ] || D=$SCRATCH", None),
        ("lrz", "srun --container-image=a.sqsh python /project/a/t.py", None),
        ("lrz", "-c 2 -G 1 --ntasks-per-gpu=1\nsrun t", "step-refused"),
        ("nibi", "-c 2 -G 1 --ntasks-per-gpu=1\nsrun t", None),
    ],
)
def test_what_depends_on_the_cluster(check, cluster, script, rule):
    found = [each for each in rules(check(script, cluster)) if each in OF_A_CLUSTER]
    assert found == ([rule] if rule else [])


def test_pip_needs_the_internet_where_the_site_has_no_wheels(check):
    offline = dataclasses.replace(load_profile("mila"), internet=load_profile("narval").internet)
    assert rules(check("pip install torch", offline)) == ["offline-download"]
    assert rules(check("pip install --no-index torch\npip install -e .", offline)) == []


def test_a_cluster_of_ones_own_may_have_a_scratch_that_its_profile_lacks(check):
    own = dataclasses.replace(load_profile("mila"), name="juniper")
    assert rules(check("ls /scratch/ada", own)) == []


@pytest.mark.parametrize(
    "piece",
    ["srun ", "bash -c ", "dirname ", "a", "pip install ", "https://a.", "\nwhile ", " ", "/a/b "],
)
def test_a_long_line_takes_no_long_time(check, piece):
    start = time.process_time()
    check(f"-N 2 -G 2\nbash -c 'wget $0 activate trainer. {piece * 20_000}' &", "narval")
    assert time.process_time() - start < 3
