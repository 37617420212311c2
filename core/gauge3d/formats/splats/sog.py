"""PlayCanvas's SOG, version 2: a `meta.json`, and lossless images with a pixel for each splat."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gauge3d.errors import InputError
from gauge3d.formats.file import File
from gauge3d.formats.images import decode_rgba
from gauge3d.formats.limits import MAX_HEADER, MAX_SPLATS, check_held, check_limit, check_splats, malformed, unsupported
from gauge3d.formats.splats import Block, assemble, logit, with_largest
from gauge3d.geometry.splats import TERMS, Splats

_PER_ROW = 64  # Entries in a row of the palette of higher harmonics.
_FIRST_MODE = 252


def parse(file: File) -> Splats:
    check_limit(len(file.content), MAX_HEADER, "bytes of meta.json")
    try:
        meta = json.loads(file.content.tobytes())
        if meta.get("version") != 2:
            raise unsupported(f"SOG version {meta.get('version', 1)!r:.20} is not read; version 2 is")
        if type(count := meta["count"]) is not int or count < 0:
            raise ValueError("the count is not a whole number")
        check_splats(count)
        decode = _decoder(file, meta, count)
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise malformed(f"the SOG's meta.json cannot be understood: {cause}") from None
    return assemble(count, decode)


def _decoder(file: File, meta: Any, count: int) -> Callable[[slice], Block]:
    def image(entry: str, number: int) -> NDArray[np.uint8]:
        name, content = file.side_files.read(meta[entry]["files"][number])
        try:
            return decode_rgba(content, 2 * MAX_SPLATS)
        except InputError as error:
            raise InputError(
                f"{name!r} {error}", "too_large" if error.code == "too_large" else "malformed_file"
            ) from None

    def pixels(entry: str, number: int = 0) -> NDArray[np.uint8]:
        rows = image(entry, number).reshape(-1, 4)
        check_held(count, len(rows), "splats")
        return rows[:count]

    def looked_up(entry: str, indices: NDArray[np.uint8]) -> NDArray[np.float32]:
        return np.array(meta[entry]["codebook"], np.float32).reshape(len(meta[entry]["codebook"]))[indices[..., :3]]

    low, high = (np.array(meta["means"][end], np.float64).reshape(3) for end in ("mins", "maxs"))
    fine, coarse, turns, first = pixels("means"), pixels("means", 1), pixels("quats"), pixels("sh0")
    if turns[:, 3].min() < _FIRST_MODE:
        raise malformed("the SOG's rotations are damaged: a pixel's alpha is under 252")
    scales, base = looked_up("scales", pixels("scales")), looked_up("sh0", first)
    palette, labels = None, np.empty(0, np.intp)
    if "shN" in meta:
        terms, entries = dict(enumerate(TERMS[1:], 1))[meta["shN"]["bands"]] - 1, image("shN", 0)
        labels = pixels("shN", 1)[:, :2] @ np.array([1, 256])
        if entries.shape[1] != _PER_ROW * terms or labels.max() >= _PER_ROW * len(entries):
            raise malformed("the SOG's palette of harmonics does not fit its bands and its labels")
        palette = looked_up("shN", entries.reshape(-1, terms, 4)[: labels.max() + 1])

    def decode(rows: slice) -> Block:
        logarithms = low + (high - low) * ((fine[rows, :3] + 256.0 * coarse[rows, :3]) / 65535)
        return Block(
            np.sign(logarithms) * np.expm1(np.abs(logarithms)),
            scales[rows],
            with_largest((turns[rows, :3] / 127.5 - 1) / np.sqrt(2), turns[rows, 3] - _FIRST_MODE),
            logit(first[rows, 3] / 255),
            base[rows],
            None if palette is None else palette[labels[rows]],
        )

    return decode
