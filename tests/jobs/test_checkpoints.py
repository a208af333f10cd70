"""The options that tell `resume` of a checkpoint. test_resuming.py runs the scripts."""

import re
import subprocess

import pytest

from hpcguide.clusters import load_profile
from hpcguide.errors import HpcguideError, InputError
from hpcguide.jobs.check import check_script
from hpcguide.jobs.render import render_job

FIR = load_profile("fir")
COMMAND = ["python", "a.py"]


def itself(path, **more):
    return {"checkpoint": path, "resumes_itself": True, **more}


@pytest.mark.parametrize(
    ("cluster", "options", "cause"),
    [
        ("fir", {"checkpoint": "a"}, "in one way only"),
        ("fir", itself("a", resume_with="--resume"), "in one way only"),
        ("fir", {"resume_with": "--resume"}, "--resume-with needs --checkpoint"),
        ("fir", {"resumes_itself": True}, "--resumes-itself needs --checkpoint"),
        *[("fir", itself(path), "cannot name") for path in ("", "a\nb", "--resume", "a" * 5000)],
        *[
            ("fir", itself(path), "one path")
            for path in ("run/*.pt", "$(ls)", "a/%j", "$CHECKPOINT/a")
        ],
        *[("fir", itself(path), "Other files") for path in (".", "./", "a/..", "~", "$SCRATCH/")],
        ("fir", itself("$SLURM_TMPDIR/a"), "node's own disk"),
        ("fir", itself("a", array="0-3"), "would all save"),
        ("fir", itself("$SLURM_ARRAY_JOB_ID", array="0-3"), "would all save"),
        ("trillium", itself("runs/$SLURM_JOB_ID"), "does not stay the same"),
        ("nscc", itself("runs/${PBS_JOBID}"), "does not stay the same"),
        ("fir", {"checkpoint": "a", "resume_with": "'a"}, "cannot be split"),
        *[
            ("fir", {"checkpoint": "a", "resume_with": text}, "plain words")
            for text in ("", " ", "a\nb", "--from $(ls)", "--from run/*.pt")
        ],
        ("fir", {"warn_seconds": 59}, "60 to 65,535"),
    ],
)
def test_what_could_start_afresh_is_refused(cluster, options, cause):
    with pytest.raises(InputError, match=cause):
        render_job("resume", load_profile(cluster), command=COMMAND, **options)


@pytest.mark.parametrize("options", [itself("a"), {"warn_seconds": 300}])
def test_other_templates_refuse_the_options(options):
    with pytest.raises(InputError, match="use resume"):
        render_job("gpu", FIR, **options)


def test_the_path_and_the_arguments_stay_text_but_for_variables():
    text = "--from $CHECKPOINT 'two words' ';id' \"it's\" a=b,c"
    options = {"checkpoint": "~/a b;id/$NAME", "resume_with": text, "command": COMMAND}
    script = render_job("resume", FIR, **options).script
    lines = re.findall(r"(?m)^export CHECKPOINT=.*|^resume_with=.*", script)
    program = "\n".join([*lines, 'printf "%s\\n" "${resume_with[@]}"'])
    printed = subprocess.check_output(["bash", "-c", program], env={"HOME": "/h", "NAME": "n"})
    assert printed == b"--from\n/h/a b;id/n\ntwo words\n;id\nit's\na=b,c\n"


@pytest.mark.parametrize(
    ("options", "is_told"),
    [
        ({"command": COMMAND}, True),
        ({"command": COMMAND, **itself("a")}, False),
        ({"shell": 'python a.py --out "$CHECKPOINT"'}, True),
        ({}, False),
    ],
)
def test_new_says_at_once_what_it_assumes_of_a_program(options, is_told):
    notes = render_job("resume", FIR, **options).notes
    assert any("--resume-with=ARGS or --resumes-itself" in each for each in notes) == is_told


@pytest.mark.parametrize("template", ["resume", "stage-data"])
def test_a_longer_warning_needs_a_longer_job(template):
    assert "#SBATCH --signal=B:USR1@600\n" in render_job(template, FIR, warn_seconds=600).script
    with pytest.raises(HpcguideError, match="at least 12 minutes"):
        render_job(template, FIR, warn_seconds=600, time="00:11:00")


@pytest.mark.parametrize("cluster", ["fir", "nscc"])
def test_a_short_trial_of_stage_data_is_not_stopped_as_it_starts(cluster):
    profile = load_profile(cluster)
    script = render_job("stage-data", profile, time="00:02:00").script
    assert not re.search("--signal|warn_at", script)
    assert check_script(script, profile).findings == ()


def test_new_says_so_when_the_cluster_gives_more_gpus_than_were_asked_for():
    tamia, request = load_profile("tamia"), itself("a", command=COMMAND)
    assert "once for each" in render_job("resume", tamia, **request).notes[0]
    assert render_job("resume", tamia, gpus=4, **request).notes == ()


def test_a_name_that_only_holds_the_word_log_or_out_is_a_save(tmp_path):
    saves, logs = {"rollout_state.json", "dialog.txt"}, {"train_log.txt", "stdout.txt", "logs.json"}
    for name in saves | logs:
        (tmp_path / name).touch()
    script = render_job("resume", load_profile("mila")).script
    function = re.search(r"(?ms)^checkpoint_files.*?^}", script)[0]
    argv = ["bash", "-c", f"{function}; CHECKPOINT=$0 checkpoint_files", tmp_path]
    assert set(subprocess.check_output(argv, text=True).split()[2::3]) == saves
