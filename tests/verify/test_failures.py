"""The lab's runner against the table of failures. tests/live holds the live runner to it too."""

import contextlib
import re

import pytest
from failure_cases import CASES, FAILS, PASSES, REFUSED, SHELL, Case, job, saved, typed

from hpcguide.pages.expand import PageError
from hpcguide.pages.failure import BlockFailure
from hpcguide.verify.replay import Replay
from hpcguide.verify.stage import LabStage, LocalStage

LOG_IN = """
```bash { on=laptop }
rm -f ~/.ssh/id_ed25519
ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
```
```bash { on=laptop after=key-upload answers=host-key,code,password }
%s
```
```bash { on=login }
cd %s
```
"""
# Only a run can tell that these were read and not run. A live run gives such files no badge.
NEVER_RUN = {
    "Python in a branch": saved("c.py", "1 / 0", "python") + typed("wc -l c.py || python3 c.py"),
    "script only shown": saved("d.sh", "false") + typed("cat d.sh"),
    "script run by sh": saved("e.sh", "false\ntrue") + typed("sh e.sh"),
    "job script run by bash": job("f.sh", "true").replace(
        "sbatch f.sh", "bash f.sh || sbatch f.sh"
    ),
    "job script only tried": job("g.sh", "true").replace("sbatch", "sbatch --test-only"),
}
RUN = {name: case for name, case in CASES.items() if case.verdict != REFUSED}
RUN |= {name: Case(FAILS, page, "was read, but never run") for name, page in NEVER_RUN.items()}


def route_of(site, cluster, page):
    site.write(f"docs/clusters/{cluster}/index.md", "{% raw %}\n" + page + "{% endraw %}\n")
    return site.route(f"clusters/{cluster}/index.md")


def play(route, stage):
    with contextlib.closing(Replay(route, stage)) as replay:
        replay.play(route.blocks[-1])
        return replay.finish()


def follow(site, lab, page):
    return play(route_of(site, lab.profile.name, page), LabStage(lab))


def logged_in(lab, page):
    start = LOG_IN % (f"ssh student@{lab.profile.login.host}", lab.profile.workdir)
    return start + page.replace("WHERE", "on=login")


@pytest.mark.parametrize("name", [name for name in CASES if name not in RUN])
def test_what_no_run_could_prove_is_refused_for_both_runners(site, name):
    with pytest.raises(PageError, match=rf"index\.md:\d+: .*{re.escape(CASES[name].said)}"):
        route_of(site, "killarney", CASES[name].page.replace("WHERE", "on=login live"))


def verdict_on(case):
    if case.verdict == PASSES:
        return contextlib.nullcontext()
    return pytest.raises(BlockFailure, match=re.escape(case.said or "ended FAILED"))


@pytest.mark.parametrize("name", [name for name in RUN if name in SHELL])
def test_in_a_temporary_folder(site, name):
    page = RUN[name].page.replace("WHERE", "on=anywhere")
    site.write("docs/page.md", "{% raw %}\n" + page + "{% endraw %}\n")
    with verdict_on(RUN[name]):
        play(site.route("page.md"), LocalStage())


@pytest.mark.lab
@pytest.mark.parametrize("name", [name for name in RUN if name not in SHELL])
def test_in_the_lab(site, lab_of, name):
    lab = lab_of("killarney")
    with verdict_on(RUN[name]):
        follow(site, lab, logged_in(lab, RUN[name].page))


@pytest.mark.lab
def test_a_stand_in_in_the_background_is_booked_to_the_block_that_started_it(site, lab_of):
    lab = lab_of("killarney")
    page = typed("{ until [ -e go ]; do sleep 0.1; done; sq; } &") + typed("touch go\nwait")
    proofs = follow(site, lab, logged_in(lab, page))
    assert [proof.stand_ins for proof in proofs.values()][-2:] == [("sq",), ()]


@pytest.mark.lab
def test_a_pbs_job_is_watched_though_it_inherits_no_variable(site, lab_of):
    lab = lab_of("nscc")
    header = "#!/bin/bash\n#PBS -P personal-student -q normal -l select=1:ncpus=1,walltime=00:05:00"
    page = saved("typo.pbs", f"{header}\npyhton train.py\necho finished") + typed("qsub typo.pbs")
    with pytest.raises(BlockFailure, match="ended COMPLETED, but it failed with status 127"):
        follow(site, lab, logged_in(lab, page))


@pytest.mark.lab
def test_a_pbs_jobs_log_is_read_up_to_its_qdel(site, lab_of):
    lab = lab_of("nscc")
    header = (
        "#!/bin/bash\n#PBS -P personal-student -j oe -k oe -l select=1:ncpus=1,walltime=00:15:00"
    )
    body = "sh -c 'cat /no/such; touch begun'\nsleep 900"
    page = saved("long.pbs", f"{header}\n{body}")
    page += typed("rm -f ~/begun\nid=$(qsub long.pbs)").replace("WHERE", "WHERE ends=CANCELLED")
    page += typed("until [ -e ~/begun ]; do sleep 0.2; done\nqdel $id")
    with pytest.raises(BlockFailure, match="does not show: `cat: /no/such"):
        follow(site, lab, logged_in(lab, page))
