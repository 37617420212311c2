// A textured mesh or a SOG scene is several files, and the server takes one for each model. So each is zipped with its own here.
import { isImage, isMaterial, modelsAmong, takesImage } from "./kinds.js";
import { zipped } from "./zip.js";

const stem = ({ file }) => file.name.replace(/\.[^.]*$/, "");
const folders = ({ path }) => path.split("/").slice(0, -1);
const join = (...parts) => parts.flat().join("/");
const NAMING = /^[ \t]*(mtllib|map_kd|comment\s+texturefile)\s.*|"uri"\s*:\s*"[^"]{1,999}"|"files"\s*:\s*\[[^\]]{1,999}/gim;

// Of files with one name, such as each decode's texture.png, those nearest to `owner`: by folder, and then by drop.
function nearest(owner, files) {
  function distance(file) {
    const [own, theirs] = [folders(owner), folders(file)];
    const shared = [...own, null].findIndex((name, depth) => name !== theirs[depth]);
    return 1000 * (own.length - shared) + 2 * (theirs.length - shared) + (file.drop !== owner.drop);
  }
  const least = Math.min(...files.map(distance));
  return files.filter((file) => distance(file) === least);
}

// The zip's members for what `owner` names, and for what that names in turn. `place` is the owner's folder in the zip.
async function namedBy(owner, place, others) {
  if (!/\.(obj|mtl|ply|gltf)$|(^|\/)meta\.json$/i.test(owner.path)) return [];
  const content = await owner.file.slice(0, /\.ply$/i.test(owner.path) ? 1 << 16 : undefined).text();
  const text = (content.match(NAMING) ?? []).join("\n").replace(/\\+\/?/g, "/").toLowerCase();
  const mentions = (path) => [path, encodeURI(path)].some((form) => {
    return new RegExp(`[\\s/"]${form.toLowerCase().replace(/[^\w]/g, "\\$&")}([\\s"]|$)`).test(text);
  });
  const members = [];
  for (const namesakes of Map.groupBy(others, ({ file }) => file.name.toLowerCase()).values()) {
    if (!mentions(namesakes[0].file.name)) continue;
    // The server looks for a file where it is said to be, and then beside the file that names it.
    const start = join(folders(owner), "");
    const below = namesakes.filter(({ path }) => path.startsWith(start) && path.includes("/", start.length) && mentions(path.slice(start.length)));
    const found = below.length ? [...Map.groupBy(below, ({ path }) => path).values()] : [namesakes];
    for (const [file, rival] of found.map((alike) => nearest(owner, alike))) {
      if (rival) throw new Error(`Cannot tell which ${file.file.name} belongs to ${owner.path}. Drop each mesh together with its own files.`);
      const name = join(place, below.length ? file.path.slice(start.length) : file.file.name);
      members.push([name, file]);
      if (isMaterial(file)) members.push(...(await namedBy(file, folders({ path: name }), others.filter(isImage))));
    }
  }
  return members;
}

// One file for each model. A mesh that names no image takes the one with its stem, or the only one there is.
export async function bundled(files) {
  const models = modelsAmong(files);
  const others = files.filter((file) => !models.includes(file));
  const images = others.filter(isImage);
  const unused = new Set(images);
  const bundles = [];
  let bare = false;
  for (const model of models) {
    const named = others.length ? await namedBy(model, [], others) : [];
    const namesakes = images.filter((file) => stem(file) === stem(model));
    const [image, rival] = nearest(model, namesakes.length ? namesakes : images.length === 1 ? images : []);
    const lacksImage = takesImage(model) && !named.some(([, file]) => isImage(file));
    const members = new Map(lacksImage && image && !rival ? [[`${model.file.name}.png`, image]] : named);
    for (const file of members.values()) unused.delete(file);
    const parts = members.size ? await zipped([[model.file.name, model], ...members].map(([name, { file }]) => [name, file])) : [model.file];
    bundles.push(new File(parts, model.path));
    bare ||= !members.size;
  }
  if (unused.size && bare) throw new Error(`Cannot tell which mesh ${[...unused][0].path} belongs to. Name it as its mesh is named, or remove it.`);
  return bundles;
}
