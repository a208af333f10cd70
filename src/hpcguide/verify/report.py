"""A pytest plugin that keeps each failure, with its page's transcript, in a file."""

import os
import time
from pathlib import Path

import pytest

# ./nox sets it, so that all its runs of pytest add to one file, which it names at its own end.
_PATH_VARIABLE = "HPCGUIDE_FAILURES"


def pytest_configure(config: pytest.Config) -> None:
    # The tests of the runner start pytest themselves, and make it fail on purpose.
    given = os.environ.pop(_PATH_VARIABLE, None)
    if not hasattr(config, "workerinput"):  # xdist's workers send their reports here.
        own = config.rootpath / ".cache/failures" / time.strftime("%Y-%m-%d-%H%M%S.log")
        config.pluginmanager.register(_Failures(Path(given or own)))


class _Failures:
    def __init__(self, path: Path) -> None:
        self._path, self._is_written = path, False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._keep(report, str(dict(report.user_properties).get("transcript", "")))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._keep(report, "")

    def pytest_unconfigure(self) -> None:
        if self._is_written:
            print(f"The failures, with their transcripts, are in {self._path}")

    def _keep(self, report: pytest.TestReport | pytest.CollectReport, transcript: str) -> None:
        """At once, so that a run that is killed later has lost nothing."""
        if not report.failed:
            return
        parts = [(f"{report.nodeid}, at {time.strftime('%H:%M:%S')}", report.longreprtext)]
        parts += [*report.sections, *([("transcript", transcript)] if transcript else [])]
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a", encoding="utf-8", errors="replace") as file:
            file.writelines(f"===== {title}\n{text}\n\n" for title, text in parts)
        self._is_written = True
