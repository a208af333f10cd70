"""The checker and the lab's qsub, against what OpenPBS says to the same directives.

Each status and message is that of qsub and pbs_server at commit cd7ab5edaf03 of
github.com/openpbs/openpbs, with ngpus defined and an execution queue as the destination.
The cases are grouped by the file or the test there that decides them.
"""

from typing import NamedTuple

import pytest

from hpcguide.clusters import load_profile
from hpcguide.jobs.check import check_script
from hpcguide.lab.system import archive

NSCC = load_profile("nscc")
INVALID = "invalid-value"
ILLEGAL = "Illegal attribute or resource value"
BESIDE = '"-lresource=" cannot be used with "select" or "place", resource is:'
NO_ARRAY = "mail option 'j' can not be used without array job"


class Case(NamedTuple):
    """`rule` is what the checker finds, and `message` the first line of a refusal."""

    header: str
    rule: str | None = None
    status: int = 0
    message: str = ""
    in_lab: bool = True

    @property
    def script(self):
        lines = [f"#PBS {line}" if line[:1] == "-" else line for line in self.header.split("\n")]
        return "\n".join(["#!/bin/bash", "#PBS -P personal-student", *lines, "true", ""])


def illegal(header):
    return Case(header, INVALID, 2, f"illegal {header[:2]} value")


def unimplemented(*fields):
    return Case(*fields)._replace(in_lab=False)


