"""How soon the forms answer in Chromium, from a server on this machine and with an empty cache."""

import functools
import http.server
import random
import statistics
import string
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.timing import ROOT
from benchmarks.why_speed import ERROR, line
from hpcguide.lab.provision import find_browser
from hpcguide.pages.project import Project
from hpcguide.site.book import Book
from hpcguide.site.plugin import build_book

LOG_BYTES = 10**7
WATCH_STALLS = """() => {
  window.stall = 0;
  let last = performance.now();
  setInterval(() => {
    stall = Math.max(stall, performance.now() - last);
    last = performance.now();
  }, 10);
}"""


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def report() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        build_book(Book(Project(ROOT), "fir"), folder, strict=True)
        handler = functools.partial(Handler, directory=folder)
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=find_browser(), args=quiet)

        def visit(path: str) -> Page:
            page = browser.new_context(permissions=["clipboard-write"]).new_page()
            page.goto(f"http://127.0.0.1:{server.server_port}/clusters/fir/{path}/")
            page.locator("textarea").first.wait_for()
            return page

        _script_form(visit("job-scripts"))
        for name, log in _logs().items():
            Path(folder, "log.txt").write_bytes(log)
            _log_box(visit("troubleshooting"), name)
        server.shutdown()


def _seconds(page: Page, act: Callable[..., object], *arguments: str) -> float:
    start = time.perf_counter()
    act(*arguments)
    page.wait_for_function("!document.querySelector('.is-busy')", polling=5)
    return time.perf_counter() - start


def _script_form(page: Page) -> None:
    limit, template = page.locator("[name=time]"), page.locator("[name=template]")
    print(f"the first script: {_seconds(page, limit.fill, '02:00:00'):.1f} s")
    names = template.evaluate("(select) => [...select.options].map((each) => each.value)")
    later = [_seconds(page, template.select_option, name) for name in names]
    later += [_seconds(page, limit.fill, f"{hours}:00:00") for hours in range(3, 13)]
    script = page.locator("[data-part=script] .block__file").text_content() or ""
    later += [_seconds(page, page.get_by_label("Your script").fill, script)]
    median, most = (1000 * each(later) for each in (statistics.median, max))
    print(f"{len(later)} later results: median {median:.0f} ms, at most {most:.0f} ms")
    page.close()


def _logs() -> dict[str, bytes]:
    chance = random.Random(1)
    words = ["".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(5000)]
    varied = "".join(" ".join(chance.choices(words, k=10)) + "\n" for _ in range(LOG_BYTES // 70))
    texts = {"steps": b"".join(map(line, range(LOG_BYTES // 40))), "varied lines": varied.encode()}
    return {
        name: text[: LOG_BYTES // 2] + ERROR + text[LOG_BYTES // 2 : LOG_BYTES]
        for name, text in texts.items()
    }


def _log_box(page: Page, name: str) -> None:
    """A real paste, which is also the first use of the page."""
    page.evaluate(
        "async () => navigator.clipboard.writeText(await (await fetch('/log.txt')).text())"
    )
    page.evaluate(WATCH_STALLS)
    page.get_by_label("Your log").focus()
    seconds = _seconds(page, page.keyboard.press, "Control+V")
    assert "CUDA out of memory" in page.locator(".log-matcher__answer").inner_text()
    stall = page.evaluate("stall")
    print(f"a 10 MB log of {name}: {seconds:.1f} s; the page stalls for {stall:.0f} ms at most")
    page.close()
