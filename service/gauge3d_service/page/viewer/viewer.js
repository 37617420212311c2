// The reference, the decode and an error map under one camera. The panes are laid out by CSS, over one canvas.
import { button, enable, field, fill, isEnabled, make, row, tick } from "../dom.js";
import { rounded } from "../words.js";
import { Camera } from "./camera.js";
import { HELP, listen } from "./gestures.js";
import { Renderer } from "./renderer.js";
import { colourScale } from "./scale.js";

const TITLES = { reference: "Reference", decode: "Decode", map: "Error map" };
const OVERLAP = 1.7; // A point's width over the usual gap, so that a surface looks closed from any side.
const REST_MS = 200; // After so long without a move, every point is drawn.
const PATIENCE_MS = 1500; // Or so long while a pane is empty, as on a slow computer that would hold up what is coming.
const FEWEST_POINTS = 60_000;

export class Viewer {
  #models = {};
  #camera = null;
  #visited = null; // The place that is ringed.
  #budget = 2 * FEWEST_POINTS; // How many points of a cloud are drawn while the camera moves.
  #frame = 0;
  #resting = 0;
  #drawnAt = 0;

  // Null without WebGL 2. `onLost` is called if the browser takes it away later.
  static create(signal, onLost) {
    const canvas = make("canvas");
    const gl = canvas.getContext("webgl2", { antialias: false, depth: false });
    if (!gl) return null;
    canvas.addEventListener("webglcontextlost", onLost, { signal });
    signal.addEventListener("abort", () => gl.getExtension("WEBGL_lose_context")?.loseContext());
    return new Viewer(new Renderer(gl), canvas);
  }

  constructor(renderer, canvas) {
    const redraw = () => this.#redraw();
    this.renderer = renderer;
    this.panes = Object.fromEntries(Object.entries(TITLES).map(([name, title]) => [name,
      make("div", { className: `pane ${name}` }, make("b", {}, title), make("p", { role: "status" }), make("i", { className: "ring", hidden: true })),
    ]));
    this.wipe = make("input", { type: "range", min: 0, max: 100, value: 50, "aria-label": "Place of the wipe", oninput: redraw });
    this.wiping = make("input", { type: "checkbox", onchange: () => (this.stage.classList.toggle("wiping"), redraw()) });
    this.size = make("input", { type: "range", min: -2, max: 2, step: 0.25, value: 0, oninput: redraw });
    this.stage = make("div", { id: "stage", tabIndex: 0, role: "application", "aria-label": `Viewer. ${HELP}` },
      canvas, Object.values(this.panes), make("div", { className: "wipe" }, this.wipe));
    this.scale = colourScale(redraw);
    this.jump = button("Jump to the worst place", () => isEnabled(this.jump) && this.#visitWorst());
    this.said = make("p", { id: "shown", className: "dim" });
    const reset = button("Reset view", () => this.#reset());
    this.element = make("div", {}, this.stage,
      make("div", { className: "tools" }, row(this.jump, reset, tick("Wipe", this.wiping), field("Point size", this.size)), this.scale.element), this.said);
    listen(this.stage, (change, event) => this.#move(change, event.target.closest(".pane")));
    new ResizeObserver(redraw).observe(this.stage);
  }

  // Empties a pane, and says why.
  wait(name, text) {
    this.#models[name]?.free();
    delete this.#models[name];
    this.#changed(name, text);
  }

  show(name, shape, kind) {
    this.#models[name] = this.renderer.load(shape);
    // The reference frames the view. Another shape does only until that has come.
    if (!this.#camera || (name === "reference" && !this.framed)) this.#camera = new Camera(shape);
    this.framed ||= name === "reference";
    if (name === "map") this.scale.show(kind, shape);
    this.#changed(name, null);
  }

  #changed(name, text) {
    fill(this.panes[name].querySelector("p"), text);
    this.#describe();
    this.#redraw();
  }

  #describe() {
    const { map } = this.#models;
    enable(this.jump, map?.worst.value > 0);
    const thinned = Object.entries(TITLES).flatMap(([pane, title]) => {
      return this.#models[pane]?.thinned ? `the ${title.toLowerCase()} shows ${this.#models[pane].thinned}` : [];
    });
    fill(this.said,
      map && (map.worst.value > 0 ? `The largest value is ${rounded(map.worst.value)}, at (${map.worst.place.map((x) => rounded(x, 7)).join(", ")}). ` : "This map is 0 everywhere. "),
      this.#visited && "Until the view is reset, a close view shows only a slice. ",
      thinned.length > 0 && make("b", {}, `Thinned for display: ${thinned.join("; ")}. The scores use everything. `), HELP);
  }

  #reset() {
    this.#visited = null;
    this.#describe();
    this.#move((camera) => camera.reset());
  }

  #visitWorst() {
    const { worst, spacing = 0 } = this.#models.map;
    this.#visited = worst.place;
    this.#describe();
    this.#move((camera) => camera.visit(worst.place, worst.facing, Math.min(Math.max(1 / (40 * spacing), 1.5), 4)));
  }

