"""`hpcguide site serve NAME`, as an author uses it."""

import contextlib
import socket
import subprocess
import time
import urllib.error
import urllib.request

import pytest
from checkout import SITE

CONFIG = "site_name: test\nextra: {hide_pages: ['*']}\n"


def shows(address, text):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with contextlib.suppress(urllib.error.URLError):
            if text in (page := urllib.request.urlopen(address, timeout=120).read().decode()):
                return page
        time.sleep(0.1)
    pytest.fail(f"{address} never showed {text}")


def test_one_handbook_follows_an_edit_shows_a_mistake_and_recovers(site):
    with socket.create_server(("127.0.0.1", 0)) as free:
        site.write("mkdocs.yml", f"{CONFIG}dev_addr: 127.0.0.1:{free.getsockname()[1]}\n")
    for name in ("index", "how-to/a", "clusters/fir/index", "clusters/mila/index"):
        site.write(f"docs/{name}.md", "# A page\n")
    command = [*SITE, "serve", "fir"]
    with subprocess.Popen(command, cwd=site.root, stderr=subprocess.PIPE, text=True) as server:
        try:
            top = next(line for line in server.stderr if "Read it at" in line).split()[-1]
            shows(top, "A page")
            for source, text in [
                ("For {{ cluster.title }}.", "For Fir."),
                ("{{ cluster.titel }}", "docs/how-to/a.md:2: &#x27;titel&#x27; is undefined"),
                ("[x](<b>.md)", "there is no page how-to/&lt;b&gt;.md"),
                ("Mended.", "Mended."),
            ]:
                site.write("docs/how-to/a.md", f"# A page\n{source}\n")
                assert "livereload" in shows(f"{top}how-to/a/", text)
            shows(top.removesuffix("clusters/fir/"), "A page")
            with pytest.raises(urllib.error.HTTPError):
                urllib.request.urlopen(top.replace("/fir/", "/mila/"))
        finally:
            server.terminate()
