"""What ddp.py works out from the environment alone. The lab's tests cover what needs torch."""

import importlib.util
import sys
from dataclasses import astuple
from types import ModuleType

import pytest

SRUN = {
    "SLURM_JOB_ID": "77",
    "SLURM_JOB_NODELIST": "kn[001,010-013]",
    "SLURM_STEP_ID": "0",
    "SLURM_STEP_NODELIST": "kn[010-013]",
    "SLURM_STEP_NUM_TASKS": "7",
    "SLURM_STEP_TASKS_PER_NODE": "2(x3),1",
    "SLURM_PROCID": "5",
    "SLURM_LOCALID": "1",
    "SLURM_NODEID": "2",
}
TORCHRUN = {"RANK": "6", "WORLD_SIZE": "8", "LOCAL_RANK": "2", "LOCAL_WORLD_SIZE": "4"}
HYDRA = {"PMI_RANK": "3", "PMI_SIZE": "4", "MPI_LOCALRANKID": "1", "MPI_LOCALNRANKS": "2"}
COPIED = {"RANK": "5", "WORLD_SIZE": "7", "LOCAL_RANK": "1", "LOCAL_WORLD_SIZE": "2"}
LAST_TASK = {"SLURM_PROCID": "6", "SLURM_LOCALID": "0", "SLURM_NODEID": "3"}


@pytest.fixture
def ddp(monkeypatch):
    """The module over an empty torch, which none of these functions touches."""
    for name in ("torch", "torch.distributed"):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    spec = importlib.util.find_spec("hpcguide.ddp")
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, spec.name, module)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize(
    ("env", "place"),
    [
        ({}, ("python", 0, 1, 0, 1)),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}, ("python", 0, 1, 0, 1)),
        (SRUN, ("srun", 5, 7, 1, 2)),
        (SRUN | LAST_TASK, ("srun", 6, 7, 0, 1)),
        (SRUN | {"PMI_RANK": "5", "PMI_SIZE": "7"}, ("srun", 5, 7, 1, 2)),
        (SRUN | TORCHRUN, ("torchrun", 6, 8, 2, 4)),
        (SRUN | HYDRA, ("mpirun", 3, 4, 1, 2)),
        (SRUN | COPIED, ("srun", 5, 7, 1, 2)),
        (SRUN | COPIED | {"TORCHELASTIC_RUN_ID": "77"}, ("torchrun", 5, 7, 1, 2)),
        (SRUN | COPIED | HYDRA, ("mpirun", 3, 4, 1, 2)),
        (COPIED, ("torchrun", 5, 7, 1, 2)),
    ],
)
def test_the_innermost_launcher_decides(ddp, env, place):
    assert astuple(ddp._find_place(env)) == place


def test_an_interactive_shell_is_no_launcher_but_an_srun_from_it_is(ddp):
    env = SRUN | {"SLURM_PTY_PORT": "4000"}
    assert ddp._find_place(env, terminal=True).launcher == "python"
    assert ddp._find_place(env, terminal=False).launcher == "srun"


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"RANK": "1", "WORLD_SIZE": "2"}, "Set LOCAL_RANK"),
        (TORCHRUN | {"RANK": ""}, "RANK is '', not a number"),
    ],
)
def test_a_half_set_environment_never_trains_alone(ddp, env, message):
    with pytest.raises(SystemExit, match=message):
        ddp._find_place(env)


@pytest.mark.parametrize(
    ("hosts", "first"),
    [
        ("kn010", "kn010"),
        ("kn[010-012,020],gpu1", "kn010"),
        ("solo,gpu-a[08,10-11]", "solo"),
        ("cn-l[091,001]", "cn-l091"),
        ("r[1-2]n[01-02]-ib", "r1n01-ib"),
    ],
)
def test_first_host(ddp, hosts, first):
    assert ddp._first_host(hosts) == first


def test_ranks_meet_on_the_steps_first_node_at_a_port_of_their_own(ddp):
    envs = [
        SRUN | {"SLURM_JOB_ID": str(job), "SLURM_STEP_ID": step}
        for job in range(9_000_000, 9_000_050)
        for step in "01"
    ]
    points = {ddp._meeting_point(ddp._find_place(env), env) for env in envs}
    assert len(points) == len(envs)
    assert all(host == "kn010" and 20000 <= port < 32768 for host, port in points)


def test_loopback_is_no_place_for_several_nodes_to_meet(ddp):
    with pytest.raises(SystemExit, match="no other node can reach"):
        ddp._meeting_point(ddp._find_place(SRUN), SRUN | {"MASTER_ADDR": "127.0.1.1"})


def test_mpirun_finds_the_head_under_pbs_or_asks_for_it(ddp, tmp_path):
    (tmp_path / "nodes").write_text("x1\nx1\nx2\n")
    place = ddp._find_place(HYDRA)
    assert ddp._meeting_point(place, {"PBS_NODEFILE": str(tmp_path / "nodes")})[0] == "x1"
    assert ddp._meeting_point(place, {"MASTER_ADDR": "h", "MASTER_PORT": "99"}) == ("h", 99)
    with pytest.raises(SystemExit, match="MASTER_ADDR"):
        ddp._meeting_point(place, {})


@pytest.mark.parametrize(
    ("env", "visible", "index"),
    [
        (SRUN, 2, 1),
        (SRUN | {"SLURM_GPUS_PER_TASK": "1"}, 1, 0),
        (SRUN | COPIED | {"SLURM_GPUS_PER_TASK": "1"}, 1, 0),
        (SRUN | {"SLURM_TRES_PER_TASK": "cpu=4,gres/gpu=1"}, 1, 0),
        (TORCHRUN, 4, 2),
    ],
)
def test_each_rank_gets_its_own_gpu(ddp, env, visible, index):
    assert ddp._gpu_index(ddp._find_place(env), visible, env) == index


@pytest.mark.parametrize("env", [SRUN, SRUN | TORCHRUN | {"SLURM_GPUS_PER_TASK": "1"}])
def test_more_ranks_than_gpus_is_refused(ddp, env):
    with pytest.raises(SystemExit, match="would share 1 GPU"):
        ddp._gpu_index(ddp._find_place(env), 1, env)


@pytest.mark.parametrize(
    ("visible", "on_mig", "kept"),
    [("MIG-a1,MIG-b2", True, "MIG-b2"), ("GPU-a,1", False, "GPU-a,1")],
)
def test_mig_ids_are_opaque(ddp, visible, on_mig, kept):
    env = SRUN | {"CUDA_VISIBLE_DEVICES": visible}
    assert ddp._keep_one_mig_slice(ddp._find_place(env), env) == on_mig
    assert env["CUDA_VISIBLE_DEVICES"] == kept
