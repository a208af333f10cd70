"""What the first release stored still opens whole. Never write these samples again.

That release's own code wrote them, for an invented cluster; the live record's values are made up.
tests/ddp opens the checkpoint, and tests/browser the names that a browser keeps.
"""

from pathlib import Path

from hpcguide.evidence.proofs import STALE, Evidence
from hpcguide.evidence.records import read_record
from hpcguide.jobs.check import check_script
from hpcguide.pages.project import Project

SITE = Path(__file__).with_name("site")
(ROUTE,) = Project(SITE).routes("clusters/juniper/index.md")


def test_profile_1():
    profile = ROUTE.profile
    assert (profile.defaults.gpu, profile.gpus["a40"].cpus) == ("a40", 8)
    assert (profile.slurm.version, str(profile.slurm.default_memory_per_cpu)) == ("22.05", "4000M")


def test_profile_1_has_complete_lists():
    (error,) = check_script("#!/bin/sh\n#SBATCH -p other\n", ROUTE.profile).errors
    assert error.rule == "unknown-partition"


def test_evidence_1_opens_and_counts_as_stale():
    assert set(Evidence(SITE).proofs(ROUTE).values()) == {STALE}
    assert not Evidence(SITE).is_current(ROUTE)


def test_live_record_1_still_gives_its_badge():
    record = read_record(SITE, "juniper")
    assert list(record.levels(ROUTE).values()) == ["executed"]
    assert str(record.hardware) == "An invented GPU, driver 580.1, PyTorch 2.13.0, CUDA 12.6"
    assert record.checks == {"network": "passed", "profile": "not run"}
