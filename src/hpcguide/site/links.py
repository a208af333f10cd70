"""Links in a page. MkDocs builds one handbook at a time, so it cannot make those that leave it."""

import posixpath
import re
from collections.abc import Collection

from mkdocs.utils import get_relative_url

from hpcguide.clusters import cluster_names
from hpcguide.pages.expand import PageError
from hpcguide.pages.project import Project
from hpcguide.pages.routes import Page
from hpcguide.pages.sources import address_of

_LINK = re.compile(r"(\[[^][]*)?\]\((?![\w+-]+:)([^)#\s]+\.(?:md|ipynb))(#[^)]*)?\)")
# MkDocs takes this for another site's address, and leaves it alone.
_OUTSIDE = re.compile(r"(?<=[(\"])from-the-top:([^)#\"]+)")


def resolved(markdown: str, page: Page, inside: Collection[str], project: Project) -> str:
    """A link leads to a page of this build if there is one, and otherwise to one of the site."""
    alone = f"clusters/{project.only_cluster}/"

    def resolve(link: re.Match[str]) -> str:
        text, path, anchor = link.groups("")
        target = posixpath.normpath(posixpath.join("/", posixpath.dirname(page.address), path))[1:]
        target = target.removeprefix(alone)
        if target in inside:
            return f"{text}]({get_relative_url(target, page.address)}{anchor})"
        # A page that only other handbooks have would ask this one's reader to choose a cluster.
        is_shared = target == address_of(target) and target not in project.site_pages
        if target in project.addresses and not (is_shared and page.name not in project.site_pages):
            return f"{text}](from-the-top:{target}{anchor})"
        if _is_left_out(target, project):
            return text[1:]  # The words stay.
        origin = next((line.origin for line in page.lines if link[0] in line.text), page.name)
        meant = (
            each for each in (*inside, *project.site_pages) if each.endswith(path.lstrip("./"))
        )
        hint = next(
            (f"Did you mean /{each}?" for each in meant), "A link with / first starts at docs/."
        )
        raise PageError(f"{origin}: there is no page {target}. {hint}")

    return _LINK.sub(resolve, markdown)


def _is_left_out(target: str, project: Project) -> bool:
    """Whether it is a page that is hidden, fits no cluster here, or is another cluster's."""
    pages = {*project.sources.own_docs, *project.sources.shipped_docs}
    if target.startswith(tuple(f"clusters/{name}/" for name in project.clusters)):
        return target in pages or address_of(target) in pages
    return target in pages or target.startswith(tuple(f"clusters/{n}/" for n in cluster_names()))


def url_of(address: str) -> str:
    return f"{posixpath.splitext(address)[0]}/".removesuffix("index/")


def with_top(text: str, top: str, *, as_sources: bool = False) -> str:
    """Finish the links that lead outside. `top` leads from this page to the site's front door."""
    return _OUTSIDE.sub(lambda link: top + (link[1] if as_sources else url_of(link[1])), text)
