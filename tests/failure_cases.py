"""What counts as a failure. The lab's runner and the live one must both agree with this."""

from typing import NamedTuple

FAILS, REFUSED, PASSES = "fails", "is refused when the page is read", "passes"


class Case(NamedTuple):
    """`page` has WHERE for its blocks' options. `said` is part of the message."""

    verdict: str
    page: str
    said: str = ""


def typed(text):
    return f"```bash {{ WHERE }}\n{text}\n```\n"


def saved(name, text, language="bash"):
    return f"```{language} {{ WHERE file={name} }}\n{text}\n```\n"


def job_script(name, body):
    return saved(name, f"#!/bin/bash\n#SBATCH --time=5\n{body}")


def job(name, body):
    return job_script(name, body) + typed(f"sbatch {name}")


def fails(text, said="status 1"):
    return Case(FAILS, typed(text), said)


def prints(text, said="No such file or directory"):
    return Case(FAILS, typed(text), said)


def shown(text):
    return f"```output\n{text}\n```\n"


def refused(text, said):
    return Case(REFUSED, typed(text), said)


def passes(text):
    return Case(PASSES, typed(text))


SHELL = {
    "pipeline": fails("cat /no/such | sort", "before `| sort`"),
    "pipeline in a loop": fails("for i in 1 2; do cat /no/such | sort; echo $i; done"),
    "pipeline before &&": fails("cat /no/such | sort && echo ok"),
    "pipeline ending a function": fails("f() { cat /no/such | sort; }\nf"),
    "pipeline after one with the same statuses": fails(
        "grep x /dev/null | rev; false | uniq", "`| uniq`"
    ),
    "&&": fails("false && true\ntrue"),
    "loop": fails("for c in false true; do $c; done"),
    "function": fails("g() { cat /no/such; echo ok; }\ng", "in `cat /no/such`"),
    "subshell": fails("(cat /no/such; echo ok)"),
    "export": fails("export D=$(cat /no/such)"),
    "substitution": fails('echo "id: $(no_such_command)"', "status 127"),
    "pipeline in a substitution": fails("echo $(cat /no/such | sort)"),
    "process substitution": fails("sort <(cat /no/such)"),
    "semicolon": fails("false; true"),
    "background": fails("false &\nwait", "in `false &`"),
    "background not waited for": fails("false &\nsleep 1 &\nwait $!", "in `false &`"),
    "bash -c": fails("bash -c 'false; true'"),
    "script": Case(FAILS, saved("a.sh", "false\ntrue") + typed("bash a.sh"), "in `false`"),
    "sourced file": Case(FAILS, saved("b.sh", "false\ntrue") + typed(". ./b.sh"), "in `false`"),
    "&& in a loop": fails("for i in 1; do false j && true; echo $i; done", "in `false j`"),
    "&& before ;": fails("false a && true; true", "in `false a`"),
    "&& in a substitution": fails("export D=$(false b && true)", "in `false b`"),
    "&& in bash -c": fails("bash -c 'false c && true; true'", "in `false c`"),
    "subshell before &&": fails("(false d; true) && true", "in `false d`"),
    "function before &&": fails("h() { false e; true; }\nh && true", "in `false e`"),
    "function before ||": fails("k() { false f; true; }\nk || true", "in `false f`"),
    "eval": fails("eval 'false | true; true'"),
    "a test alone": fails("test -d /no/such"),
    "grep alone": fails("grep nothing /dev/null"),
    "grep with no file": fails("grep -s x /no/such | wc -l", "status 2"),
    "failure before grep": fails("false | grep x | wc -l"),
    "failure after a test": fails("[ -d / ] && false"),
    "subprocess": prints("python3 -c 'import os; os.system(\"cat /no/such\")'"),
    "atexit": prints(
        "python3 -c 'import atexit; atexit.register(lambda: 1 / 0)'", "ZeroDivisionError"
    ),
    "caught exception": prints(
        "python3 -c 'import sys; sys.excepthook(OSError, OSError(\"full\"), None)'", "OSError: full"
    ),
    "find -exec": prints("find /etc/passwd -exec cp {} /no/such/ \\;", "cp: cannot"),
    "pipeline before ||": fails("cat /no/such | tac || true"),
    "behind if": prints("if no_such_command; then :; fi", "command not found"),
    "sh -c": prints("sh -c 'cat /no/such; true'"),
    "sh script": Case(
        FAILS,
        saved("c.txt", "cat /no/such\ntrue", "text") + typed("sh c.txt"),
        "does not show",
    ),
    "pipeline in the background": prints("cat /no/such | rev &\nwait"),
    "error behind ...": Case(
        FAILS, typed("sh -c 'cat /no/such; echo ok'") + shown("...\nok"), "does not show"
    ),
    "second error behind ...": Case(
        FAILS,
        typed("sh -c 'cat /no/one /no/two; true'")
        + shown("cat: /no/one: No such file or directory\n..."),
        "/no/two",
    ),
    "tested pipeline's first part": fails("false h | tee /dev/null || true"),
    "own ERR trap": fails("cat > t.sh <<'END'\ntrap : ERR\nfalse i\necho ok\nEND\nbash t.sh"),
    "a tool's complaint": prints("sh -c 'sed s/a/b /dev/null; true'", "sed: -e expression"),
    "errors lost in the background": refused("false 2>&1 | cat > log &\nwait", "{ A | B; } &"),
    "background for ever": refused("false &", "Add `wait`"),
    "Python only counted": Case(
        REFUSED,
        saved("a.py", "1 / 0", "python") + typed("wc -l a.py"),
        "no block runs the Python file",
    ),
    "Python only compiled": Case(
        REFUSED, saved("b.py", "1 / 0", "python") + typed("python3 -m py_compile b.py"), "no block"
    ),
    "if": passes("if grep -qs x /no/such; then echo found; fi"),
    "||": passes("false 1 || echo none\nx=$(cat /no/such 2> /dev/null) || x=none"),
    "error that is shown": Case(
        PASSES, typed("cat /no/file || true") + shown("cat: /no/file: No such file ...")
    ),
    "test before &&": passes("[ -d old ] && rm -r old\n[ -d old ] && rm -r old"),
    "questions before &&": passes("grep -q x /dev/null && echo x\ncommand -v nothing && echo y"),
    "test ending a function": passes("tidy() { [[ -d old ]] && rm -r old; }\ntidy"),
    "test in a subshell": passes("( [ -d old ] && rm -r old )\n(cd / && [ -d old ] && ls old); :"),
    "test ending a sourced file": Case(
        PASSES, saved("env.sh", "[ -f more.sh ] && . more.sh") + typed("source env.sh")
    ),
    "test in a substitution": passes("name=$([ -f name ] && cat name)"),
    "arithmetic": passes("i=0\n((i++))\nfor n in 0; do let n++; done"),
    "grep in a pipeline": passes("grep x /dev/null | wc -l\necho a | grep b | grep c | wc -l"),
    "grep before a loop": passes("grep x /dev/null | while read -r x; do echo $x; done"),
    "grep -c": passes("grep -c x /dev/null\nn=$(grep -c y /dev/null)\nn=$(echo a | grep -c z)"),
    "diff": passes("diff /dev/null /etc/hostname"),
    "&& in quotes": passes("echo 'a && b'; echo \"c && d\" '&&' e; sh -c 'true && true; true'"),
    "&& in a script": Case(
        PASSES,
        saved("ok.sh", "cd / && pwd\n[ -d old ] && rm -r old\necho ok") + typed("bash ok.sh"),
    ),
    "tested function": passes("has() { test -d $1; }\nif has old; then :; fi\nhas new || :"),
    "tested subshell": passes("echo first\necho second; (exit 3) || echo third"),
    "a warning": passes("echo 'WARNING: x.txt: No such file or directory'; echo 'error: 0.25'"),
    "tested pipeline": passes("if true | grep -q x; then :; fi\ntrue | false 5 || :\n: | nl"),
    "$?": passes("false 6\nif [ $? -ne 0 ]; then :; fi\nfalse 7; status=$?"),
    "a loop that tries again": passes("for n in 0 1; do bash -c 'exit 4' && break; sleep 0; done"),
    "ls as a question": passes("ls *.pt 2> /dev/null | wc -l\nls older > /dev/null 2>&1 && echo y"),
    "a loop that ends in a test": passes(
        "echo 1 | while read -r n; do [ $n -gt 1 ] && echo $n; done\n"
        "for n in 1; do [ $n = 2 ] && echo $n; done | wc -l"
    ),
    "wait after kill": passes("sleep 600 &\npid=$!\nsleep 1; kill $pid; wait $pid"),
    "tee in the background": passes("echo a 2>&1 | tee tee.log &\nwait"),
    "tested script": passes("bash -c 'false 2; exit 1' || echo failed"),
    "tested background": passes("false 3 &\nwait $! || echo failed"),
    "while": passes("while read -r line; do echo $line; done < /dev/null"),
    "head": passes("yes | head -n 1"),
    "killed background": passes("sleep 600 &\nkill $!\nwait"),
    "&& whose status is seen": passes("cd . && true\n(cd / && true)\n[[ -d . && -d / ]]; true"),
    "$_ and BASH_REMATCH": passes("[[ ab =~ (b) ]]; : x; test $_${BASH_REMATCH[1]} = xb"),
    "imported Python": Case(
        PASSES,
        saved("one.py", "x = 1", "python")
        + saved("two.py", "import one\n\nprint(one.x)", "python")
        + typed("python3 two.py"),
    ),
}
SCHEDULER = {
    "step in the background": fails("srun --time=5 false &\nwait", "in `srun --time=5 false &`"),
    "typo in a job": Case(FAILS, job("typo.sh", "pyhton train.py\necho finished"), "status 127"),
    "step of a job": Case(FAILS, job("step.sh", "srun false\necho finished"), "in `srun false`"),
    "inside a step": Case(FAILS, job("in.sh", "srun bash -c 'false; true'"), "in `false`"),
    "&& in a job": Case(FAILS, job("and.sh", "false g && true\necho finished"), "in `false g`"),
    "error in a log": Case(FAILS, job("log.sh", "sh -c 'cat /no/such; true'"), "does not show"),
    "child job": Case(FAILS, job("parent.sh", "sleep 2\nsbatch --time=5 --wrap=false")),
    "job script only shown": Case(
        REFUSED,
        job_script("bad.sh", "#SBATCH --partition=none")
        + job("other.sh", "true")
        + typed("cat bad.sh"),
        "no block submits the job script bad.sh",
    ),
    "tested step": Case(
        PASSES, job("fine.sh", "srun false 4 2> /dev/null || echo failed\nsrun true &\nwait")
    ),
}
CASES = SHELL | SCHEDULER
