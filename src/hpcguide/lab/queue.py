"""Jobs as `scontrol show job` describes them."""

import re
import time
from dataclasses import dataclass

# Slurm has many passing states, such as SIGNALING, so only the final ones can be listed.
# PREEMPTED is not among them, since the lab requeues such a job.
ENDS = frozenset(
    {
        "COMPLETED",
        "FAILED",
        "CANCELLED",
        "TIMEOUT",
        "OUT_OF_MEMORY",
        "NODE_FAIL",
        "BOOT_FAIL",
        "DEADLINE",
    }
)


@dataclass(frozen=True)
class Job:
    """`id` is the number that sbatch printed, which the tasks of an array share."""

    id: int
    task_id: int
    state: str
    reason: str
    batch: bool
    log_paths: tuple[str, ...]
    log: str = ""
    started: bool = True

    @property
    def active(self) -> bool:
        return self.state not in ENDS


def pause_before_asking(deadline: float, timeout: float) -> None:
    """The longer a wait has lasted, the less often we ask: it takes CPU time from the job."""
    waited = time.monotonic() - (deadline - timeout)
    time.sleep(min(0.2 + waited / 10, 1))


def parse_jobs(listing: str) -> list[Job]:
    jobs = []
    for record in re.split(r"^(?=JobId=)", listing, flags=re.MULTILINE)[1:]:
        # Reversed, so that a key's first appearance wins over any in a comment or a command.
        fields = dict(reversed(re.findall(r"(\w+)=(\S*)", record)))
        if fields["UserId"] == "root(0)":  # The one that fills the nodes that are not started.
            continue
        paths = re.findall(r"^ +Std(?:Out|Err)=(.+)$", record, re.MULTILINE)
        job = Job(
            id=int(fields.get("ArrayJobId", fields["JobId"])),
            task_id=int(fields["JobId"]),
            state=fields["JobState"],
            reason=fields["Reason"],
            batch=fields["BatchFlag"] != "0",
            log_paths=tuple(dict.fromkeys(paths)),
            started="BatchHost" in fields,
        )
        jobs.append(job)
    return sorted(jobs, key=lambda job: job.task_id)
