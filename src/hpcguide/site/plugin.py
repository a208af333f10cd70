"""The MkDocs plugin. It builds the front door and the manuals, and then each handbook by itself."""

import contextlib
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from minify_html import minify
from mkdocs.commands.build import build
from mkdocs.config import Config, config_options, load_config
from mkdocs.config.config_options import ExtraScriptValue
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import Abort, PluginError
from mkdocs.plugins import BasePlugin, event_priority
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page
from mkdocs.utils import write_file

from hpcguide.errors import HpcguideError
from hpcguide.pages.project import Project
from hpcguide.pages.sources import CONFIG
from hpcguide.site.address import for_a_shell, with_address
from hpcguide.site.book import Book
from hpcguide.site.downloads import downloads
from hpcguide.site.menu import fitted
from hpcguide.site.settings import settings_of

_MOST_SUBSECTIONS_IN_A_MENU = 40
# Source maps, the search's other languages, pages, and what is another cluster's.
_LEFT_OUT = re.compile(r"clusters/|assets/javascripts/lunr/|.*\.(map|md|ipynb)$")


@contextlib.contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except HpcguideError as error:
        raise PluginError(str(error)) from None


class Settings(Config):  # type: ignore[no-untyped-call]
    handbook_nav = config_options.Type(list, default=[])


class GuidePlugin(BasePlugin[Settings]):  # type: ignore[no-untyped-call]
    book: Book
    # The address of the site's top, if mkdocs.yml gives it.
    _site: str | None

    def on_config(self, config: MkDocsConfig) -> None:
        root = Path(config.config_file_path).parent
        with _without_traceback():
            self.book = book = vars(self).get("book") or Book(Project(root))
        self._site = for_a_shell(config.site_url)
        # After a site's own custom_dir, and before Material's and MkDocs's templates.
        config.theme.dirs.insert(-2, str(Path(__file__).with_name("theme")))
        config.extra_css.insert(0, "assets/site.css")
        config.extra_javascript.insert(0, script := ExtraScriptValue("assets/reader.js"))
        script.type = "module"
        if book.folder:
            assert book.profile
            config.site_name = f"{book.profile.title} handbook"
            config.site_url = config.site_url and f"{config.site_url.rstrip('/')}/{book.folder}"
            config.theme.static_templates.discard("404.html")
        nav = [*self.config.handbook_nav * bool(book.profile), *(config.nav or ())]
        config.nav = fitted(nav, book.pages)

    def on_files(self, files: Files, /, *, config: MkDocsConfig) -> Files:
        """Pages come from the project. Pictures and the like may be in the cluster's folder."""
        book, sources = self.book, self.book.project.sources
        of_the_theme = (file for file in files if file.src_dir != config.docs_dir)
        kept = {file.src_uri: file for file in of_the_theme if not _LEFT_OUT.match(file.src_uri)}
        own_folder = f"clusters/{book.profile.name}/" if book.profile else ""
        for name, path in sorted(sources.docs.items(), key=lambda item: own_folder in item[0]):
            address = name.removeprefix(own_folder)
            if address in book.notebooks or not _LEFT_OUT.match(address):
                folder = path.as_posix().removesuffix(address)
                kept[address] = File(address, folder, config.site_dir, config.use_directory_urls)
        kept |= {each: File.generated(config, each, content="") for each in book.routes}
        for each in book.forwards:
            kept[each] = File.generated(
                config, each, content="", inclusion=InclusionLevel.NOT_IN_NAV
            )
        return Files(kept.values())

    def on_page_markdown(
        self, markdown: str, /, *, page: Page, config: MkDocsConfig, **_: Any
    ) -> str:
        address = page.file.src_uri
        if route := self.book.routes.get(address):
            page.meta.update(route.page.front_matter)
            page.edit_url = self.book.edit_url(route.page, config.extra.get("edit_url"))
        with _without_traceback():
            return self.book.markdown(address) if address.endswith(".md") else markdown

    def on_page_content(self, html: str, /, *, page: Page, **_: Any) -> str:
        sections = [section for title in page.toc for section in title.children]
        if sum(len(section.children) for section in sections) > _MOST_SUBSECTIONS_IN_A_MENU:
            for section in sections:
                section.children = []
        with _without_traceback():
            return with_address(self.book.html(page.file.src_uri, html), self._site)

    def on_post_page(self, output: str, /, **_: Any) -> str:
        return minify(output, keep_closing_tags=True, keep_html_and_head_opening_tags=True)

    @event_priority(-100)  # The search plugin must have written its index.
    def on_post_build(self, *, config: MkDocsConfig) -> None:
        with _without_traceback():
            summary = config.site_description or ""
            for name, data in self.book.other_files(config.site_name, summary, self._site):
                write_file(data, posixpath.join(config.site_dir, name))
            if not self.book.is_inside_another:
                top = Path(config.site_dir, "../" * self.book.folder.count("/"))
                profiles = self.book.project.clusters.values()
                for name, data in downloads(self._site, profiles).items():
                    write_file(data, str(top / name))
            for handbook in self.book.handbooks:
                build_book(handbook, config.site_dir, strict=config.strict)


def build_book(book: Book, site_dir: str, *, strict: bool) -> None:
    settings = settings_of(book.project)
    settings.update(site_dir=posixpath.join(site_dir, book.folder), strict=strict)
    config = load_config(str(book.project.root / CONFIG), **settings)
    plugin = config.plugins["hpcguide"]
    assert isinstance(plugin, GuidePlugin)
    plugin.book = book
    try:
        build(config)
    except Abort as error:
        if book.folder and not error.__context__:  # MkDocs's warnings do not say whose they are.
            raise PluginError(f"{error.message} They are about {book.folder}") from None
        raise
