"""Options, its own or the job's, with which srun cannot start a program."""

from hpcguide.jobs.check.report import Findings
from hpcguide.jobs.check.runs import Run
from hpcguide.jobs.check.slurm.settings import Settings
from hpcguide.jobs.check.slurm.submission import Context
from hpcguide.jobs.check.spelling import printable, quoted

# From 23.11, --cpus-per-task sets SLURM_TRES_PER_TASK. Before 25.05.1, srun takes that for GPUs.
_REFUSES_TASKS_PER_GPU = ("23.11", "24.05", "24.11")


def check_inherited_options(
    text: str, runs: list[Run], settings: Settings, context: Context, findings: Findings
) -> None:
    # With no cluster, the script may be for any Slurm. A cluster's is taken as current.
    refuses = not context.cluster or context.release in _REFUSES_TASKS_PER_GPU
    refuses = refuses and "cpus-per-task" in settings and "SLURM_TRES_PER_TASK" not in text
    # sbatch hands its --export to srun in SLURM_EXPORT_ENV, which a script may reset.
    of_the_job = None if "_EXPORT_ENV" in text else settings.text("export")
    for run in runs:
        if run.step is None or run.wrappers[-1] != "srun":
            continue
        if refuses and ("ntasks-per-gpu" in settings or "ntasks-per-gpu" in run.step):
            findings.add(
                "step-refused",
                run.line,
                "from Slurm 23.11 to 25.05.0, srun refuses --ntasks-per-gpu in a job with "
                "--cpus-per-task",
                "Count the tasks with --ntasks or --ntasks-per-node.",
            )
        export = run.step.get("export", of_the_job)
        if export and _loses_program(run, export):
            whose = "" if "export" in run.step else "the job's "
            findings.add(
                "dropped-environment",
                run.line,
                f"with {whose}--export={printable(export)} srun passes on no PATH, "
                f"so {quoted(run.program)} is not found",
                "Give srun --export=ALL, with any variables after a comma.",
            )


def _loses_program(run: Run, export: str) -> bool:
    names = {item.partition("=")[0].upper() for item in export.split(",")}
    if names & {"ALL", "PATH"} or any(name.startswith("$") for name in names):
        return False
    return "/" not in run.words[0] and "unknown" not in (run.step or ()) and not run.in_container
