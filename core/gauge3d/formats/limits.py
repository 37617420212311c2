"""The most that is read from one file, and the refusals that every reader shares."""

import re

from gauge3d.errors import InputError

MAX_BYTES = 8 << 30  # of a file, and of what it decompresses to
MAX_POINTS = 200_000_000
MAX_FACES = 200_000_000
MAX_SPLATS = 32_000_000
MAX_CONCAVE_CORNERS = 20_000
MAX_PIXELS = 1 << 30  # of all a mesh's images together
MAX_HEADER = 1 << 20
MAX_PREAMBLE = 1 << 16  # the text above a table's first row


def check_limit(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise InputError(f"too large: {amount:,} {what}, where the limit is {limit:,}", "too_large")


def check_points(count: int) -> None:
    if count == 0:
        raise InputError("the file has no points", "no_points")
    check_limit(count, MAX_POINTS, "points")


def check_splats(count: int) -> None:
    if count == 0:
        raise InputError("the file has no splats", "no_points")
    check_limit(count, MAX_SPLATS, "splats")


def check_held(promised: int, held: int, what: str = "points") -> None:
    if held < promised:
        raise truncated(f"the header promises {promised:,} {what} but the file holds {max(held, 0):,}")


def check_spent(rest: memoryview) -> None:
    """Refuse more than padding after the last record: the header has the wrong count or types."""
    if not re.fullmatch(rb"[\s\0\x1a]*+", rest):
        raise malformed(f"the file holds {len(rest):,} bytes beyond what the header declares")


def truncated(cause: str) -> InputError:
    return InputError(f"truncated: {cause}", "truncated_file")


def malformed(cause: str) -> InputError:
    return InputError(f"malformed: {cause}", "malformed_file")


def unreadable(error: OSError) -> InputError:
    return InputError(f"cannot be read: {error.strerror}", "unreadable_file")


def unsupported(cause: str) -> InputError:
    return InputError(cause, "unsupported_format")
