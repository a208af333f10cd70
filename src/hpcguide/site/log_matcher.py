"""The troubleshooting page's box for a log, and the catalogue as the browser reads it."""

import json
from collections.abc import Iterator

from hpcguide.failures.catalogue import PAGE, failures
from hpcguide.failures.matching import Matcher
from hpcguide.pages.functions import slot
from hpcguide.pages.project import Project
from hpcguide.site.markup import html_template


def with_log_matcher(html: str) -> str:
    return html.replace(slot("log_matcher"), html_template("log_matcher.html").render())


def catalogue_files(project: Project) -> Iterator[tuple[str, str]]:
    """The path and content of what assets/failures.js fetches."""
    data = Matcher(failures(list(project.clusters.values()))).as_data()
    yield f"{PAGE}/catalogue.json", json.dumps(data, separators=(",", ":"))
