"""What the site hands out besides its pages."""

import io
import subprocess
import sys
import zipfile

import pytest

from hpcguide.clusters import load_profile
from hpcguide.errors import HpcguideError
from hpcguide.site.address import for_a_shell
from hpcguide.site.downloads import PYODIDE, downloads, runtime
from hpcguide.website import wheel_path


def test_a_runtime_with_another_hash_stops_the_build(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "hpcguide").mkdir()
    (tmp_path / f"hpcguide/pyodide-{PYODIDE}.tgz").write_bytes(b"something else")
    with pytest.raises(HpcguideError, match="its hash differs"):
        runtime.__wrapped__()


def test_what_browsers_get_has_its_licences_and_nothing_compiled():
    names = zipfile.ZipFile(io.BytesIO(runtime()["runtime/hpcguide.zip"])).namelist()
    licensed = {name.partition("-")[0] for name in names if "/licenses/" in name}
    assert licensed == {"hpcguide", "jinja2", "markupsafe", "python_hostlist"}
    assert not [name for name in names if name.endswith((".so", ".pyc")) or "/lab/" in name]


def test_the_command_knows_the_clusters_that_its_site_added_or_corrected(tmp_path):
    for name, title in (("ours", "Our own"), ("mila", "Mila, corrected")):
        text = f'format = 1\nextends = "mila"\nname = "{name}"\ntitle = "{title}"\n'
        (tmp_path / f"{name}.toml").write_text(text)
    profiles = map(load_profile, ["fir", *tmp_path.glob("*.toml")])
    wheel = zipfile.ZipFile(io.BytesIO(downloads(None, profiles)[wheel_path()]))
    wheel.extractall(installed := tmp_path / "installed")

    def hpcguide(*words):
        command = [sys.executable, "-m", "hpcguide", *words]
        return subprocess.run(command, cwd=installed, capture_output=True, text=True)

    assert "Our own" in hpcguide("clusters", "Ours").stdout
    assert "Mila, corrected" in hpcguide("clusters", "mila").stdout
    assert "\nours " in hpcguide("clusters").stdout
    assert "#SBATCH" in hpcguide("new", "cpu", "--cluster", "ours").stdout
    assert "'ours'" in hpcguide("new", "cpu", "--cluster", "oura").stderr
    assert len([name for name in wheel.namelist() if name.endswith(".pickle")]) == 2


def test_the_sites_address_is_one_plain_word():
    assert for_a_shell("https://example.org/a b/$(c)") == "https://example.org/a%20b/%24%28c%29/"
