"""Build glTF scenes piece by piece, without gauge3d."""

import base64
import json
import struct

import numpy as np

from formats import writers

COMPONENTS = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}
TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


class Scene:
    def __init__(self):
        self.document, self.binary = {"asset": {"version": "2.0"}, "scenes": [{"nodes": []}]}, b""

    def add(self, kind, **item):
        self.document.setdefault(kind, []).append(item)
        return len(self.document[kind]) - 1

    def view(self, content):
        number = self.add("bufferViews", buffer=0, byteOffset=len(self.binary), byteLength=len(content))
        self.binary += content + bytes(-len(content) % 4)
        return number

    def accessor(self, values, dtype="f4", stored=True, **fields):
        values = np.asarray(values).astype(dtype).reshape(len(values), -1)
        fields |= {"bufferView": self.view(values.tobytes())} if stored else {}
        kind = TYPES[values.shape[1]]
        return self.add("accessors", count=len(values), componentType=COMPONENTS[dtype], type=kind, **fields)

    def primitive(self, points, faces=None, material=None, **attributes):
        """An attribute is its values, or the number of an accessor."""
        given = {"POSITION": points} | attributes
        numbers = {name: each if isinstance(each, int) else self.accessor(each) for name, each in given.items()}
        shape = {"mode": 0} if faces is None else {"indices": self.accessor(np.ravel(faces), "u4")}
        return {"attributes": numbers} | shape | ({} if material is None else {"material": material})

    def node(self, *primitives, mesh=(), **fields):
        fields |= {"mesh": self.add("meshes", primitives=primitives, **dict(mesh))} if primitives else {}
        self.document["scenes"][0]["nodes"].append(self.add("nodes", **fields))
        return self

    def texture(self, pixels, **sampler):
        image = self.add("images", bufferView=self.view(writers.png(pixels)), mimeType="image/png")
        return {"index": self.add("textures", source=image, sampler=self.add("samplers", **sampler))}

    def material(self, pixels=None, factor=(1, 1, 1), **sampler):
        mapping = {} if pixels is None else {"baseColorTexture": self.texture(pixels, **sampler)}
        return self.add("materials", pbrMetallicRoughness={"baseColorFactor": [*factor, 1]} | mapping)

    def gltf(self, uri=None):
        uri = uri or "data:application/octet-stream;base64," + base64.b64encode(self.binary).decode()
        return json.dumps(self.document | {"buffers": [{"byteLength": len(self.binary), "uri": uri}]}).encode()

    def glb(self):
        text = json.dumps(self.document | {"buffers": [{"byteLength": len(self.binary)}]}).encode()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text
        chunks += struct.pack("<I4s", len(self.binary), b"BIN\0") + self.binary
        return b"glTF" + struct.pack("<II", 2, 12 + len(chunks)) + chunks

    def write_with_side_files(self, path, pixels):
        """As a `.gltf`, with its buffer and its one image in files of their own."""
        (path.parent / "parts").mkdir()
        (path.parent / "parts/my data.bin").write_bytes(self.binary)
        (path.parent / "skin é.png").write_bytes(writers.png(pixels))
        self.document["images"] = [{"uri": "skin%20%C3%A9.png"}]
        path.write_bytes(self.gltf("parts/my%20data.bin"))
        return path
