"""What the site hands out besides its pages."""

import io
import zipfile

import pytest

from hpcguide.errors import HpcguideError
from hpcguide.site.address import for_a_shell
from hpcguide.site.downloads import PYODIDE, downloads


def test_a_runtime_with_another_hash_stops_the_build(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "hpcguide").mkdir()
    (tmp_path / f"hpcguide/pyodide-{PYODIDE}.tgz").write_bytes(b"something else")
    with pytest.raises(HpcguideError, match="its hash differs"):
        downloads.__wrapped__(None)


def test_what_browsers_get_has_its_licences_and_nothing_compiled():
    names = zipfile.ZipFile(io.BytesIO(downloads(None)["runtime/hpcguide.zip"])).namelist()
    licensed = {name.partition("-")[0] for name in names if "/licenses/" in name}
    assert licensed == {"hpcguide", "jinja2", "markupsafe", "python_hostlist"}
    assert not [name for name in names if name.endswith((".so", ".pyc")) or "/lab/" in name]


def test_the_sites_address_is_one_plain_word():
    assert for_a_shell("https://example.org/a b/$(c)") == "https://example.org/a%20b/%24%28c%29/"
