"""Check or repair a whole script."""

import posixpath
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from hpcguide.jobs.check import source
from hpcguide.jobs.check.commands import Program, follow
from hpcguide.jobs.check.launch import check_arguments, check_launches
from hpcguide.jobs.check.report import Findings, Report, Request
from hpcguide.jobs.check.shell import skim
from hpcguide.jobs.check.slurm.steps import check_binding, check_steps
from hpcguide.jobs.check.slurm.submission import Context, submit
from hpcguide.jobs.check.variables import check_variables

if TYPE_CHECKING:
    from hpcguide.clusters import Profile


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
    check_arguments(program, findings)
    check_variables(plain, program, request, findings)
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
    check_arguments(program, findings)
    check_variables(text, program, request, findings)
    if not submission.heterogeneous:
        check_steps(program, submission.settings, request, context.release, findings)
        check_binding(lines, program, request, findings)
    return submission.request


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
