// An error map's colour scale. Its top follows each map, unless it is held so that decodes can be compared.
import { field, fill, make, tick } from "../dom.js";
import { rounded } from "../words.js";
import { RAMP } from "./shaders.js";

const held = new Map(); // By the kind of map. It lasts from screen to screen.

export function colourScale(onChange) {
  const [label, ticks] = [make("span", { className: "line" }), make("span", { className: "ticks" })];
  const ramp = make("span", { className: "ramp" });
  ramp.style.background = `linear-gradient(to right, ${RAMP})`;
  const [input, hold] = [make("input", { type: "number", min: 0, step: "any" }), make("input", { type: "checkbox" })];
  let [kind, own] = [null, 1];
  const top = () => held.get(kind) ?? own;

  function update() {
    hold.checked = held.has(kind);
    if (document.activeElement !== input) input.value = top();
    fill(ticks, ["0", rounded(top() / 2), `${rounded(top())} or more`].map((text) => make("span", {}, text)));
    onChange();
  }

  input.oninput = () => input.valueAsNumber > 0 && (held.set(kind, input.valueAsNumber), update());
  input.onblur = () => (input.value = top());
  hold.onchange = () => {
    if (hold.checked) held.set(kind, own);
    else held.delete(kind);
    update();
  };

  function show(newKind, map) {
    [kind, own] = [newKind, Number(rounded(map.top))];
    fill(label, (label.title = map.label));
    update();
  }

  const legend = make("div", { id: "scale" }, label, ramp, ticks);
  return { element: make("div", { className: "row" }, legend, field("Top of the scale", input), tick("Hold across decodes", hold)), show, top };
}
