// Fetches a decode's three shapes for the viewer. The server's picture stands in without WebGL, and for a map with no 3D form.
import { complain, request } from "../api.js";
import { fill, make } from "../dom.js";
import { advice, failure } from "../words.js";
import { readShape } from "./shape.js";
import { Viewer } from "./viewer.js";

export function damageView(leaving) {
  const picture = make("div", { id: "picture" });
  const element = make("div", {}, picture);
  const loads = {}; // For each pane, what it shows or waits for.
  let latest;
  let viewer = Viewer.create(leaving, () => {
    viewer.element.remove();
    viewer = null;
    show(...latest);
  });
  if (viewer) element.prepend(viewer.element);

  // The signal of a new load, or null if the pane has this already.
  function begin(pane, key) {
    if (loads[pane]?.key === key) return null;
    loads[pane]?.stop.abort();
    loads[pane] = { key, stop: new AbortController() };
    return AbortSignal.any([leaving, loads[pane].stop.signal]);
  }

  async function showPicture(path, kind, why, signal) {
    const response = await request(`${path}/error-map`, { query: { kind, format: "png" }, signal });
    const src = URL.createObjectURL(await response.blob());
    signal.addEventListener("abort", () => URL.revokeObjectURL(src));
    fill(picture, make("p", { className: "dim" }, why), make("img", { src, alt: `The reference, the decode and the ${kind} map` }));
  }

  async function load(pane, path, kind, key) {
    const signal = begin(pane, key);
    if (!signal) return;
    viewer.wait(pane, "Drawing…");
    if (pane === "map") fill(picture);
    try {
      const shape = await readShape(await request(`${path}/shapes/${kind}`, { signal }));
      if (!signal.aborted) viewer?.show(pane, shape, kind);
    } catch (error) {
      if (error.status === 401) complain(error);
      const pictured = pane === "map" && error.status === 422 && !signal.aborted
        && (await showPicture(path, kind, "This map is a picture, with no 3D form.", signal).then(() => true, () => false));
      if (signal.aborted) return;
      loads[pane].key = null;
      viewer?.wait(pane, pictured ? "This map is the picture below." : advice(error.message));
    }
  }

  // `path` is that of the result. All the decodes of one `job` have the same reference.
  function show(path, job, kind) {
    latest = [path, job, kind];
    if (viewer) {
      load("reference", path, "reference", job);
      load("decode", path, "distorted", path);
      load("map", path, kind, `${path} ${kind}`);
      return;
    }
    const signal = begin("map", Symbol());
    fill(picture, make("p", { className: "dim" }, "Drawing…"));
    showPicture(path, kind, "WebGL 2 is not available, so this is a picture from one side.", signal)
      .catch((error) => signal.aborted || fill(picture, failure(error.message)));
  }

  return { element, show };
}
