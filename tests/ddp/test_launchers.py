"""Every way to start train.py gives what one process gives."""

import json
import re
from pathlib import Path

import pytest

from hpcguide.jobs.render import render_job

pytestmark = [pytest.mark.lab, pytest.mark.quick]

RELEASED = Path(__file__).parents[1] / "released"
PAIR = ["kn010", "kn011"]
FOUR = [*PAIR, "kn012", "kn013"]
WORLD_SIZES = {"torchrun": 4, "srun": 4, "four-nodes": 4, "mpirun": 2}
# Sums in another order differ in their last bits. Another seed differs by a thousand times more.
TOLERANCE = 1e-5
MPIRUN = "mpirun -np 2 --map-by node --bind-to none .venv/bin/python train.py"
TWO_TASKS = "srun --time=20 --ntasks=2 --nodelist=kn010 --nodes=1 --gpus-per-task=l40s:1"
FAULTS = Path(__file__).with_name("in_lab") / "checkpoint_faults.py"


@pytest.fixture(scope="module")
def jobs(killarney):
    """The first two are held in mid-training until both are, so they do share their nodes."""
    held = {"gpus": 2, "command": ["python", "disturbed.py", "pause"]}
    ids = {
        "torchrun": killarney.submit("multi-node", PAIR, "--checkpoint=torchrun.pt", **held),
        "srun": killarney.submit("multi-node-srun", PAIR, "--checkpoint=srun.pt", **held),
    }
    for job in ids.values():
        killarney.wait_until(job, "paused")
    together = killarney.run("squeue --noheader --states=running --format='%i %N'").splitlines()
    killarney.run(f"touch {ids['torchrun']}.go {ids['srun']}.go")
    ids["four-nodes"] = killarney.submit("multi-node-srun", FOUR, "--checkpoint=four-nodes.pt")
    ids["mpirun"] = killarney.run(
        "OMP_NUM_THREADS=1 sbatch --parsable --time=20 --nodes=2 --nodelist=kn012,kn013 "
        f"--gpus-per-node=l40s:1 --wrap '{MPIRUN} --checkpoint=mpirun.pt'"
    )
    return {name: killarney.finish(job) for name, job in ids.items()} | {"together": together}


@pytest.mark.parametrize(("launch", "world_size"), WORLD_SIZES.items())
def test_ranks_find_each_other(jobs, launch, world_size):
    job = jobs[launch]
    assert job.state == "COMPLETED", job.log
    assert job.log.count(f"world size {world_size}, backend gloo, device cpu") == 1
    assert job.log.count("all ranks hold equal weights") == 1


def test_two_jobs_share_nodes_and_a_head_named_kn010(jobs):
    assert {f"{jobs[name].id} kn[010-011]" for name in ("torchrun", "srun")} <= {*jobs["together"]}
    assert jobs["torchrun"].state == jobs["srun"].state == "COMPLETED"


@pytest.mark.usefixtures("jobs")
def test_weights_equal_those_of_one_process(killarney, record_property):
    alone = "OMP_NUM_THREADS=1 .venv/bin/python train.py"
    killarney.run(f"{alone} --checkpoint=one.pt & {alone} --checkpoint=other.pt --seed=1; wait $!")
    other, *distances = killarney.distances("one.pt", [f"{n}.pt" for n in ("other", *WORLD_SIZES)])
    record_property("distances", distances)
    assert max(distances) < TOLERANCE < other / 1000


def test_one_ranks_signal_stops_all_at_one_step_and_spares_its_workers(killarney):
    """Plain srun with no template, so that ddp.py finds the head and the port by itself."""
    printed = killarney.run(
        "OMP_NUM_THREADS=1 srun --time=20 --nodes=2 --nodelist=kn010,kn011 --gpus-per-node=l40s:1 "
        ".venv/bin/python disturbed.py terminate_one_rank --workers=2 --checkpoint=stopped.pt"
    )
    assert printed.endswith("saved step 30 to stopped.pt\nall ranks hold equal weights\n")


def test_the_check_of_equal_weights_can_fail(killarney):
    killarney.lab.write(
        "unequal.py",
        "import ddp, torch\n"
        "with ddp.start() as run:\n"
        "    torch.manual_seed(run.rank)\n"
        "    run.log(run.same_weights(torch.nn.Linear(2, 2)))\n",
    )
    assert killarney.run(f"{TWO_TASKS} .venv/bin/python unequal.py") == "False\n"


