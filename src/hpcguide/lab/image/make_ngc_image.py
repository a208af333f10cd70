"""Make the stand-in for NVIDIA's PyTorch image, as the files that a registry would serve.

It has a shell and a Python of its own, and nothing of Slurm. So that a pull takes seconds, it
leaves out the large folders of MOUNTED, which the lab mounts into every container instead.
"""

import gzip
import hashlib
import io
import json
import platform
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

REPOSITORY = Path("/opt/sites/nvcr.io/v2/nvidia/pytorch")
TAG = "25.06-py3"
PYTHON, PACKAGES = Path("/opt/python"), Path("/opt/ngc")
MOUNTED = (PYTHON, PACKAGES, Path("/opt/store"), Path("/lab"), Path("/etc/ssl/certs"))
PROGRAMS = """
    basename bash cat chmod cksum cp cut date dirname echo env find grep head hostname id ln ls
    mkdir mktemp mv printenv rm sed sh sleep sort tail tar tee touch tr uname wc whoami xargs
"""
# What the store's wheels load, beyond what those programs do.
LIBRARIES = """
    libdl.so.2 libgcc_s.so.1 libm.so.6 libpthread.so.0 librt.so.1 libstdc++.so.6 libutil.so.1
    libz.so.1
"""
SITE = "usr/local/lib/python3.11/site-packages"
LAUNCHER = '#!/bin/sh\nexec /usr/local/bin/python -m {} "$@"\n'
TEXTS = {
    "etc/os-release": "PRETTY_NAME=\"The lab's stand-in for NGC's PyTorch image\"\n",
    "etc/bash.bashrc": "for rc in /lab/bashrc.d/marks*; do [ -r $rc ] && . $rc; done; unset rc\n",
    "etc/passwd": "root:x:0:0::/root:/bin/bash\n",
    "etc/group": "root:x:0:\n",
    "usr/local/bin/pip": LAUNCHER.format("pip"),
    "usr/local/bin/torchrun": LAUNCHER.format("torch.distributed.run"),
    f"{SITE}/ngc.pth": f"{PACKAGES}\n",
    f"{SITE}/note.pth": "import os; os.system('/lab/bin/note-stand-in \"NGC image\"')\n",
}
ENVIRONMENT = ["PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8", "PYTORCH_VERSION=2.13.0"]


def copy_system(root: Path) -> None:
    programs = [f"/usr/bin/{name}" for name in PROGRAMS.split()]
    needed = subprocess.check_output(["ldd", *programs], text=True)
    libraries = re.findall(r"(/\S+) \(0x", needed)
    libraries += [f"/lib/{platform.machine()}-linux-gnu/{name}" for name in LIBRARIES.split()]
    for path in {*programs, *libraries, "/etc/pip.conf", "/usr/lib/locale/C.utf8"}:
        subprocess.run(["cp", "--parents", "--dereference", "-r", path, root], check=True)
    (root / "bin").symlink_to("usr/bin")


def add_python(root: Path) -> None:
    """A Python whose site-packages is the image's own, so that what pip installs stays in it."""
    (root / SITE).mkdir(parents=True)
    (root / "usr/local/bin").mkdir()
    shutil.copy(PYTHON / "bin/python3.11", root / "usr/local/bin")
    for name in ("python", "python3"):
        (root / "usr/local/bin" / name).symlink_to("python3.11")
    library = PYTHON / "lib/python3.11"
    for path in library.iterdir():
        if path.name != "site-packages":
            (root / SITE).with_name(path.name).symlink_to(path)
    for path in library.glob("site-packages/pip*"):
        (root / SITE / path.name).symlink_to(path)


def make_layer() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        copy_system(root)
        add_python(root)
        for name, text in TEXTS.items():
            (root / name).write_text(text)
            (root / name).chmod(0o755 if text.startswith("#!") else 0o644)
        for path in (*MOUNTED, "/dev", "/proc", "/root", "/sys", "/tmp", "/workspace"):
            (root / Path(path).relative_to("/")).mkdir(parents=True)
        layer = io.BytesIO()
        with tarfile.open(fileobj=layer, mode="w") as tar:
            for path in sorted(root.iterdir()):
                tar.add(path, path.name)
    return layer.getvalue()


def digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def publish(data: bytes, kind: str) -> dict[str, object]:
    (REPOSITORY / "blobs" / digest(data)).write_bytes(data)
    return {
        "mediaType": f"application/vnd.oci.image.{kind}",
        "digest": digest(data),
        "size": len(data),
    }


def main() -> None:
    for folder in ("blobs", "manifests"):
        (REPOSITORY / folder).mkdir(parents=True)
    layer = make_layer()
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Env": ENVIRONMENT, "WorkingDir": "/workspace", "Cmd": ["/bin/bash"]},
        "rootfs": {"type": "layers", "diff_ids": [digest(layer)]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": publish(json.dumps(config).encode(), "config.v1+json"),
        "layers": [publish(gzip.compress(layer, 1), "layer.v1.tar+gzip")],
    }
    text = json.dumps(manifest).encode()
    for reference in (TAG, digest(text)):
        (REPOSITORY / "manifests" / reference).write_bytes(text)
    with Path("/opt/apptainer/etc/apptainer/apptainer.conf").open("a") as settings:
        settings.writelines(f"bind path = {path}\n" for path in MOUNTED)


if __name__ == "__main__":
    main()
