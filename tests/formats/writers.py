"""Write clouds and meshes in each format, without gauge3d."""

import io
import json
import struct
import zipfile

import DracoPy
import laspy
import lzf
import numpy as np
from PIL import Image

PLY_TYPES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint32", "f4": "float"}
PLY_TYPES["f8"] = "float64"
PLY_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">"}


def named(names, values, dtype):
    return dict(zip(names.split(), np.asarray(values).astype(dtype).T, strict=True))


def rows(columns, blank=" ", end="\n", prefix=""):
    cells = zip(*(column.astype(str).tolist() for column in columns), strict=True)
    return "".join(prefix + blank.join(row) + end for row in cells).encode()


def records(columns, order="<"):
    return np.rec.fromarrays(list(columns), dtype=[("", column.dtype.newbyteorder(order)) for column in columns])


def ply(columns, encoding="binary_little_endian", faces=(), end="\n", blank=" ", comments=(), camera=False):
    header = ["ply", f"format {encoding} 1.0", *(f"comment {comment}" for comment in comments)]
    header += ["element camera 1", "property uchar zoom", "property list uchar uchar tags"] * camera
    header += [f"element vertex {len(columns['x'])}"]
    header += [f"property {PLY_TYPES[column.dtype.str[1:]]}{blank}{name}" for name, column in columns.items()]
    header += [f"element face {len(faces)}", "property list ushort int vertex_indices", "property uchar flag"]
    head = end.join([*header, "end_header", ""]).encode()
    if encoding == "ascii":
        lists = "".join(blank.join(map(str, [len(face), *face, 7])) + end for face in faces)
        return head + f"9 2 1 1{end}".encode() * camera + rows(columns.values(), blank, blank + end) + lists.encode()
    order = PLY_ORDERS[encoding]
    lists = b"".join(struct.pack(f"{order}H{len(face)}iB", len(face), *face, 7) for face in faces)
    return head + b"\x09\x02\x01\x01" * camera + records(columns.values(), order).tobytes() + lists


def packed_rgb(colors, dtype):
    return (colors.astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32)).view(dtype)


def pcd(columns, encoding, end="\n"):
    arrays, count = list(columns.values()), len(columns["x"])
    header = ["# .PCD v0.7", "VERSION 0.7", "FIELDS " + " ".join(columns)]
    header += ["SIZE " + " ".join(str(column.itemsize) for column in arrays)]
    header += ["TYPE " + " ".join(column.dtype.kind.upper() for column in arrays), "COUNT" + " 1" * len(arrays)]
    header += [f"WIDTH {count}", "HEIGHT 1", "VIEWPOINT 0 0 0 1 0 0 0", f"POINTS {count}", f"DATA {encoding}", ""]
    if encoding == "binary_compressed":
        plain = b"".join(column.tobytes() for column in arrays)
        packed = lzf.compress(plain, 2 * len(plain) + 64)
        body = struct.pack("<II", len(packed), len(plain)) + packed
    else:
        body = rows(arrays, end=end) if encoding == "ascii" else records(arrays).tobytes()
    return end.join(header).encode() + body


def saved(save, *arguments, **keywords):
    stream = io.BytesIO()
    save(stream, *arguments, **keywords)
    return stream.getvalue()


def las(points, colors, compress=False, point_format=2):
    data = laspy.create(point_format=point_format)
    data.header.scales, data.header.offsets = np.full(3, 1 / 64), np.floor(points.min(axis=0)).astype(float)
    data.x, data.y, data.z = points.T.astype(float)
    data.red, data.green, data.blue = colors.T
    return saved(data.write, do_compress=compress)


def draco(points, faces=None, colors=None):
    return DracoPy.encode(points, faces, quantization_bits=0, preserve_order=True, colors=colors)


def obj(points, faces):
    return rows(points.T, prefix="v ") + "".join(f"f {' '.join(str(i + 1) for i in face)}\n" for face in faces).encode()


def off(points, faces):
    lists = "".join(f"{len(face)} {' '.join(map(str, face))}\n" for face in faces)
    return f"OFF\n{len(points)} {len(faces)} 0\n".encode() + rows(points.T) + lists.encode()


def stl(points, faces, text=False):
    corners = points[np.asarray(faces)].astype(np.float32)
    if text:
        facet = "facet normal 0 0 0\n outer loop\n" + "  vertex {} {} {}\n" * 3 + " endloop\nendfacet\n"
        body = "".join(facet.format(*row) for row in corners.reshape(-1, 9).astype(str).tolist())
        return f"solid part\n{body}endsolid part\n".encode()
    triangles = np.zeros(len(corners), "(3,)<f4,(3,3)<f4,<u2")
    triangles["f1"] = corners
    return b"solid, but binary".ljust(80) + struct.pack("<I", len(corners)) + triangles.tobytes()


