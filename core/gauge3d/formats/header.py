"""The text header that PLY and PCD put before their data."""

import re

from gauge3d.formats.file import File
from gauge3d.formats.limits import MAX_HEADER, check_limit, truncated


def split_header(file: File, last_line: bytes, what: str) -> tuple[list[list[str]], int]:
    """The words of each line, in lower case, down to one that matches `last_line`; and where the data begins."""
    end = re.search(rb"(?i)([\r\n])[ \t]*%b[ \t]*(\r\n|\r|\n|\Z)" % last_line, file.content[:MAX_HEADER].data)
    if end is None:
        check_limit(len(file.content), MAX_HEADER, f"bytes without {what}")
        raise truncated(f"it ends before {what}")
    lines = [line.decode(errors="replace").lower().split() for line in file.head(end.start(2)).splitlines()]
    # Where lines end in a bare CR, a line feed after the header is already data.
    return lines, end.end() - (end.groups() == (b"\r", b"\r\n"))
