"""Read a job from PBS's `qstat`."""

import getpass
import os
import re
from pathlib import Path

from hpcguide.errors import InputError
from hpcguide.failures.job import Job, NoAnswer, Phase, ask, mebibytes, seconds

_STATES: dict[str, tuple[str, Phase]] = {
    "Q": ("queued", "waiting"),
    "H": ("held", "waiting"),
    "W": ("waiting", "waiting"),
    "T": ("being moved", "waiting"),
    "M": ("moved to another server", "waiting"),
    "R": ("running", "running"),
    "B": ("begun", "running"),
    "E": ("exiting", "running"),
    "S": ("suspended", "running"),
    "U": ("suspended", "running"),
}


def last_job() -> str:
    """The newest but for the one that we are in."""
    # The table cuts long ids short, but never their numbers.
    ids = re.findall(r"^(\d+)(\[\])?\.", _qstat("-u", getpass.getuser()), re.MULTILINE)
    own = os.environ.get("PBS_JOBID", "").partition(".")[0]
    if not (others := [each for each in ids if each[0] != own]):
        raise InputError("PBS shows no job of yours. Name a job's id, or its log.")
    return "".join(max(others, key=lambda each: int(each[0])))


def read_job(job_id: str) -> Job:
    """Of an array, the first subjob that failed, if any did."""
    try:
        text = _qstat("-f", *(["-t"] if "[]" in job_id else []), job_id)
    except NoAnswer as refusal:
        raise InputError(
            f"PBS tells nothing of job {job_id} ({refusal}). Check the id, which for an array "
            "ends in [], or name the job's log instead."
        ) from None
    # qstat folds a long value, and starts each further line with a tab.
    jobs = [_job(record) for record in text.replace("\n\t", "").split("Job Id: ")[1:]]
    if not jobs:
        raise InputError(f"PBS tells nothing of job {job_id}. Name the job's log instead.")
    return next((job for job in jobs[1:] if job.phase == "failed"), jobs[0])


def _qstat(*arguments: str) -> str:
    try:
        return ask("qstat", "-x", *arguments)
    except NoAnswer as refusal:
        if "job history" not in str(refusal):
            raise
        return ask("qstat", *arguments)


def _job(record: str) -> Job:
    fields = dict(re.findall(r"^ +([\w.]+) = (.*)", record, re.MULTILINE))
    job_id, status = record.partition("\n")[0].strip(), fields.get("Exit_status")
    finished: tuple[str, Phase] = ("finished", "succeeded" if status == "0" else "failed")
    state, phase = _STATES.get(fields.get("job_state", ""), finished)
    chunks = int(fields.get("Resource_List.nodect", 1)) or 1
    used, asked = (mebibytes(fields.get(f"{k}.mem")) for k in ("resources_used", "Resource_List"))
    joined = {"oe": ["Output_Path"], "eo": ["Error_Path"]}
    streams = joined.get(fields.get("Join_Path", ""), ["Error_Path", "Output_Path"])
    folder = re.search(r"\bPBS_O_WORKDIR=((?:\\.|[^,])*)", fields.get("Variable_List", ""))
    reason = fields.get("comment", "None")
    time, limit = (
        seconds(fields.get(f"{k}.walltime")) for k in ("resources_used", "Resource_List")
    )
    shown = ["Exit_status", "comment"]
    # Before 2021, PBS gave a walltime kill the status of any other.
    if status in ("271", "265") and time and limit and time >= limit:
        fields["walltime"], shown = f"{time} s of {limit}: exceeded resource walltime", ["walltime"]
    if state == "waiting":
        reason = f"BeginTime ({fields.get('Execution_Time', 'later')})"
    elif "after" in fields.get("depend", "") and fields.get("Hold_Types") == "s":
        reason = f"Dependency ({fields['depend']})"
    elif state == "held":
        shown.append("job_state")
    return Job(
        id=job_id,
        own_id=job_id,
        name=fields.get("Job_Name", ""),
        scheduler="pbs",
        phase=phase,
        state=state,
        exit=status,
        reason=reason if phase == "waiting" else None,
        expected_start=fields.get("estimated.start_time") if phase == "waiting" else None,
        seconds_used=time,
        seconds_asked=limit,
        mebibytes_used=used // chunks if used else None,
        mebibytes_asked=asked // chunks if asked else None,
        folder=Path(re.sub(r"\\(.)", r"\1", folder[1])) if folder else None,
        logs=tuple(Path(fields[name].split(":", 1)[-1]) for name in streams if name in fields),
        record=tuple(f"{name} = {fields[name]}" for name in shown if name in fields),
    )