  #move(change, pane) {
    if (this.#camera) change(this.#camera, (pane ?? this.panes.reference).getBoundingClientRect());
    this.#redraw();
  }

  // A quick picture at once, and a whole one when the camera rests. The quick one has as many points as keep it smooth.
  #redraw() {
    this.stage.setAttribute("aria-busy", true);
    clearTimeout(this.#resting);
    this.#frame ||= requestAnimationFrame((now) => {
      const took = now - this.#drawnAt;
      [this.#frame, this.#drawnAt] = [0, now];
      if (took < 25) this.#budget = Math.min(this.#budget * 1.1, 1e7);
      else if (took > 50 && took < REST_MS) this.#budget = Math.max(this.#budget * 0.7, FEWEST_POINTS);
      if (this.#draw(this.#budget | 0)) return;
      const isFull = Object.keys(TITLES).every((name) => name in this.#models);
      this.#resting = setTimeout(() => this.#draw(Infinity), isFull ? REST_MS : PATIENCE_MS);
    });
  }

  // Returns whether nothing was left out.
  #draw(most) {
    const stage = this.stage.getBoundingClientRect();
    if (!stage.width) return true;
    const pixels = (length) => Math.round(length * Math.min(devicePixelRatio, 2));
    const cut = this.wipe.value / 100;
    const spans = this.wiping.checked ? { reference: [0, cut], decode: [cut, 1] } : {};
    this.stage.style.setProperty("--cut", cut);
    this.renderer.begin(pixels(stage.width), pixels(stage.height));
    for (const [name, element] of Object.entries(this.panes)) {
      const [model, box] = [this.#models[name], element.getBoundingClientRect()];
      this.#ring(element.querySelector(".ring"), model && box);
      if (!model) continue;
      const pane = { x: pixels(box.left - stage.left), y: pixels(stage.bottom - box.bottom), width: pixels(box.width), height: pixels(box.height) };
      const spacing = OVERLAP * 2 ** this.size.value * model.spacing * model.radius;
      this.renderer.draw(model, this.#camera, pane, spans[name] ?? [0, 1], { most, spacing, top: this.scale.top() });
    }
    const whole = Object.values(this.#models).every((model) => model.runs || model.count <= most);
    this.stage.setAttribute("aria-busy", !whole);
    this.stage.dataset.drawn = Object.keys(this.#models).sort().join(" ");
    return whole;
  }

  #ring(ring, box) {
    ring.hidden = !(this.#visited && box);
    if (ring.hidden) return;
    const matrix = this.#camera.matrix({ centre: this.#visited, radius: 1 }, box);
    Object.assign(ring.style, { left: `${50 + 50 * matrix[3]}%`, top: `${50 - 50 * matrix[7]}%` });
  }
}
