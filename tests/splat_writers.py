"""Write Gaussian splats in each format that is read, from the formats' descriptions."""

import gzip
import io
import json
import struct

import numpy as np
import zstandard
from PIL import Image

C0 = 0.28209479177387814


def arrays_of(scene):
    return [scene.points, scene.scales, scene.rotations, scene.opacities, scene.harmonics]


def _header(elements, comments=(), encoding="binary_little_endian"):
    lines = ["ply", f"format {encoding} 1.0", *(f"comment camera_position {line}" for line in comments)]
    for name, (count, kind, properties) in elements.items():
        lines += [f"element {name} {count}", *(f"property {kind} {each}" for each in properties)]
    return "\n".join([*lines, "end_header", ""]).encode()


def _numbered(name, count):
    return [f"{name}_{number}" for number in range(count)]


def _higher(scene):
    return scene.harmonics[:, 1:].transpose(0, 2, 1).reshape(len(scene), -1)


def ply(scene, cameras=(), order=slice(None), encoding="binary_little_endian"):
    """`order` picks and orders the properties."""
    higher = _higher(scene)
    names = ["x", "y", "z", *_numbered("f_dc", 3), *_numbered("f_rest", higher.shape[1]), "opacity"]
    names = np.array([*names, *_numbered("scale", 3), *_numbered("rot", 4)])[order]
    parts = [scene.points, scene.harmonics[:, 0], higher, scene.opacities[:, None], scene.scales, scene.rotations]
    table = np.hstack(parts, dtype=np.float32)[:, order]
    if encoding == "ascii":
        body = "".join(" ".join(map(repr, row)) + "\n" for row in table.tolist()).encode()
    else:
        body = table.astype(">f4" if "big" in encoding else "<f4", copy=False).tobytes()
    return _header({"vertex": (len(scene), "float", names)}, cameras, encoding) + body


