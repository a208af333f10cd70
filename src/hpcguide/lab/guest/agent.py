"""Runs on one machine and answers requests: a JSON object a line, on stdin and stdout.

One long-lived `exec` spares every command the engine's start-up time.
"""

import base64
import contextlib
import ctypes
import json
import os
import pwd
import signal
import struct
import subprocess
import sys
import tempfile
from typing import Any

_IN_ACCESS = 0x1
_EVENT = struct.Struct("iIII")


def run(
    argv: list[str], user: str | None, cwd: str | None, stdin: str, timeout: float
) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if user:
        account = pwd.getpwnam(user)
        names = {"HOME": account.pw_dir, "USER": user, "LOGNAME": user, "SHELL": "/bin/bash"}
        options = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        options["env"] = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", **names}
    # Files, not pipes: a process left in the background would hold a pipe open.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            **options,
        )
        try:
            process.communicate(base64.b64decode(stdin), timeout)
            status: int | None = process.returncode
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            status = None
        stdout.seek(0)
        stderr.seek(0)
        out, err = (stream.read().decode(errors="replace") for stream in (stdout, stderr))
    return {"status": status, "stdout": out, "stderr": err}


class Watcher:
    """Tells which files have been read, by any machine that shares this kernel."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._events: int | None = None

    def watch(self, path: str) -> int:
        if self._events is None:
            self._events = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        handle: int = self._libc.inotify_add_watch(self._events, os.fsencode(path), _IN_ACCESS)
        if handle < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)
        return handle

    def reads(self) -> list[int]:
        """The handles of the files read since the last call."""
        data = b""
        with contextlib.suppress(BlockingIOError):
            while self._events is not None:
                data += os.read(self._events, 65536)
        handles, offset = set(), 0
        while offset < len(data):
            handle, kinds, _, name_length = _EVENT.unpack_from(data, offset)
            offset += _EVENT.size + name_length  # A folder's event names the file that was read.
            if kinds & _IN_ACCESS:
                handles.add(handle)
        return sorted(handles)


def serve() -> None:
    watcher = Watcher()
    calls: dict[str, Any] = {"run": run, "watch": watcher.watch, "reads": watcher.reads}
    for line in sys.stdin:
        request = json.loads(line)
        try:
            answer = {"result": calls[request.pop("call")](**request)}
        except (OSError, KeyError) as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    serve()
