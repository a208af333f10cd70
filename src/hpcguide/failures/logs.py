"""Read a log of any size in little time and memory, and give the lines that may matter.

A long log is the same few lines over and over with other numbers. With only their letters, those
are seen to be repeats at the speed of a set, and only what is new is searched.
"""

import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import IO

from hpcguide.errors import InputError
from hpcguide.failures.catalogue import ANY_TEXT, Failure
from hpcguide.failures.matching import CLUES, NEAR_LINES

_PIECE_BYTES = 64 * 1024
_LAST_PIECES = 16
# Past either, only the last pieces are still searched.
_MOST_SEARCHED_BYTES = 16 * 1024**2
_MOST_SUSPECT_LINES = 20_000
_MOST_SHAPES = 300_000
# All but letters and the newline: numbers, what bars are drawn with, and stray bytes.
_VARYING = bytes(code for code in range(256) if not bytes([code]).isalpha() and code != ord("\n"))
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_FRAME = re.compile(rb"File.*line")
_GZIP = b"\x1f\x8b\x08"


def _shape(text: bytes) -> bytes:
    return text.translate(None, _VARYING)


class Log:
    """Iterate for numbered lines. Then `length` counts all, and `skipped_from` any left out."""

    def __init__(self, stream: IO[bytes], failures: Sequence[Failure]) -> None:
        self._stream = stream
        messages = (*CLUES, *(message for failure in failures for message in failure.messages))
        self._keys = {_shape(max(each.split(ANY_TEXT), key=len).encode()) for each in messages}
        self._shapes: set[bytes] = set()
        self._searched_bytes = self._suspect_lines = self._near_until = 0
        self.skipped_from: int | None = None
        self.length = 0

    def __iter__(self) -> Iterator[tuple[int, str]]:
        # The last pieces are searched whatever they hold, so all of a short log is.
        last: deque[tuple[int, bytes]] = deque()
        passed = b""
        for piece in self._pieces():
            last.append((self.length + 1, piece))
            self.length += piece.count(b"\n")
            if len(last) <= _LAST_PIECES:
                continue
            number, oldest = last.popleft()
            if self._has_news(number, oldest):
                yield from self._suspects(number, oldest, passed)
                oldest = b""
            passed = oldest
        for number, piece in last:
            yield from self._suspects(number, piece, passed)
            passed = b""

    def _pieces(self) -> Iterator[bytes]:
        """Whole lines, as a terminal would leave them."""
        first = True
        while piece := self._stream.read(_PIECE_BYTES):
            if first and piece.startswith(_GZIP):
                raise InputError("it is compressed. Unpack it, as in `zcat FILE | hpcguide why -`.")
            first = False
            piece += self._stream.readline(_PIECE_BYTES // 8)
            if b"\r" in piece:  # A progress bar draws over itself.
                lines = io.BytesIO(piece)
                piece = b"".join(line[line.rstrip(b"\r\n\0").rfind(b"\r") + 1 :] for line in lines)
            yield piece

    def _has_news(self, number: int, piece: bytes) -> bool:
        if self._searched_bytes > _MOST_SEARCHED_BYTES or self._suspect_lines > _MOST_SUSPECT_LINES:
            self.skipped_from = self.skipped_from or number
            return False
        new = set(io.BytesIO(_shape(piece))) - self._shapes
        if len(self._shapes) < _MOST_SHAPES:
            self._shapes |= new
        return bool(new and self._keys_in(b"".join(new)))

    def _keys_in(self, shapes: bytes) -> list[bytes]:
        self._searched_bytes += len(shapes)
        return [key for key in self._keys if key in shapes]

    def _suspects(self, first: int, piece: bytes, passed: bytes) -> Iterator[tuple[int, str]]:
        """`passed` is the piece before, unless that was searched. A traceback may start in it."""
        above, found, rest = passed.rpartition(b"Traceback")
        lead = b"\n".join(above.rsplit(b"\n", 2)[-2:]) + found + rest if found else b""
        first -= lead.count(b"\n")
        piece = _COLOUR.sub(b"", lead + piece)
        shapes = _shape(piece)
        keys = self._keys_in(shapes)
        lines = zip(piece.split(b"\n"), shapes.split(b"\n"), strict=True)
        for number, (line, shape) in enumerate(lines if keys or b"File" in shapes else (), first):
            if _FRAME.search(shape[:500]):
                self._near_until = number + NEAR_LINES
            if number <= self._near_until or any(key in shape for key in keys):
                self._suspect_lines += 1
                yield number, line.decode(errors="replace")
