// A textured mesh is several files, and the server takes one for each model. So each is zipped with its own here.
const isImage = (file) => /\.(png|jpe?g|webp|bmp|tiff?|tga|ppm|gif)$/i.test(file.name);
const isMaterial = (file) => /\.mtl$/i.test(file.name);
const stem = (file) => file.name.replace(/\.[^.]*$/, "");

export function modelsAmong(files) {
  const hasGltf = files.some((file) => /\.gltf$/i.test(file.name));
  return files.filter((file) => !isImage(file) && !isMaterial(file) && !(hasGltf && /\.bin$/i.test(file.name)));
}

// The files that this one names, and those that they name in turn.
async function namedBy(file, others) {
  if (!/\.(obj|mtl|ply|gltf)$/i.test(file.name)) return [];
  const content = await file.slice(0, /\.ply$/i.test(file.name) ? 1 << 16 : undefined).text();
  const text = (content.match(/^[ \t]*(mtllib|map_kd|comment\s+texturefile)\s.*|"uri"\s*:\s*"[^"]{1,999}"/gim) ?? []).join().toLowerCase();
  const named = others.filter(({ name }) => [name, encodeURIComponent(name)].some((form) => text.includes(form.toLowerCase())));
  const further = await Promise.all(named.filter(isMaterial).map((material) => namedBy(material, others.filter(isImage))));
  return [...new Set([...named, ...further.flat()])];
}

// One file for each model. A mesh that names no image takes the one with its stem, or the only one there is.
export async function bundled(files) {
  const models = modelsAmong(files);
  const others = files.filter((file) => !models.includes(file));
  if (!others.length || !models.length) return files;
  const images = others.filter(isImage);
  const unused = new Set(images);
  const bundles = [];
  for (const model of models) {
    const named = await namedBy(model, others);
    const image = images.find((file) => stem(file) === stem(model)) ?? (images.length === 1 ? images[0] : undefined);
    const members = image && !named.some(isImage) ? [[`${model.name}.png`, image]] : named.map((file) => [file.name, file]);
    for (const [, file] of members) unused.delete(file);
    bundles.push(members.length ? new File(await zipped([[model.name, model], ...members]), model.name) : model);
  }
  if (unused.size && bundles.some((bundle) => models.includes(bundle))) {
    throw new Error(`Cannot tell which mesh ${[...unused][0].name} belongs to. Name it as its mesh is named.`);
  }
  return bundles;
}

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});

function crc32(bytes) {
  let crc = -1;
  for (let i = 0; i < bytes.length; i++) crc = CRC_TABLE[(crc ^ bytes[i]) & 255] ^ (crc >>> 8);
  return ~crc;
}

// The parts of a zip without compression. Its numbers are written as 16-bit words, low one first.
async function zipped(members) {
  const words = (...values) => Uint16Array.from(values.flat());
  const long = (value) => [value & 0xffff, value >>> 16];
  const [parts, directory] = [[], []];
  for (const [name, file] of members) {
    const utf8 = new TextEncoder().encode(name);
    const crc = crc32(new Uint8Array(await file.arrayBuffer()));
    const facts = [20, 0x800, 0, 0, 0x21, ...long(crc), ...long(file.size), ...long(file.size), utf8.length, 0];
    directory.push(words(0x4b50, 0x0201, 20, facts, 0, 0, 0, long(0), long(new Blob(parts).size)), utf8);
    parts.push(words(0x4b50, 0x0403, facts), utf8, file);
  }
  const [size, start] = [new Blob(directory).size, new Blob(parts).size];
  return [...parts, ...directory, words(0x4b50, 0x0605, 0, 0, members.length, members.length, long(size), long(start), 0)];
}
