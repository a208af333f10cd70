import pytest

from hpcguide.pages.printed_errors import errors_in, unshown_error_of_job

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\n    stop()\nStop\n'
CANCELLED = "slurmstepd-n1: error: *** JOB 7 ON n1 CANCELLED AT 2027-01-02T12:27:39 ***\n"
REQUEUED = CANCELLED.replace(" ***\n", " DUE TO JOB REQUEUE ***\n")


@pytest.mark.parametrize(
    "line",
    [
        "cp: cannot stat 'a': No such file or directory",
        "tar: a.tar: Cannot open: Permission denied",
        "sh: 1: torchrun: not found",
        "job.sh: line 3: [: a: integer expression expected",
        "fatal: not a git repository (or any of the parent directories): .git",
        "error: Failed to download `torch`",
        "srun: error: n1: task 0: Exited with exit code 1",
        "train.py: error: unrecognized arguments: --lr",
        "ERROR:root:the loss is not finite",
        "2027-01-02 10:00:00,123 - train - ERROR - no data",
        "E0102 12:00:00.123 api.py:882] failed (exitcode: 1)",
        "[rank1]: torch.OutOfMemoryError: CUDA out of memory.",
        "tar: This does not look like a tar archive",
        "Makefile:2: *** missing separator.  Stop.",
        "/usr/bin/python: No module named venvv",
        "Undefined subroutine &main::foo called at -e line 1.",
        "ls: invalid option -- 'y'",
        "curl: (6) Could not resolve host: example.org",
        "pbsdsh: task 0x00000001 exit status 2",
    ],
)
def test_errors(line):
    assert list(errors_in(f"before\n{line}\nafter")) == [line]


@pytest.mark.parametrize(
    "line",
    [
        "step 10: test error: 0.031",
        "MeanSquaredError: 0.03",
        "log_level: ERROR",
        "EPOCH  LOSS  ERROR",
        'raise RuntimeError("No such file or directory")',
        "tar: Removing leading `/' from member names",
        "E0102 13:03:11.5 80 torch/distributed/elastic/agent/server/api.py:1008] Error waiting",
        "W0102 13:03:11.5 80 torch/distributed/run.py:874] Traceback (most recent call last):",
        "0 errors, 2 warnings",
        "#SBATCH --error=greet-%j.err",
        "4821 greet.sba+ FAILED",
        "    except ValueError:",
        "n1:7:7 [0] NCCL INFO NET/Plugin: libnccl-net.so: No such file or directory",
        "UserWarning: Failed to load image extension: 'libjpeg.so: No such file or directory'",
    ],
)
def test_no_errors(line):
    assert list(errors_in(line)) == []


@pytest.mark.parametrize("prefix", ["", "[rank0]: "])
def test_a_traceback_is_its_last_line(prefix):
    lines = [prefix + line for line in TRACEBACK.splitlines()]
    assert list(errors_in("\n".join(lines))) == [f"{prefix}Stop"]
    assert len(list(errors_in("\n".join(lines[:-1])))) == 1


@pytest.mark.parametrize(
    ("log", "state", "shown", "fails"),
    [
        (CANCELLED + TRACEBACK, "CANCELLED", "", False),
        (TRACEBACK + CANCELLED, "CANCELLED", "", True),
        (REQUEUED, "COMPLETED", "", False),
        (REQUEUED + TRACEBACK + CANCELLED, "CANCELLED", "", True),
        (TRACEBACK + "srun: error: n1: task 0", "FAILED", "...\nStop\n...", False),
        (TRACEBACK + "srun: error: n1: task 0", "COMPLETED", "...\nStop\n...", True),
        (TRACEBACK, "FAILED", "...\nKeyError: ...", True),
    ],
)
def test_a_jobs_log(log, state, shown, fails):
    assert bool(unshown_error_of_job(log, state, [shown])) == fails
