// A chosen file is { path, file, drop }: its path within what was dropped, and which drop or choice brought it.
const ending = (endings) => ({ path }) => new RegExp(`\\.(${endings})(\\.(gz|zst|xz|bz2))?$`, "i").test(path);

export const isImage = ending("png|jpe?g|webp|bmp|tiff?|tga|ppm|gif");
export const isMaterial = ending("mtl");
export const isGltf = ending("gltf");
export const isBinary = ending("bin");
export const takesImage = ending("obj|ply|drc"); // A glTF or a zip may hold its own, without naming any.
export const isKnownModel = ending("obj|ply|off|stl|glb|gltf|drc|pcd|la[sz]|xyz|pts|np[yz]|zip|splat|spz|sog");

export function modelsAmong(files) {
  const hasGltf = files.some(isGltf);
  return files.filter((file) => !isImage(file) && !isMaterial(file) && !(hasGltf && isBinary(file)));
}

// A folder of decodes often holds bitstreams and logs too. Beside known models, only what a mesh may name is kept.
export function wantedInFolder(files) {
  if (!files.some(isKnownModel)) return files;
  const hasGltf = files.some(isGltf);
  return files.filter((file) => isKnownModel(file) || isImage(file) || isMaterial(file) || (hasGltf && isBinary(file)));
}
