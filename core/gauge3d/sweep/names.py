"""Users' labels as the names of files."""

import hashlib
import re


def file_name(label: str) -> str:
    """The label if it is safe on every system. Otherwise it is made so, with a digest that keeps it apart."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", label):
        return label
    digest = hashlib.sha256(label.encode(errors="replace")).hexdigest()[:8]
    return f"{re.sub('[^A-Za-z0-9_-]+', '_', label)[:40].strip('_-')}+{digest}"
