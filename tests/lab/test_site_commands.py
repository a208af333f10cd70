"""What Mila's and the Alliance's labs add: their sites' commands, and Mila's rule on keys."""

import contextlib

import pytest

from hpcguide.lab.topology import LAPTOP

pytestmark = pytest.mark.lab


@contextlib.contextmanager
def running_job(lab, options):
    job = lab.run(f"sbatch --parsable --time=20 {options} --wrap 'sleep 1200'").stdout.strip()
    state = f"squeue --noheader --jobs={job} --format=%T"
    lab.run(f"until {state} | grep -q RUNNING; do sleep 0.2; done", timeout=120)
    try:
        yield
    finally:
        lab.run(f"scancel {job}; while {state} | grep -q .; do sleep 0.2; done", timeout=120)


def table(lab, command):
    """A command's rows, by their first word."""
    result = lab.run(command)
    assert result.status == 0, result.stderr
    return {name: rest for name, *rest in map(str.split, result.stdout.splitlines())}


def assert_is_a_labelled_stand_in(lab, command):
    result = lab.run(f"{command} --bogus")
    assert result.status == 2
    assert "takes no options: --bogus" in result.stderr
    assert lab.as_root("tail -n 1 /lab/run/stand-ins").split()[-1] == command


def test_savail_counts_the_free_gpus_of_the_started_nodes(lab_of):
    lab = lab_of("mila")
    with running_job(lab, "--gres=gpu:l40s:3"):
        rows = table(lab, "savail")
    assert rows["l40s"] == ["5", "/", "364"]
    assert rows["h100"] == ["0", "/", "16"]
    assert_is_a_labelled_stand_in(lab, "savail")


def test_disk_quota_counts_files(lab_of):
    lab = lab_of("mila")
    before = int(table(lab, "disk-quota")[lab.profile.workdir][-1])
    lab.write("counted-by-disk-quota", "")
    assert int(table(lab, "disk-quota")[lab.profile.workdir][-1]) == before + 1
    assert_is_a_labelled_stand_in(lab, "disk-quota")


def test_a_mila_node_wants_the_key_in_authorized_keys(lab_of):
    lab = lab_of("mila")
    node = lab.topology.nodes[0]
    lab.run("ssh-keygen -q -t ed25519 -N '' -f key && lab-upload-key key.pub", host=LAPTOP)
    lab.write("key", lab.run("cat key", host=LAPTOP).stdout)
    ssh = f"chmod 600 key; ssh -i key -o BatchMode=yes -o StrictHostKeyChecking=accept-new {node}"
    with running_job(lab, f"--gres=gpu:1 --nodelist={node}"):
        assert "Permission denied" in lab.run(f"{ssh} hostname").stderr
        lab.run("mkdir -p ~/.ssh && ssh-keygen -y -f key > ~/.ssh/authorized_keys")
        assert lab.run(f"{ssh} hostname").stdout == f"{node}\n"


def test_partition_stats_counts_jobs_and_nodes(lab_of):
    lab = lab_of("fir")
    held = lab.run("sbatch --parsable --hold --time=5 -p gpubase_bynode_b2 -G h100:1 --wrap true")
    with running_job(lab, "--partition=gpubase_bynode_b2 --gpus=h100:1"):
        rows = table(lab, "partition-stats")
    lab.run(f"scancel {held.stdout}")
    assert rows["gpubase_bynode_b2"] == ["12:00:00", "1", "1", "3", "160"]
    assert_is_a_labelled_stand_in(lab, "partition-stats")
