"""What a live run refuses, what it plans, and how the site shows a record. These are made up."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from checkout import SITE

from hpcguide.clusters import cluster_names
from hpcguide.evidence.proofs import Evidence
from hpcguide.evidence.records import Hardware, LiveRecord, read_record, subject_of, write_record
from hpcguide.evidence.sealed import EvidenceError
from hpcguide.live.hardware import hardware_of
from hpcguide.live.programs import judge_training
from hpcguide.live.steps import Failed
from hpcguide.pages.expand import PageError
from hpcguide.pages.project import Project
from hpcguide.site.live import live_badges, live_runs

ROOT = Path(__file__).parents[2]
PAGE = "clusters/fir/index.md"
GUIDE = """
{{ live_runs() }}

```bash { on=login live }
echo first
```

```bash { on=login live }
echo second
```
"""
TRAINED = "world size 4, backend nccl, device cuda:0\nstep 100: loss 0.1, accuracy 97%\n"
TRAINED += "all ranks hold equal weights\n"


def live(folder, *arguments, **variables):
    """With a PATH that holds no scheduler and no nvidia-smi, whatever this machine has."""
    env = {"PATH": "", "PYTHONPATH": os.environ.get("PYTHONPATH", ""), **variables}
    command = [*SITE, "live", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("cluster", cluster_names())
def test_a_dry_run_plans_each_guides_environment_gpu_and_training_and_writes_nothing(
    cluster, tmp_path
):
    result = live(ROOT, cluster, "--dry-run", "--folder", tmp_path)
    assert result.returncode == 0, result.stderr
    guide = result.stdout.partition("\nDDP training\n")[0]
    assert re.search(r"(?s)(save|>>) requirements\.txt.* -r \S*requirements\.txt", guide)
    for script in ("gpu", "multi-gpu", "multi-node"):
        assert f"guide: {script}" in guide
    assert "QUEUE" not in result.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 1, "no scheduler, and nvidia-smi lists no GPU"),
        (["mila"], 1, "  salloc --partition="),
        (["nscc"], 1, "  qsub -I -P personal-student"),
        (["fir", "--account", "a; rm"], 2, "is no account"),
        (["furr"], 2, "There is no handbook for 'furr'"),
    ],
)
def test_it_fails_at_once_with_the_next_step(arguments, status, message):
    result = live(ROOT, *arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("variables", "message"),
    [({}, "add --trust-name"), ({"SLURM_GPUS": "a100:3"}, "nodes differ in their GPUs")],
)
def test_an_allocation_that_would_give_false_evidence_is_refused(tmp_path, variables, message):
    job = {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "other[1-2]", "SLURMD_NODENAME": "other1"}
    job |= {"SLURM_CLUSTER_NAME": "other", "SLURM_GPUS_ON_NODE": "2"}
    result = live(ROOT, "mila", "--folder", tmp_path, **job, **variables)
    assert result.returncode == 2
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_run_that_builds_images_stays_out_of_the_home(tmp_path):
    result = live(ROOT, "lrz", "--prepare", HOME=str(tmp_path))
    assert result.returncode == 2
    assert "would fill your home. Give --folder" in result.stderr
    assert not list(tmp_path.iterdir())
    result = live(ROOT, "lrz", "--dry-run", MCMLSCRATCH=str(tmp_path))
    assert f"in {tmp_path}/hpcguide-live-lrz" in result.stderr


def test_a_guide_with_no_live_block_is_a_failure(site):
    site.write(f"docs/{PAGE}", GUIDE.replace(" live }", " }"))
    result = live(site.root, "fir", "--dry-run", "--folder", site.root)
    assert result.returncode == 1
    assert "a run of no block proves nothing" in result.stderr


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("on=laptop", "ls"),
        ("on=login", "scancel --me"),
        ("on=login", "sbatch --array=1-999 job.sh"),
        ("on=login answers=y", "rm -i x"),
        ("on=login file=../x", "text"),
    ],
)
def test_a_block_that_is_unsafe_cannot_opt_in(site, options, text):
    site.write(f"docs/{PAGE}", f"```bash {{ {options} live }}\n{text}\n```\n")
    with pytest.raises(PageError, match="cannot run live"):
        site.route(PAGE)


@pytest.mark.parametrize(
    ("old", "new"),
    [("size 4", "size 1"), ("cuda:0", "cpu"), ("97%", "11%"), ("equal", "unequal")],
)
def test_training_passes_only_on_gpus_with_every_rank_and_a_result(old, new):
    assert "nccl on cuda" in judge_training(TRAINED, 4, on_gpus=True)
    with pytest.raises(Failed):
        judge_training(TRAINED.replace(old, new), 4, on_gpus=True)


def test_only_a_gpu_that_computed_yields_hardware_and_a_builders_name_is_dropped():
    facts = 'facts: {"torch": "2.7.1+someone", "cuda": "12.6", "gpu": %s}'
    assert hardware_of(facts % '"H100"').torch == "2.7.1"
    with pytest.raises(Failed, match="sees no GPU"):
        hardware_of(facts % "null")


def test_a_record_shows_on_the_guide_until_its_block_changes_and_cannot_be_edited(site):
    site.write(f"docs/{PAGE}", GUIDE)
    route = site.route(PAGE)
    record = LiveRecord(
        cluster="fir",
        date="2026-12-01",
        scheduler="Slurm 24.11.6",
        hardware=Hardware(gpu="<H100>", driver="570.1", torch="2.7.1", cuda="12.6"),
        nodes=2,
        gpus_per_node=2,
        blocks=dict(zip(route.keys.values(), ["executed", "accepted"], strict=True)),
        unproven_blocks=0,
        checks={"network": "failed"},
        subject=subject_of(route.profile),
    )
    path = write_record(site.root, record)
    assert Evidence(site.root).orphans([]) == []

    def shown():
        project = Project(site.root)
        page = project.route(PAGE, "fir")
        text = BeautifulSoup(live_runs(project, page.profile, ""), "html.parser").get_text()
        return [badge.level for badge in live_badges(project, page).values()], text

    levels, text = shown()
    assert levels == ["executed", "accepted"]
    for part in ("on Fir on 2026-12-01", "<H100>", "0 passed, 1 failed"):
        assert part in text
    site.edit(f"docs/{PAGE}", "second", "changed")
    levels, text = shown()
    assert levels == ["executed"]
    assert "since their pages have changed: 1" in text

    site.edit(path, "failed", "passed")
    with pytest.raises(EvidenceError, match="was edited"):
        read_record(site.root, "fir")
