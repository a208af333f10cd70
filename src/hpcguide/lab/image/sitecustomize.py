"""Every Python of the lab starts with this. It changes no result, and spares work.

Collecting garbage is a fifth of PyTorch's import. Compiling is most of a new environment's first
run, and every page and test makes the same environments, so the labs share what they compile.
"""

import _imp
import atexit
import gc
import marshal
import os
import sys
import zipimport
from importlib.machinery import SourceFileLoader
from types import CodeType

# The volume outlives the image, and so this version of Python.
SHARED = f"/lab/bytecode/{sys.implementation.cache_tag}"


def compiled(source: bytes, path: str) -> CodeType:
    """Kept under the source's hash, so it is never out of date and fits any folder."""
    kept = f"{SHARED}-{_imp.source_hash(sys.flags.optimize, source).hex()}-{len(source)}"
    try:
        with open(kept, "rb") as file:
            code: CodeType = marshal.loads(file.read())
    except (OSError, EOFError):
        code = compile(source, path, "exec", dont_inherit=True)
        keep(marshal.dumps(code), kept)
    _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
    return code


def keep(data: bytes, path: str) -> None:
    draft = f"{path}.{os.urandom(4).hex()}"
    try:
        with open(draft, "wb") as file:
            file.write(data)
        os.replace(draft, path)
    except OSError:  # As while the image builds.
        pass


def source_to_code(_: object, data: bytes | str, path: str, *, _optimize: int = -1) -> CodeType:
    if isinstance(data, bytes) and _optimize == -1:
        return compiled(data, os.fspath(path))
    return compile(data, path, "exec", dont_inherit=True, optimize=_optimize)


SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment,method-assign]
# A new environment gets its pip from a zipped one.
zipimport._compile_source = lambda path, source: compiled(source, path)  # type: ignore[attr-defined]

gc.set_threshold(200_000, 20, 100)
atexit.register(gc.freeze)
# Idle threads would spin, and take the few real cores from the other machines.
os.putenv("OMP_WAIT_POLICY", "passive")
os.putenv("OPENBLAS_THREAD_TIMEOUT", "4")
