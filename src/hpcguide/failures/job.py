"""What a scheduler knows of a job, and how we ask it."""

import os
import subprocess
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from hpcguide.errors import InputError

Phase = Literal["waiting", "running", "succeeded", "failed"]

_PATIENCE_SECONDS = 30
# A user's or a site's settings for these commands would change what they print.
_SETTINGS = ("SQUEUE_", "SACCT_", "SLURM_TIME_FORMAT")


@dataclass(frozen=True, kw_only=True)
class Job:
    """`state`, `exit` and `reason` are in the scheduler's words. Memory is for one node."""

    id: str
    # $SLURM_JOB_ID or $PBS_JOBID. An array's task has a number of its own under Slurm.
    own_id: str
    name: str
    scheduler: Literal["slurm", "pbs"]
    phase: Phase
    state: str
    exit: str | None = None
    reason: str | None = None
    expected_start: str | None = None
    seconds_used: int | None = None
    seconds_asked: int | None = None
    mebibytes_used: int | None = None
    mebibytes_asked: int | None = None
    # Whether `mebibytes_used` is all that the job held at once, and not one step's share.
    memory_is_whole: bool = True
    folder: Path | None = None
    # Standard error first.
    logs: tuple[Path, ...] = ()
    ended: datetime | None = None
    # Lines as `scontrol show job` or `qstat -f` prints them, for the catalogue to match.
    record: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class NoAnswer(InputError):
    """A scheduler's command is missing, forbidden or stuck, or it refused the question."""


def ask(*command: str) -> str:
    environ = {name: value for name, value in os.environ.items() if not name.startswith(_SETTINGS)}
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="surrogateescape",
            env=environ,
            timeout=_PATIENCE_SECONDS,
        )
    except OSError as error:
        raise NoAnswer(f"{command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise NoAnswer(f"{command[0]}: no answer in {_PATIENCE_SECONDS} s") from None
    if result.returncode:
        said = (result.stderr.strip() or f"status {result.returncode}").splitlines()[-1]
        raise NoAnswer(f"{command[0]}: {said.removeprefix(f'{command[0]}: ')}")
    return result.stdout


def seconds(clock: str | None) -> int | None:
    """Of `[D-][HH:]MM:SS`. None for a word such as UNLIMITED."""
    days, _, rest = (clock or "").rpartition("-")
    parts = [days or "0", *["0", *rest.split(":")][-3:]]
    if len(parts) != 4 or not all(map(str.isdecimal, parts)):
        return None
    return sum(int(part) * size for part, size in zip(parts, (86400, 3600, 60, 1), strict=True))


def mebibytes(size: str | None) -> int | None:
    """Of Slurm's `1.5G` and PBS's `1024kb`. With no unit, both mean bytes."""
    text = (size or "").upper().removesuffix("B")
    number = text.rstrip("KMGTP")
    if not number.replace(".", "", 1).isdecimal():
        return None
    return round(float(number) * 1024.0 ** (" KMGTP".index(text[len(number) :][:1] or " ") - 2))
