// Writes a zip without compression.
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
export async function zipped(members) {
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