DECIDED_BY = {
    "src/lib/Libcmds/check_job_script.c": [
        Case("#PBS-j x", INVALID, 2, "illegal -j value"),
        Case("\t#PBS -j x", INVALID, 2, "illegal -j value"),
        Case(": note\n\n# note\n-j x", INVALID, 2, "illegal -j value"),
        Case(" : note\n-j x", "late-directive"),
        Case("##PBS -j x"),
        Case("#PBS settings", "stray-word", 1, "directive error: settings"),
    ],
    "pbs_qsub_script.py: test_qsub_line_extensions, test_qsub_crlf": [
        Case("-l select=1:\\\nncpus=2"),
        Case("-l select=1:\\\n  ncpus=2", "stray-word", 1, "directive error: -l select=1: ncpus=2"),
        Case("date\r", "dos-line-endings", 1, "script contains cr, lf"),
    ],
    "src/cmds/qsub.c": [
        Case("-N fit # why", "stray-word", 1, "directive error: -N fit # why"),
        Case("-N fit --", "misspelt-option", 1, "directive error: -N fit --"),
        Case("-A 'lab\\'"),
        Case('-A "lab\\"'),
        Case("-N", "missing-value", 1, "option requires an argument -- 'N'"),
        Case("--time=5", "misspelt-option", 1, "invalid option -- '-'"),
        Case("-t 1-3", "unavailable-option", 1, "invalid option -- 't'"),
        Case("-r yes", INVALID, 1, "illegal -r value"),
        Case("-r n\n-J 0-3", "conflicting-options", 1, " cannot submit non-rerunable Array Job"),
        Case("-j x\n-j oe", INVALID, 2, "illegal -j value"),
        Case("-v RATE=1,"),
        Case("-W block=yes", INVALID, 1, "illegal -W value"),
        Case("-W block", INVALID, 1, "illegal -W value"),
        Case("-W block=FALSE"),
    ],
    "pbs_array_job_mail.py: test_qsub_errors_j_mailpoint, and src/cmds/qsub.c": [
        Case("-m aj", "missing-option", 1, NO_ARRAY),
        Case("-m aj\n-J 0-3", "conflicting-options", 1, NO_ARRAY),
        Case("-m aj -J 0-3"),
        Case("-J 0-3\n-m jja"),
        illegal("-m j -J 0-3"),
    ],
    "src/lib/Libcmds/ck_job_name.c": [
        Case("-N 1st+try_a.b-c"),
        Case(f"-N {'n' * 230}"),
        Case(f"-N {'n' * 231}", INVALID, 2, "Job name is too long"),
        illegal("-N rate=1"),
    ],
    "src/lib/Libcmds/chk_Jrange.c": [
        Case("-J 0-9:20%2"),
        *map(illegal, ("-J 1-1", "-J 7", "-J 1-3,5", "-J 0-9:0")),
    ],
    "src/lib/Libecl/ecl_verify_values.c": [
        *map(Case, ("-k doe", "-k ddn", "-S /bin/sh", "-M 'a@x.org, b+pbs@x.org'")),
        *map(illegal, ("-k d", "-k on", "-m ALL", "-m an", "-S bash", "-M 'a@x.org;b@x.org'")),
        *map(illegal, ("-o r\u00e9sultat", "-e ''")),
        Case("-M a@x.org, b@x.org", "stray-word", 1, "directive error: -M a@x.org, b@x.org"),
        *map(unimplemented, ("-p -1024", "-p 1023", "-R oeo", "-c c=10")),
        unimplemented("-p 1024", INVALID, 2, "illegal -p value"),
        unimplemented("-c 4", INVALID, 2, "illegal -c value"),
        Case("-l select=1:ncpus=1.5", INVALID, 166, f"{ILLEGAL} select.ncpus"),
        Case("-l ncpus=2:mem=1gb", INVALID, 166, f"{ILLEGAL} Resource_List.ncpus"),
    ],
    "src/lib/Libcmds/cvtdate.c": [
        unimplemented("-a 203012312359.59"),
        unimplemented("-a 2400", INVALID, 1, "illegal -a value"),
        unimplemented("-a 13011830", INVALID, 1, "illegal -a value"),
    ],
    "src/lib/Libcmds/parse_depend.c": [
        *map(illegal, ("-W depend=afterok:$FIRST", "-W depend=afterok", "-W depend=singleton")),
        unimplemented("-W depend=on:2"),
    ],
    "src/lib/Libcmds/parse_destid.c": [
        Case("-q normal@", INVALID, 2, "illegally formed destination: normal@"),
    ],
    "src/lib/Libattr/attr_func.c": [Case("-P a/b", INVALID, 166, f"{ILLEGAL} project")],
    "src/lib/Libcmds/set_resource.c": [
        Case("-l 'walltime = 01:00:00 select=1'"),
        Case("-l walltime=01:00:00\n-l walltime=never", "repeated-option"),
        Case("-l walltime=01:00:00,", INVALID, 1, "illegal -l value"),
        Case("-l walltime=01:00:00,,select=1", INVALID, 1, "illegal -l value"),
    ],
    "src/lib/Libattr/attr_fn_time.c": [
        *map(Case, ("-l walltime=1:90:90", "-l walltime=1:00:", "-l walltime=1:00:00.5")),
        Case("-l walltime=", "no-effect"),
        Case("-l walltime=1:", "ambiguous-time"),
        Case("-l walltime=1::", INVALID, 166, f"{ILLEGAL} Resource_List.walltime"),
        Case("-l walltime=1:00:00:00", INVALID, 166, f"{ILLEGAL} Resource_List.walltime"),
        unimplemented("-l cput=1h", INVALID, 166, f"{ILLEGAL} Resource_List.cput"),
    ],
    "src/lib/Libattr/attr_fn_size.c": [
        *map(Case, ("-l select=1:mem=2G", "-l select=1:mem=512kw")),
        Case("-l select=1:mem=2gib", INVALID, 166, f"{ILLEGAL} select.mem"),
        Case("-l mem=1.5gb", INVALID, 166, f"{ILLEGAL} Resource_List.mem"),
        unimplemented("-l pmem=1.5gb", INVALID, 166, f"{ILLEGAL} Resource_List.pmem"),
    ],
    "src/server/resc_attr.c, and src/lib/Libattr/attr_resc_func.c": [
        Case("-l select=ncpus=2+2:ncpus=1,place=excl:SCATTER"),
        Case("-l select=1:ncpus=2:", INVALID, 166, f"{ILLEGAL} Resource_List.select"),
        Case("-l select=1:walltime=1:00:00", INVALID, 166, f"{ILLEGAL} Resource_List.select"),
        Case("-l select=1:ngpus=one", INVALID, 166, ILLEGAL),
        Case("-l select=0", INVALID, 166, ILLEGAL),
        Case("-l select=0:ncpus=1+1:ncpus=2", "misread-value"),
        Case("-l select=1,place=scatter:pack", INVALID, 166, f"{ILLEGAL} Resource_List.place"),
        Case("-l select=1,place=group", INVALID, 166, f"{ILLEGAL} Resource_List.place"),
        unimplemented("-l select=1,place=scatter:group=host"),
    ],
    "src/server/vnparse.c": [
        Case("-l select=1:gpus=1", "misspelt-option", 187, "Unknown resource: gpus"),
        Case(
            "-l select=1:place=free",
            INVALID,
            4,
            'Resource invalid in "select" specification: place',
        ),
        Case(
            "-l select=1:ncpus=2:ncpus=3",
            INVALID,
            12,
            "duplicated resource within a section of a select specification, resource is: ncpus",
        ),
        unimplemented("-l select=1:NCPUS=2", "misread-value"),
    ],
    "src/server/req_quejob.c": [
        Case("-l Walltime=01:00:00,NCPUS=2"),
        Case("-l time=60", "misspelt-option", 187, "Unknown resource Resource_List.time"),
        Case("-l select=1:ncpus=4\n-l host=node07", "conflicting-options", 5, f"{BESIDE} host"),
        Case("-l select=1:ncpus=2,mem=1gb", "conflicting-options", 5, f"{BESIDE} mem"),
        Case(
            "-l select=1,nodes=1",
            "conflicting-options",
            6,
            "Cannot be used with select or place: nodes",
        ),
        Case("-l place=scatter", "missing-option", 7, 'Cannot have "place" without "select"'),
        unimplemented("-l select=1,pmem=1gb"),
    ],
    "src/server/node_manager.c": [
        unimplemented("-l nodes=2:ppn=4,mem=1gb"),
        unimplemented("-l nodes=1:ppn=4:gpus=1", INVALID, 241, "node(s) specification error"),
        unimplemented("-l nodes=0", INVALID, 241, "node(s) specification error"),
    ],
}
CASES = [case for cases in DECIDED_BY.values() for case in cases]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.header[:40])


@each_case
def test_the_checker_has_an_error_just_where_qsub_refuses(case):
    report = check_script(case.script, NSCC)
    # The command line could give a missing option, so that is only a warning.
    assert bool(report.errors) == bool(case.status and case.rule != "missing-option")
    rules = [finding.rule for finding in report.findings]
    assert case.rule in rules if case.status else rules == ([case.rule] if case.rule else [])


@pytest.fixture(scope="module")
def answers(lab_of):
    scripts = {f"openpbs/{number:03}": case.script for number, case in enumerate(CASES)}
    judge = 'for job in openpbs/*; do qsub -z -h "$job" 2> said; echo "$? $(head -1 said)"; done'
    lab = lab_of("nscc")
    said = lab.run(f"tar -xm && {judge}", input=archive(scripts), timeout=300).stdout
    lab.as_root("scancel --user=student")
    return dict(zip(CASES, map(str.rstrip, said.splitlines()), strict=True))


@pytest.mark.lab
@each_case
def test_the_labs_qsub_answers_as_the_real_one(answers, case):
    if case.in_lab:
        assert answers[case] == (f"{case.status} qsub: {case.message}" if case.status else "0")
    else:
        assert answers[case].startswith("2 qsub: the lab's stand-in for PBS does not implement")
