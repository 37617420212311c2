"""The names under which answers are saved."""

import re
from urllib.parse import quote


def stem(name: str) -> str:
    """A user's name for a file without its ending, as a part of another file's name."""
    bare = re.sub(r"(?<=.)\.[A-Za-z][A-Za-z0-9]*(\.(gz|zst|xz|bz2))?\Z", "", name)
    return re.sub(r"[^\w.+=@-]+", "_", bare).lstrip(".")[-120:] or "decode"


def disposition(name: str) -> dict[str, str]:
    """The header that names an answer, in ASCII for curl and in full for browsers."""
    plain = re.sub(r"[^A-Za-z0-9.+=@-]", "_", name)
    return {"Content-Disposition": f"inline; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"}
