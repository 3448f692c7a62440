"""Bytes as JSON in which `convo purge` finds the text, and which can be read after it has.

They become a list of base64 and, where they hold text, of `[text, its length in bytes]`.
"""

import base64
import re

PLACEHOLDER = "[purged]"
SHORTEST_PURGED = 6

# Neither control characters nor bytes that are no UTF-8.
_TEXT = re.compile(r"[^\x00-\x08\x0e-\x1f\udc80-\udcff]{2,}")

Pieces = list[str | tuple[str, int]]


def split(data: bytes) -> Pieces:
    whole = data.decode(errors="surrogateescape")
    pieces: Pieces = []
    end = 0
    for run in _TEXT.finditer(whole):
        length = len(run[0].encode())
        if length >= SHORTEST_PURGED:
            pieces += [_base64(whole[end : run.start()]), (run[0], length)]
            end = run.end()
    return [piece for piece in (*pieces, _base64(whole[end:])) if piece]


def join(pieces: Pieces) -> bytes:
    return b"".join(base64.b64decode(it) if isinstance(it, str) else _fit(*it) for it in pieces)


def is_purged(pieces: Pieces) -> bool:
    return any(PLACEHOLDER in piece[0] for piece in pieces if not isinstance(piece, str))


def _base64(escaped: str) -> str:
    return base64.b64encode(escaped.encode(errors="surrogateescape")).decode()


def _fit(text: str, length: int) -> bytes:
    """Asterisks fill the place of what was purged, since msgpack and pickle count their bytes."""
    data = text.encode()
    if len(data) == length:
        return data
    kept = data.split(PLACEHOLDER.encode())
    gaps, missing = max(len(kept) - 1, 1), length - sum(map(len, kept))
    # The first gaps take what does not divide evenly.
    fills = (b"*" * ((missing + gaps - 1 - gap) // gaps) for gap in range(gaps))
    return b"".join(part + next(fills, b"") for part in kept)