def test_mishaps_are_explained_and_lose_nothing(killarney):
    said = json.loads(killarney.run("OMP_NUM_THREADS=1 .venv/bin/python mishaps.py"))
    assert said["first"] == said["second"]
    assert "step 3: loss" in said["first"]
    assert said["litter"] == []
    assert "nothing left to do" in said["good.pt"]
    assert "cannot read cut.pt" in said["cut.pt"]
    assert "not a ddp.py checkpoint of format 1" in said["newer.pt"]
    assert "not a ddp.py checkpoint of format 1" in said["foreign.pt"]
    assert "cannot write good.pt/below" in said["good.pt/below"]
    assert "'batch_size': 192" in said["other settings"]
    assert "--batch-size must be" in said["huge batch"]
    assert said["intact"]


@pytest.mark.parametrize("ending", ["error", "success"])
def test_freeing_a_model_after_its_run_does_not_wait_for_gloo(killarney, ending):
    assert killarney.run(f".venv/bin/python slow_gloo.py {ending}") == "freed\n"


def test_ranks_meet_again_for_a_second_run(killarney):
    """Each rank in turn comes late, so that the other could read its last address."""
    killarney.lab.write(
        "again.py",
        "import ddp, time\n"
        "for turn in range(3):\n"
        "    with ddp.start(connect_timeout=60) as run:\n"
        "        run.log(run.mean(run.rank))\n"
        "    time.sleep(run.rank == turn)\n",
    )
    assert killarney.run(f"{TWO_TASKS} .venv/bin/python again.py") == "0.5\n" * 3


@pytest.mark.parametrize("program", ["hello_gpu.py", "train.py"])
def test_without_the_labs_opt_out_a_cpu_build_stops_a_gpu_job(killarney, program):
    killarney.lab.write(
        "hello_gpu.py", render_job("gpu", killarney.lab.profile).files["hello_gpu.py"]
    )
    job = killarney.submit("gpu", ["kn010"], before="env -u HPCGUIDE_CPU", command=[program])
    ended = killarney.finish(job)
    assert ended.state == "FAILED"
    assert "cannot use a GPU: it is a CPU build" in ended.log


def test_the_cpu_can_be_asked_for_in_a_gpu_job(killarney):
    command = ["train.py", "--cpu", "--steps=1"]
    job = killarney.submit("gpu", ["kn010"], before="env -u HPCGUIDE_CPU", command=command)
    assert killarney.finish(job).state == "COMPLETED"


def test_a_released_checkpoint_opens_whole(killarney):
    killarney.lab.write("released.pt", (RELEASED / "checkpoint-1.pt").read_bytes())
    killarney.lab.write(
        "released.py",
        "import ddp, torch\n"
        "with ddp.start() as run:\n"
        "    state = run.load('released.pt')\n"
        "    same_random = torch.rand(3).equal(state['next_random'])\n"
        "    print(state['step'], state['weights'].tolist(), same_random)\n",
    )
    assert killarney.run(".venv/bin/python released.py") == "7 [1.0, 2.0] True\n"


@pytest.fixture(scope="module")
def faults(killarney):
    """What each rank reports. They are tested in this file to share its lab."""
    program = f".venv/bin/python {FAULTS.name}"
    printed = killarney.run(
        f"export OMP_NUM_THREADS=1; {program} alone && {TWO_TASKS} {program} pair"
    )
    return [json.loads(line) for line in printed.splitlines()]


@pytest.mark.parametrize("case", re.findall(r"def ((?:alone|pair)_\w+)", FAULTS.read_text()))
def test_no_good_checkpoint_is_lost(faults, case):
    failures = [rank[case] for rank in faults if case in rank]
    assert len(failures) == (2 if case.startswith("pair") else 1)
    assert not any(failures), "\n".join(filter(None, failures))


def test_ranks_still_save_once_their_launcher_is_gone(killarney):
    """When a job is cancelled, some clusters send TERM to torchrun as well as to its ranks."""
    killarney.lab.write(
        "orphans.py",
        "import os, time, ddp\n"
        "with ddp.start() as run:\n"
        "    launcher = os.getppid()\n"
        "    if run.mean(run.rank) and run.rank == 0:\n"
        "        os.kill(launcher, 9)\n"
        "    while os.getppid() == launcher:\n"
        "        time.sleep(0.1)\n"
        "    run.save('orphans.pt', {'step': 7})\n"
        "    run.log(f\"step {run.load('orphans.pt')['step']}\")\n",
    )
    torchrun = ".venv/bin/torchrun --standalone --nproc-per-node=2"
    assert "step 7" in killarney.run(f"{torchrun} orphans.py 2>&1 | cat")
