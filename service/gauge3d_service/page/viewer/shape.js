// Reads a cloud, a mesh or an error map as `gauge3d/pictures/shapes.py` writes it.
const ARRAYS = { positions: Float32Array, colors: Uint8Array, uvs: Float32Array, values: Float32Array };

export async function readShape(response) {
  const buffer = await response.arrayBuffer();
  const start = 4 + new DataView(buffer).getUint32(0, true);
  const shape = JSON.parse(new TextDecoder().decode(buffer.slice(4, start)));
  for (const [name, [offset, length]] of Object.entries(shape.parts)) {
    const Kind = ARRAYS[name] ?? Uint8Array;
    const part = new Kind(buffer, start + offset, length / Kind.BYTES_PER_ELEMENT);
    shape.parts[name] = name in ARRAYS ? part : await createImageBitmap(new Blob([part]), { colorSpaceConversion: "none" });
  }
  return shape;
}
