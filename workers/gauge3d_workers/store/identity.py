"""Names for work that depend on its content alone.

Workers score files under aliases made from their hashes, so that a result, like a prepared reference, belongs to no
request and can serve the next one. Each request's own file names are put in at the end.
"""

import hashlib
import json
import re

from gauge3d import __version__
from gauge3d.metrics import METRICS
from gauge3d_workers.store.records import FORMAT, StoredFile


def alias(role: str, file: StoredFile) -> str:
    """What a worker calls a file. It keeps the name's endings, such as .pcd.bin.gz, which can tell its format."""
    endings = re.search(r"(\.[A-Za-z][A-Za-z0-9]{0,5}){0,3}\Z", file.name)
    assert endings is not None
    return f"{role}-{file.sha256}{endings[0]}"


def identity(*parts: object) -> str:
    """A digest of JSON values together with the versions of the code that computes from them."""
    versions = FORMAT, __version__, {name: metric.version for name, metric in METRICS.items()}
    return hashlib.sha256(json.dumps([versions, parts], sort_keys=True).encode()).hexdigest()
