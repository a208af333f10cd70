"""However the resume template's job is interrupted, it ends with an undisturbed run's weights."""

import math
import re
from itertools import product
from pathlib import Path

import pytest

pytestmark = pytest.mark.lab

# Dropout, so that the random state matters; 70 steps, so that two epochs end on the way.
TRAINING = "--steps=70 --save-every=20 --dropout=0.1"
WORKERS = (0, 2)
# The step that each resumes from: the last periodic checkpoint, or the one made on the warning.
RESUMES_AT = {"preempted": 20, "time limit": 30, "killed in a write": 20}
CASES = list(product(RESUMES_AT, WORKERS))
SHARED = ["cn-l005", "cn-l006"]
# A job that is to be preempted holds all the GPUs of its nodes.
OWN = {0: ["cn-l001", "cn-l002"], 2: ["cn-l003", "cn-l004"]}


def submit(bench, how, workers):
    disturbance = {"preempted": "pause", "time limit": "await_signal"}.get(how, "die_in_next_write")
    command = ["python", "disturbed.py", disturbance, *TRAINING.split(), f"--workers={workers}"]
    hosts, gpus = (OWN[workers], 4) if how == "preempted" else (SHARED, 1)
    checkpoint = f"CHECKPOINT={path(how, workers)}"
    return bench.submit("resume", hosts, checkpoint, options=f"--gres=gpu:{gpus}", command=command)


def path(how, workers):
    return f"{how.replace(' ', '-')}-{workers}/state.pt"


def bring_time_limit_near(bench, job):
    """Leave 90 to 150 s, so that Slurm's next round of checks sends the warning."""
    elapsed = bench.run(f"squeue --noheader --jobs={job} --format=%M")
    minutes, seconds = map(int, elapsed.split(":"))
    bench.run(f"scontrol update JobId={job} TimeLimit={minutes + math.ceil((seconds + 90) / 60)}")


@pytest.fixture(scope="module")
def ended(mila):
    ids = {case: submit(mila, *case) for case in CASES}
    undisturbed = mila.submit("resume", SHARED, TRAINING)
    for workers in WORKERS:
        mila.wait_until(ids["time limit", workers], "listening")
        mila.wait_until(ids["preempted", workers], "paused")
        mila.run(f"sbatch --partition=main --gres=gpu:1 --nodelist={OWN[workers][0]} --wrap true")
    for workers in WORKERS:
        job, checkpoint = ids["killed in a write", workers], path("killed in a write", workers)
        assert mila.finish(job).state == "FAILED"
        mila.run(f"test -s {checkpoint}.{job}.partial && scontrol requeue {job}")
    for workers in WORKERS:
        bring_time_limit_near(mila, ids["time limit", workers])
    for workers in WORKERS:
        job = ids["time limit", workers]
        mila.wait_until(job, "paused")
        mila.lab.as_root(f"scontrol update JobId={job} TimeLimit=60")  # For the next attempt.
        mila.run(f"touch {job}.go")
    return {case: finish_second_attempt(mila, job) for case, job in ids.items()} | {
        "undisturbed": mila.finish(undisturbed)
    }


def finish_second_attempt(bench, job):
    bench.run(f"until grep -q 'Attempt 2' resume-{job}.out; do sleep 0.5; done")
    return bench.finish(job)


@pytest.mark.parametrize(("how", "workers"), CASES)
def test_resumes_once_from_the_right_step(mila, ended, how, workers):
    job = ended[how, workers]
    assert job.state == "COMPLETED", job.log
    assert re.findall(r"^Attempt (\d+)", job.log, re.MULTILINE) == ["1", "2"]
    assert re.findall(r"resumed from .* at step (\d+)", job.log) == [str(RESUMES_AT[how])]
    assert mila.run(f"ls $(dirname {path(how, workers)})") == "state.pt\nstate.pt.previous\n"


def test_slurm_did_preempt(mila, ended):
    for workers in WORKERS:
        history = f"sacct --duplicates -Xn --format=state --jobs={ended['preempted', workers].id}"
        mila.run(f"until {history} | grep -q PREEMPTED; do sleep 0.5; done")


def test_weights_equal_an_undisturbed_runs_bit_for_bit(mila, ended):
    job = ended["undisturbed"]
    assert job.state == "COMPLETED", job.log
    distances = mila.distances(f"checkpoints/{job.id}.pt", [path(*case) for case in CASES])
    assert distances == [0] * len(CASES)


@pytest.mark.parametrize("hosts", [SHARED[:1], SHARED], ids=["one node", "two nodes"])
def test_under_torchrun_a_program_that_handles_no_signal_goes_on(mila, hosts):
    mila.lab.write("epochs.py", (Path(__file__).parents[1] / "jobs/in_lab/epochs.py").read_text())
    mila.lab.write(state := f"epochs-{len(hosts)}", "2")
    command = ["torchrun", "epochs.py", state]
    job = mila.submit(
        "resume", hosts, gpus=2, command=command, checkpoint=state, resumes_itself=True
    )
    ranks, log = 2 * len(hosts), f"resume-{job}.out"
    mila.run(f'until [ "$(grep -sc busy {log})" = {ranks} ]; do sleep 0.5; done')
    mila.run(f"scancel --batch --signal=USR1 {job}")
    last = finish_second_attempt(mila, job)
    assert last.state == "COMPLETED", last.log
    assert last.log.count(f"starting after epoch 4, of {ranks} ranks") == ranks


def test_train_py_as_a_users_own_command_saves_where_the_script_says(mila):
    job = mila.submit("resume", SHARED[:1], command=["python", "train.py", "--steps=2"])
    assert mila.finish(job).state == "COMPLETED"
    mila.run(f"test -s checkpoints/{job}.pt")
