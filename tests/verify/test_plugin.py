import json
import re
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest
from checkout import SITE

from hpcguide.lab.engine import find_engine

TRUE = "```bash { on=anywhere }\ntrue\n```\n"


def run_pytest(site, *arguments):
    site.write("pytest.ini", "[pytest]\naddopts = -p hpcguide.verify.plugin --evidence=write\n")
    argv = [sys.executable, "-m", "pytest", *arguments]
    return subprocess.run(argv, cwd=site.root, capture_output=True, text=True, timeout=300)


def test_pytest_collects_a_page_for_each_cluster_and_a_first_page_that_is_only_a_profile(site):
    site.write("clusters/ours.toml", 'format = 1\nextends = "killarney"\n')
    site.write("docs/_parts/first-page.md", TRUE.replace("anywhere", "laptop"))
    site.write("docs/clusters/fir/index.md", '{% include "docs/_parts/first-page.md" %}')
    site.write(
        "docs/a.md", '---\nclusters: [ours, fir]\n---\n{% include "docs/_parts/first-page.md" %}'
    )
    listed = run_pytest(site, "docs", "clusters", "--collect-only", "-q", "-k", "not evidence")
    assert listed.stdout.splitlines()[:4] == [
        f"{route}::docs/_parts/first-page.md:1"
        for route in (
            *("docs/clusters/fir/index.md::fir", "docs/a.md::fir"),
            *("docs/clusters/ours/index.md::ours", "docs/a.md::ours"),
        )
    ]


def test_each_fault_is_a_test_in_the_junit_report_and_skips_the_rest_of_its_page(site):
    python = "```python { on=anywhere %s }\n%s\n```\n"
    cells = json.dumps({"cells": [{"cell_type": "code", "source": ["print(nmae)"]}]})
    faults = {
        "failed with status 1": TRUE.replace("true", "false"),
        "does not parse": '```bash { on=anywhere parsed="why" }\nif true\n```\n',
        "Python block fails": python % ("", "print(1)\n#> 2"),
        "F821": python % ("file=a.py", "print(nmae)") + TRUE.replace("true", "python a.py"),
        "nmae": f"```json {{ on=anywhere file=a.ipynb }}\n{cells}\n```\n",
    }
    for number, page in enumerate(faults.values()):
        site.write(f"docs/{number}.md", page + TRUE)
    assert run_pytest(site, "docs", "--junitxml=report.xml").returncode == 1
    suite = ElementTree.parse(site.root / "report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("skipped")) == ("16", "11")
    for number, (said, failure) in enumerate(zip(faults, suite.iter("failure"), strict=True)):
        assert re.match(rf"(?s)docs/{number}\.md:\d: .*{said}", failure.text)
    assert not (site.root / "evidence").exists()


@pytest.mark.parametrize("block", ["bash { on=anywhere }\nfalse", "python { on=anywhere }\n1 / 0"])
def test_leaving_a_block_out_with_k_cannot_earn_it_a_badge(site, block):
    site.write("docs/page.md", f"```{block}\n```\n{TRUE}")
    assert run_pytest(site, "docs/page.md", "-k", "evidence").returncode == 1
    assert not (site.root / "evidence").exists()


@pytest.mark.lab
def test_one_clusters_failure_fails_the_run_and_spares_the_others_evidence(site):
    site.write("docs/reference/good.md", "```bash { on=anywhere }\ntrue\n```\n")
    site.write("docs/clusters/lrz/index.md", "```bash { on=laptop }\nfalse\n```\n")
    status, printed = site.verify("--at-once=2")
    assert status == 1
    assert "docs/clusters/lrz/index.md:2" in printed
    assert "1 failed, 2 passed, 1 skipped" in printed
    assert [path.name for path in site.root.glob("evidence/**/*.json")] == ["good.json"]


@pytest.mark.lab
def test_a_terminated_run_waits_until_its_labs_are_gone(site):
    site.write("docs/reference/slow.md", "```bash { on=anywhere }\nsleep 600\n```\n")
    site.write("clusters/stopped.toml", 'format = 1\nextends = "killarney"\n')
    site.write("docs/clusters/stopped/index.md", "```bash { on=laptop }\nsleep 600\n```\n")

    def labs():
        names = find_engine()("volume", "ls", "--format={{.Name}}").split()
        return [name for name in names if name.startswith("hpcguide-stopped-")]

    argv = [*SITE, "verify", "--all", "--draft", "--at-once=2"]
    with subprocess.Popen(argv, cwd=site.root) as run:
        deadline = time.monotonic() + 120
        while not (started := labs()) and time.monotonic() < deadline:
            time.sleep(0.2)
        run.terminate()
        assert run.wait(timeout=180) == 1
    assert started
    assert labs() == []
