"""The `.splat` files of web viewers: 32 bytes for each splat, and no header."""

import numpy as np

from gauge3d.formats.file import File
from gauge3d.formats.limits import malformed, truncated
from gauge3d.formats.splats import Block, assemble, base_harmonics, logit
from gauge3d.geometry.splats import Splats

_RECORD = np.dtype([("point", "<f4", 3), ("size", "<f4", 3), ("color", "u1", 4), ("rotation", "u1", 4)])


def parse(file: File) -> Splats:
    if len(file.content) % _RECORD.itemsize:
        raise truncated(
            f"a .splat file has {_RECORD.itemsize} bytes for each splat, but this has {len(file.content):,}"
        )
    records = file.content.view(_RECORD)
    if (len(records) > 1 and file.is_text) or (records["size"] < 0).any():
        raise malformed("it is text, or a splat has a negative size, so this is not a .splat file")

    def decode(rows: slice) -> Block:
        own = records[rows]
        color, scales = own["color"] / 255, np.log(own["size"].astype(np.float64))
        return Block(
            own["point"], scales, own["rotation"] / 127.5 - 1, logit(color[:, 3]), base_harmonics(color[:, :3])
        )

    return assemble(len(records), decode)