def png(pixels):
    return saved(Image.fromarray(np.asarray(pixels, np.uint8)).save, "PNG")


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def glb(points, faces, uvs=None, image=None, mode=4, **overrides):
    arrays = [np.asarray(faces, "<u4").reshape(-1, 1), np.asarray(points, "<f4")]
    arrays += [] if uvs is None else [np.asarray(uvs, "<f4")]
    blobs = [array.tobytes() for array in arrays] + ([image] if image else [])
    starts = np.cumsum([0, *map(len, blobs)]).tolist()
    primitive = {"indices": 0, "attributes": {"POSITION": 1}, "mode": mode}
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}],
        "buffers": [{"byteLength": starts[-1]}],
        "bufferViews": [{"buffer": 0, "byteOffset": starts[i], "byteLength": len(b)} for i, b in enumerate(blobs)],
        "accessors": [
            {"bufferView": i, "count": len(array), "componentType": 5126 if i else 5125, "type": kind}
            for i, (array, kind) in enumerate(zip(arrays, ("SCALAR", "VEC3", "VEC2"), strict=False))
        ],
    }
    if image:
        primitive["material"], primitive["attributes"]["TEXCOORD_0"] = 0, 2
        document["materials"] = [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}]
        document |= {"textures": [{"source": 0}], "images": [{"bufferView": 3, "mimeType": "image/png"}]}
    chunks = b""
    for kind, body, padding in (
        (b"JSON", json.dumps(document | overrides).encode(), b" "),
        (b"BIN\0", b"".join(blobs), b"\0"),
    ):
        body += padding * (-len(body) % 4)
        chunks += struct.pack("<I", len(body)) + kind + body
    return b"glTF" + struct.pack("<II", 2, 12 + len(chunks)) + chunks


def cloud_files(points, colors):
    """One file of each format and encoding, by name, to be written when called."""
    xyz = named("x y z", points, np.float32)
    plain, packed = xyz | named("red green blue", colors, np.uint8), xyz | {"rgb": packed_rgb(colors, np.uint32)}
    return {
        "binary.ply": lambda: ply(plain),
        "ascii.ply": lambda: ply(plain, "ascii"),
        "ascii.pcd": lambda: pcd(packed, "ascii"),
        "binary.pcd": lambda: pcd(packed, "binary"),
        "compressed.pcd": lambda: pcd(packed, "binary_compressed"),
        "cloud.las": lambda: las(points, colors.astype(np.uint16) * 257),
        "cloud.laz": lambda: las(points, colors.astype(np.uint16) * 257, compress=True),
        "cloud.drc": lambda: draco(points, colors=colors),
        "cloud.xyz": lambda: rows(plain.values()),
        "cloud.pts": lambda: b"%d\n" % len(points) + rows([*xyz.values(), colors[:, 0], *colors.T]),
        "cloud.csv": lambda: b"x,y,z,red,green,blue\n" + rows(plain.values(), ","),
        "scan.bin": lambda: np.column_stack([points, colors[:, 0] / 255]).astype("<f4").tobytes(),
        "cloud.npy": lambda: saved(np.save, np.column_stack([points, colors])),
        "cloud.npz": lambda: saved(np.savez, points=points, colors=colors),
    }


def mesh_files(points, faces):
    xyz = named("x y z", points, np.float32)
    return {
        "mesh.obj": lambda: obj(points, faces),
        "mesh.off": lambda: off(points, faces),
        "binary-mesh.ply": lambda: ply(xyz, faces=faces),
        "ascii-mesh.ply": lambda: ply(xyz, "ascii", faces),
        "binary.stl": lambda: stl(points, faces),
        "ascii.stl": lambda: stl(points, faces, text=True),
        "mesh.glb": lambda: glb(points, faces),
        "mesh.drc": lambda: draco(points, faces),
    }


def random_cloud(seed, count=40):
    """Coordinates that every format holds exactly."""
    rng = np.random.default_rng(seed)
    return (rng.integers(-8000, 8000, (count, 3)) / 8).astype(np.float32), rng.integers(0, 256, (count, 3), np.uint8)


def grid_faces(side):
    corner = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    return (corner + np.array([0, 1, side, 1, side + 1, side])).reshape(-1, 3)
