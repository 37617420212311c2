"""Sequences: the names of their frames' files, and each frame's share of what was measured for them all."""

import re

MOST_FRAMES = 100_000  # Of one sequence.

# Python's {frame} and {frame:04}, and C's %d and %04d.
_NUMBER = re.compile(r"\{frame(?::0(\d)d?|:d)?\}|%(?:0(\d))?d")


def is_pattern(name: str) -> bool:
    return _NUMBER.search(name) is not None


def for_frame(pattern: str, frame: int) -> str:
    return _NUMBER.sub(lambda found: str(frame).zfill(int(found[1] or found[2] or 0)), pattern)


def share_bytes(size: int, count: int, index: int, start: int = 0) -> int:
    """A frame's even share of `size` bytes, as if a bitstream's were dealt out in turn, these from its byte `start`.

    The shares add up exactly, and those of a bitstream's parts never come to more than that of the whole.
    """
    return len(range(start + (index - start) % count, start + size, count))
