"""The record in a model file: what it serves and how it was trained. Imports neither torch nor NumPy."""

import json
from itertools import product
from typing import Any

FORMAT = 2
CEILING = 1  # The version of the ceiling that new models are kept under. A model with 0 has none.
KEY = "gauge3d"  # Of safetensors' metadata. With a second key, equal models could have unequal hashes.

# Format 1 had none of these keys.
_FORMAT_1_AXES = ("luma", "chroma", "curvature"), ("high", "medium", "low"), ("a", "b", "c", "d", "omega")
_FORMAT_1 = {"metric": "msissm", "ceiling": 0, "features": list(map("_".join, product(*_FORMAT_1_AXES)))}


def read_header(data: bytes) -> dict[str, Any]:
    """The record in a file's bytes, with the keys of today's format. A damaged one raises what JSON would."""
    metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
    record: dict[str, Any] = json.loads(metadata[KEY])
    return record | _FORMAT_1 if record["format"] == 1 else record
