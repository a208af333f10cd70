"""A pytest plugin that prints a line for each page, in place of a dot for each block."""

from collections import defaultdict

import click
import pytest

# The name of a page's last test.
LAST_TEST = "jobs and evidence"


class Progress:
    def __init__(self, pages: int) -> None:
        self._pages, self._done = pages, 0
        self._reports: defaultdict[tuple[str, str], list[pytest.TestReport]] = defaultdict(list)

    def pytest_sessionstart(self) -> None:
        click.echo(f"Pages to run: {self._pages}. Most take under a minute.", err=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        is_counted = report.when == "call" or not report.passed
        return (report.outcome, "", "") if is_counted else None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        page, cluster, test = report.nodeid.split("::", 2)
        reports = self._reports[cluster, page]
        reports.append(report)
        if test.startswith(LAST_TEST) and report.when == "teardown":
            self._done += 1
            result = f"passed in {sum(each.duration for each in reports):.0f} s"
            if failed := next((each for each in reports if each.failed), None):
                result = f"FAILED: {failed.longreprtext.strip().splitlines()[0]}"
            elif any(each.skipped for each in reports):
                result = "not run, since the first page failed"
            click.echo(f"[{self._done}/{self._pages}] {cluster} {page} {result}", err=True)
