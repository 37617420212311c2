"""The readers of Gaussian splats, and what they share. Each decodes a block of splats at a time, to spare memory."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.compute.threads import in_chunks, thread_count
from gauge3d.formats.limits import check_splats, malformed
from gauge3d.geometry.splats import C0, TERMS, Splats

_BLOCK = 1 << 14


class Block(NamedTuple):
    """Some splats, as `Splats` takes them, but for the harmonics, which are in two parts."""

    points: NDArray[Any]
    scales: NDArray[Any]
    rotations: NDArray[Any]
    opacities: NDArray[Any]
    base: NDArray[Any]  # (n, 3)
    higher: NDArray[Any] | None = None  # (n, terms - 1, 3)


def assemble(
    count: int, decode: Callable[[slice], Block], precision: type = np.float32, camera_lines: Sequence[str] = ()
) -> Splats:
    """`decode` gives the splats in a range of rows. `precision` is the type of the positions."""
    check_splats(count)
    higher = decode(slice(0, 1)).higher
    harmonics = np.empty((count, 1 if higher is None else 1 + higher.shape[1], 3), np.float32)
    arrays: list[NDArray[Any]] = [np.empty((count, 3), precision)]
    arrays += [np.empty((count, *row), np.float32) for row in ((3,), (4,), ())]

    def fill(start: int, stop: int) -> None:
        for first in range(start, stop, _BLOCK):
            rows = slice(first, min(first + _BLOCK, stop))
            with np.errstate(all="ignore"):
                for array, values in zip([*arrays, harmonics[:, 0], harmonics[:, 1:]], decode(rows), strict=True):
                    if values is not None:
                        array[rows] = values

    in_chunks(fill, count, _BLOCK, thread_count())
    points, scales, rotations, opacities = arrays
    return Splats(points, scales, rotations, opacities, harmonics, camera_lines=camera_lines, copy=False)


def higher_terms(coefficients: int) -> int:
    """How many terms follow the first, given their coefficients for all three colours."""
    if coefficients / 3 + 1 not in TERMS:
        raise malformed(f"it has {coefficients} higher harmonics for each splat, where 0, 9, 24 or 45 are read")
    return coefficients // 3


def with_largest(three: NDArray[Any], place: NDArray[Any]) -> NDArray[np.float64]:
    """Unit quaternions from their three smallest parts, and the place of the part that was left out."""
    four = np.empty((len(three), 4))
    is_largest = np.arange(4) == place[:, None]
    four[is_largest] = np.sqrt(np.maximum(1 - np.square(three).sum(axis=1), 0))
    four[~is_largest] = three.ravel()
    return four


def bit_fields(words: NDArray[Any], *widths: int) -> NDArray[np.int64]:
    """(n, fields): the low bits of each word, cut into fields of these widths from the highest down."""
    sizes = np.array(widths)
    return np.asarray(words.astype(np.int64)[:, None] >> sizes.sum() - sizes.cumsum() & (1 << sizes) - 1)


def logit(opacities: NDArray[Any]) -> NDArray[np.float64]:
    """The inverse of the sigmoid."""
    return np.asarray(np.log(opacities) - np.log1p(-opacities))


def base_harmonics(colors: NDArray[Any]) -> NDArray[np.float64]:
    """From colours that run from 0 to 1."""
    return np.asarray((colors - 0.5) / C0)
