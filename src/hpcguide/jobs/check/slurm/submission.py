"""Take a script through sbatch's steps, in sbatch's order."""

from collections.abc import Container, Mapping
from typing import TYPE_CHECKING, NamedTuple

from hpcguide.jobs.check.report import Findings, Request
from hpcguide.jobs.check.slurm import arguments, foreign
from hpcguide.jobs.check.slurm.conflicts import check_conflicts
from hpcguide.jobs.check.slurm.header import check_dead_lines, header_length, read_header
from hpcguide.jobs.check.slurm.layout import lay_out, request_of
from hpcguide.jobs.check.slurm.logs import check_logs
from hpcguide.jobs.check.slurm.options import DEFAULT_RELEASE
from hpcguide.jobs.check.slurm.settings import Settings, from_environment
from hpcguide.jobs.check.spelling import printable

if TYPE_CHECKING:
    from hpcguide.clusters import Profile


# Each part of a heterogeneous job inherits the options before it, so their number needs a bound.
_MOST_PARTS = 128


class Context(NamedTuple):
    """What sbatch's reading of a script depends on, besides its header."""

    cluster: "Profile | None"
    environ: Mapping[str, str]
    submit_dir: str | None
    data_lines: Container[int]
    folders_made: Container[str]

    @property
    def release(self) -> str | None:
        slurm = self.cluster and self.cluster.slurm
        return slurm.version if slurm and slurm.knows("version") else None


class Submission(NamedTuple):
    """`request` and `settings` are the first part's, if the job is heterogeneous."""

    request: Request
    settings: Settings
    heterogeneous: bool
    findings: Findings


def submit(lines: list[str], context: Context) -> Submission:
    """What sbatch would make of a script, with the cause of each typographic fault named."""
    actual = _read(lines, context)
    if all(line.isascii() for line in lines[: header_length(lines) + 1]):
        return actual
    from hpcguide.jobs.check.characters import describe_change
    from hpcguide.jobs.check.slurm.typography import repair_header

    repairs = repair_header(lines)
    if not repairs:
        return actual
    meant = _read([repairs.get(number, line) for number, line in enumerate(lines, 1)], context)
    refused = actual.findings.refused_lines() & repairs.keys()
    # If sbatch would refuse the script, check the repaired text to find its other faults.
    result = meant if refused else actual
    for number, repaired in repairs.items():
        character = describe_change(lines[number - 1], repaired)
        result.findings.add(
            "typographic-character" if number in refused else "misread-character",
            number,
            f"{character} only looks like plain text: sbatch "
            + ("refuses it" if number in refused else "does not read it as such"),
            _retyping(repaired),
        )
    return result


def _retyping(repaired: str) -> str:
    by_hand = f"retype the line: {printable(repaired)}" if repaired else "delete the line."
    return f"Run `hpcguide check --fix`, or {by_hand}"


def _read(lines: list[str], context: Context) -> Submission:
    findings = Findings()
    release = context.release or DEFAULT_RELEASE
    check_dead_lines(lines, context.data_lines, findings)
    parts = read_header(lines[: header_length(lines)], release, findings)
    slurm = context.cluster and context.cluster.slurm
    plugins = slurm.plugins if slurm else ()
    results: list[tuple[Request, Settings]] = []
    for words in parts[:_MOST_PARTS]:
        settings = results[-1][1].next_part() if results else Settings()
        settings.apply(arguments.parse(words, context.release, plugins, findings), findings)
        if not (results or "ignore-pbs" in settings or "SBATCH_IGNORE_PBS" in context.environ):
            settings.apply(foreign.translate(lines, release, findings), findings)
        settings.apply(from_environment(context.environ, release), findings)
        check_conflicts(settings, release, findings)
        # With no cluster, the script may be for an old Slurm. A cluster's is taken as current.
        made_too_late = () if context.cluster else context.folders_made
        check_logs(settings, context.release, made_too_late, findings)
        layout = lay_out(settings, release, findings)
        # With --clusters the job goes elsewhere, under rules that this profile does not hold.
        if context.cluster and settings.text("clusters") in (None, context.cluster.name):
            from hpcguide.jobs.check.slurm.site import SiteCheck
            from hpcguide.jobs.check.slurm.site_rules import SiteRules

            SiteRules(context.cluster, settings, layout, findings).run(context.submit_dir)
            SiteCheck(context.cluster, settings, layout, findings).run()
        results.append((request_of(settings, layout), settings))
    return Submission(*results[0], len(parts) > 1, findings)
