"""Check or repair a whole script."""

import posixpath
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from hpcguide.jobs.check import source
from hpcguide.jobs.check.batch_shell import check_batch_shell
from hpcguide.jobs.check.commands import Program, follow
from hpcguide.jobs.check.continuations import check_continuations
from hpcguide.jobs.check.deepspeed import check_deepspeed
from hpcguide.jobs.check.hardware import check_containers, check_gpu_request, check_idle_nodes
from hpcguide.jobs.check.launch import (
    check_arguments,
    check_launches,
    check_master,
    check_old_launcher,
)
from hpcguide.jobs.check.report import Findings, Report, Request
from hpcguide.jobs.check.runs import Run, find_runs
from hpcguide.jobs.check.shell import Body, skim
from hpcguide.jobs.check.slurm.inherited import check_inherited_options
from hpcguide.jobs.check.slurm.lightning import check_lightning
from hpcguide.jobs.check.slurm.steps import check_binding, check_steps
from hpcguide.jobs.check.slurm.submission import Context, submit
from hpcguide.jobs.check.variables import check_variables

if TYPE_CHECKING:
    from hpcguide.clusters import Profile

# With one of these, a job may have GPUs that `Request` does not count.
_MAY_GIVE_GPUS = {
    "constraint", "exclusive", "gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task", "gres",
    "tres-per-task",
}  # fmt: skip


def check_script(
    script: bytes | str,
    cluster: "Profile | None" = None,
    *,
    environ: Mapping[str, str] | None = None,
    submit_dir: str | None = None,
) -> Report:
    """Read a job script as sbatch or qsub would, and report all that is wrong with it.

    `script` is a file's content, best as bytes: Python's text mode hides CRLF. `cluster` adds
    that site's rules. `environ` and `submit_dir` are the environment and the folder that sbatch
    would run in. Nothing else is read. Raises InputError for what is empty, binary, UTF-16 or
    over 4 MiB.
    """
    text = source.decode(script)
    findings = Findings()
    is_pbs = cluster.scheduler == "pbs" if cluster else _is_for_pbs(text)
    if is_pbs:
        request = _check_pbs(text, cluster, findings)
    else:
        request = _check_slurm(text, cluster, environ or {}, submit_dir, findings)
    unique = dict.fromkeys(findings)
    return Report(request, tuple(sorted(unique, key=lambda finding: finding.line)))


def _is_for_pbs(text: str) -> bool:
    """Whether a script has directives for PBS, and none for Slurm."""
    if "#PBS" not in text:
        return False
    markers = re.findall(r"^[^\n!-~]*#(PBS|SBATCH)", source.plain(text), re.MULTILINE)
    return set(markers) == {"PBS"}


def _check_pbs(text: str, cluster: "Profile | None", findings: Findings) -> Request:
    from hpcguide.jobs.check.pbs import body, submission

    plain = source.plain(text)
    skimmed = skim(plain)
    program = follow(skimmed.commands)
    request = submission.submit(text, cluster, skimmed.data_lines, findings)
    body.check_body(plain, program, request, findings)
    runs = find_runs(program)
    _check_commands(plain, skimmed, program, runs, request, cluster, findings)
    # Many PBS sites give whole nodes, with their GPUs, to a job that names none.
    if cluster and not findings.refused_lines():
        check_gpu_request(runs, request, "ngpus", "Add :ngpus=1 to -l select.", findings)
    return request


def _check_slurm(
    text: str,
    cluster: "Profile | None",
    environ: Mapping[str, str],
    submit_dir: str | None,
    findings: Findings,
) -> Request:
    source.check_file(text, findings)
    text = source.plain(text)
    lines = text.split("\n")
    body = skim(text)
    program = follow(body.commands)
    context = Context(cluster, environ, submit_dir, body.data_lines, _folders_made(program))
    submission = submit(lines, context)
    findings += submission.findings
    # In a heterogeneous job we cannot tell which part runs a command, so assume no request.
    request = Request() if submission.heterogeneous else submission.request
    check_launches(program, request, findings)
    runs = find_runs(program)
    _check_commands(text, body, program, runs, request, cluster, findings)
    if not submission.heterogeneous:
        settings = submission.settings
        check_steps(program, settings, request, context.release, findings)
        check_binding(lines, program, request, findings)
        check_inherited_options(text, runs, settings, context, findings)
        check_lightning(text, runs, settings, request, findings)
        if not _MAY_GIVE_GPUS & {*settings.arguments, *settings.invalid}:
            fix = "Add #SBATCH --gpus-per-node=1."
            check_gpu_request(runs, request, "--gpus-per-node", fix, findings)
    return submission.request


def _check_commands(
    text: str,
    body: Body,
    program: Program,
    runs: list[Run],
    request: Request,
    cluster: "Profile | None",
    findings: Findings,
) -> None:
    """The rules that hold under either scheduler."""
    check_arguments(program, findings)
    check_variables(text, program, request, findings)
    check_continuations(text, body, findings)
    check_batch_shell(text, program, runs, findings)
    check_old_launcher(text, program, findings)
    check_master(text, program, findings)
    check_deepspeed(runs, request, findings)
    check_idle_nodes(runs, request, findings)
    check_containers(text, runs, request, findings)
    if cluster:
        from hpcguide.jobs.check.downloads import check_downloads
        from hpcguide.jobs.check.paths import check_paths
        from hpcguide.jobs.check.slurm.site_rules import check_submissions

        check_submissions(text, runs, cluster, findings)
        check_downloads(text, runs, cluster, findings)
        check_paths(text, program, runs, cluster, findings)


def _folders_made(program: Program) -> set[str]:
    calls = (call for call in program.calls if call.program == "mkdir")
    return {posixpath.normpath(word) for call in calls for word in call.words[1:]}


def fix_script(script: bytes | str) -> bytes:
    """Repair line endings, a byte order mark, and typographic characters in directives.

    Every other byte stays as it is, and so does all of what is no job script. Raises InputError as
    `check_script` does.
    """
    from hpcguide.jobs.check.pbs import header
    from hpcguide.jobs.check.slurm import typography

    original = source.decode(script)
    text = source.plain(original)
    if not source.is_job_script(text):
        return source.encode(original)
    lines = text.split("\n")
    repairs = typography.repair_header(lines)
    if "#PBS" in text:
        repairs |= header.repair_header(lines)
    return source.encode("\n".join(repairs.get(n, line) for n, line in enumerate(lines, 1)))
