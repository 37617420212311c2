// Building the page. Text from users only ever becomes a text node, never markup.

// Names with a dash, and `role`, are attributes; the others are properties. Children that are null or false are left out.
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-") || name === "role") element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== null && child !== undefined && child !== false));
  return element;
}

// Leaves text that has not changed alone, so that a selection in it lasts.
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const button = (text, onclick, properties) => make("button", { type: "button", onclick, ...properties }, text);
export const field = (text, control) => make("label", { className: "field" }, make("span", {}, text), control);
export const tick = (text, box) => make("label", { className: "tick" }, box, text);
export const option = (value, text = value) => make("option", { value }, text);
export const row = (...children) => make("div", { className: "row" }, children);
export const facts = (pairs) => make("dl", { className: "facts" }, pairs.map(([term, text]) => [make("dt", {}, term), make("dd", {}, text)]));

export function heading(text, element = make("h1", { tabIndex: -1 })) {
  document.title = `${text} · gauge3d`;
  return Object.assign(element, { textContent: text, title: text });
}

// A button that is switched off this way keeps the keyboard's focus, which `disabled` would take from it.
export const enable = (control, on) => control.setAttribute("aria-disabled", String(!on));
export const isEnabled = (control) => control.getAttribute("aria-disabled") !== "true";

// A table that becomes a list of cards on a phone. Each column is a title, or a node and its title.
export function table(columns, rows) {
  const titles = columns.map((column) => column.textContent ?? column);
  return make("div", { className: "scroll" }, make("table", { className: "cards" },
    make("thead", {}, make("tr", {}, columns.map((column) => make("th", { scope: "col" }, column)))),
    make("tbody", {}, rows.map((cells) => make("tr", {}, cells.map((cell, n) => make("td", { "data-of": titles[n] }, cell))))),
  ));
}

// A screen's address is a list of fields after the #, such as #job=ID&decode=0.
export function address(fields) {
  const given = Object.entries(fields).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return `#${given.map(([name, value]) => (value === true ? name : `${name}=${encodeURIComponent(value)}`)).join("&")}`;
}