def _bytes(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _opacities(scene):
    return _bytes(255 / (1 + np.exp(-scene.opacities)))


def _units(scene):
    return scene.rotations / np.linalg.norm(scene.rotations, axis=1, keepdims=True)


def _smallest_three(units):
    largest = np.abs(units).argmax(axis=1)
    positive = units * np.sign(units[np.arange(len(units)), largest])[:, None]
    return largest, np.array([np.delete(row, place) for row, place in zip(positive, largest, strict=True)])


def _word(fields, widths):
    word = np.zeros(len(fields), np.int64)
    for field, width in zip(fields.T, widths, strict=True):
        word = word << width | np.rint(field).astype(np.int64)
    return word.astype("<u4")


def compressed_ply(scene):
    values, limits, shares = np.hstack([scene.points, scene.scales, 0.5 + C0 * scene.harmonics[:, 0]]), [], []
    for start in range(0, len(scene), 256):
        chunk = values[start : start + 256]
        limits.append([*chunk.min(axis=0), *chunk.max(axis=0)])
        shares.append((chunk - chunk.min(axis=0)) / np.ptp(chunk, axis=0))
    shares, (largest, three), steps = np.vstack(shares), _smallest_three(_units(scene)), (2047, 1023, 2047)
    words = [
        _word(shares[:, :3] * steps, (11, 10, 11)),
        _word(np.column_stack([largest, (three / 2**0.5 + 0.5) * 1023]), (2, 10, 10, 10)),
        _word(shares[:, 3:6] * steps, (11, 10, 11)),
        _word(np.column_stack([shares[:, 6:] * 255, _opacities(scene)]), (8, 8, 8, 8)),
    ]
    higher, names = _bytes(np.floor((_higher(scene) / 8 + 0.5) * 256)), "x y z scale_x scale_y scale_z r g b"
    elements = {
        "chunk": (len(limits), "float", [f"{end}_{name}" for end in ("min", "max") for name in names.split()]),
        "vertex": (len(scene), "uint", [f"packed_{name}" for name in ("position", "rotation", "scale", "color")]),
        "sh": (len(scene), "uchar", _numbered("f_rest", higher.shape[1])),
    }
    return _header(elements) + np.array(limits, "<f4").tobytes() + np.column_stack(words).tobytes() + higher.tobytes()


def dot_splat(scene):
    floats = np.hstack([scene.points, np.exp(scene.scales)]).astype("<f4").view(np.uint8)
    colors, turns = _bytes(255 * (0.5 + C0 * scene.harmonics[:, 0])), _bytes((_units(scene) + 1) * 127.5)
    return np.column_stack([floats, colors, _opacities(scene), turns]).tobytes()


def spz(scene, version, own_axes=False):
    """With `own_axes`, an extension says that the axes are a PLY's."""
    points, units, higher = scene.points.copy(), _units(scene)[:, [1, 2, 3, 0]], scene.harmonics.copy()
    if not own_axes:
        points[:, 1:] *= -1
        units[:, 1:3] *= -1
        higher[:, [term for term in (1, 2, 4, 7, 9, 11, 12, 14) if term < higher.shape[1]]] *= -1
    if version == 2:
        turns = _bytes((units[:, :3] * np.sign(units[:, 3:]) + 1) * 127.5)
    else:
        largest, three = _smallest_three(units)
        turns = _word(np.column_stack([largest, np.abs(three) * 511 * 2**0.5 + 512 * (three < 0)]), (2, 10, 10, 10))
    arrays = [
        np.rint(points * 4096).astype("<i4").view(np.uint8).reshape(-1, 4)[:, :3],
        _opacities(scene),
        _bytes((scene.harmonics[:, 0] * 0.15 + 0.5) * 255),
        _bytes((scene.scales + 10) * 16),
        turns,
        _bytes(higher[:, 1:] * 128 + 128),
    ]
    streams = [array.tobytes() for array in arrays if array.size]
    extension = struct.pack("<III", 0xADBE0003, 4, 6) if own_axes else b""
    head = b"NGSP" + struct.pack("<IIBBB", version, len(scene), scene.degree, 12, 2 * own_axes)
    if version < 4:
        return gzip.compress(head + b"\0" + b"".join(streams) + extension)
    packed = list(map(zstandard.compress, streams))
    table = b"".join(struct.pack("<QQ", len(a), len(b)) for a, b in zip(packed, streams, strict=True))
    return head + struct.pack("<BI12x", len(streams), 32 + len(extension)) + extension + table + b"".join(packed)


def _webp(rows, width=32):
    pixels = np.full((-(-len(rows) // width) * width, 4), 255, np.uint8)
    pixels[: len(rows), : rows.shape[1]] = rows
    Image.fromarray(pixels.reshape(-1, width, 4)).save(
        file := io.BytesIO(), "webp", lossless=True, exact=True, method=0
    )
    return file.getvalue()


def sog(scene):
    """Its files by name."""
    files, meta = {}, {"version": 2, "asset": {"generator": "a test"}, "count": len(scene)}

    def add(entry, *images, **facts):
        names = [f"{entry}{number}.webp" for number in range(len(images))]
        files.update(zip(names, images, strict=True))
        meta[entry] = facts | {"files": names}

    def coded(values):
        book = np.linspace(values.min(), values.max(), 256)
        return _bytes((values - book[0]) / (book[1] - book[0])), book.tolist()

    logarithms = np.sign(scene.points) * np.log1p(np.abs(scene.points), dtype=float)
    low, high = logarithms.min(axis=0), logarithms.max(axis=0)
    whole = np.rint((logarithms - low) / (high - low) * 65535).astype(int)
    add("means", _webp(whole % 256), _webp(whole // 256), mins=low.tolist(), maxs=high.tolist())
    largest, three = _smallest_three(_units(scene))
    add("quats", _webp(np.column_stack([_bytes((three * 2**0.5 + 1) * 127.5), 252 + largest])))
    scales, book = coded(scene.scales)
    add("scales", _webp(scales), codebook=book)
    base, book = coded(scene.harmonics[:, 0])
    add("sh0", _webp(np.column_stack([base, _opacities(scene)])), codebook=book)
    if scene.degree:
        (palette, book), labels = coded(scene.harmonics[::-1, 1:]), np.arange(len(scene))[::-1]
        images = _webp(palette.reshape(-1, 3), 64 * palette.shape[1]), _webp(np.c_[labels % 256, labels // 256])
        add("shN", *images, count=len(scene), bands=scene.degree, codebook=book)
    return files | {"meta.json": json.dumps(meta).encode()}
