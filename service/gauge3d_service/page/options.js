// The scoring options as form controls, made from the server's registry. Each control's name is the request's field.
import { make, option, tick } from "./dom.js";

function control(name, facts, given, catalog) {
  const choices = name === "model" ? catalog.models.map((model) => model.name ?? model) : facts.choices;
  if (facts.type === "list" || facts.repeatable) {
    const box = (value) => tick(value, make("input", { type: "checkbox", name, value, checked: [given].flat().includes(value) }));
    return make("span", { className: "row", role: "group", "aria-label": name }, choices.map(box));
  }
  const shared = { name, "aria-label": name };
  if (facts.type === "file") return make("input", { ...shared, type: "file" });
  if (facts.type === "bool") return make("input", { ...shared, type: "checkbox", checked: given ?? facts.default });
  if (choices.length) {
    const select = make("select", shared, facts.default === null && option("", "default"), choices.map((choice) => option(choice)));
    return Object.assign(select, { value: given ?? facts.default ?? "" });
  }
  const kind = facts.type === "str" ? { type: "text" } : { type: "number", step: facts.type === "int" ? 1 : "any" };
  return make("input", { ...shared, ...kind, value: given ?? "", placeholder: "default" });
}

// `given` holds the values to begin with. Without `withFiles`, the options that are files are left out.
export function optionFields(catalog, given = {}, withFiles = true) {
  const shown = Object.entries(catalog.options).filter(([, facts]) => withFiles || facts.type !== "file");
  const element = make("div", { className: "options" }, shown.map(([name, facts]) => make("div", { className: facts.type },
    make("b", {}, name), control(name, facts, given[name], catalog), make("small", { className: "dim" }, facts.help),
  )));

  function value(name, facts) {
    const controls = [...element.querySelectorAll(`[name=${name}]`)];
    if (facts.type === "list" || facts.repeatable) {
      const ticked = controls.filter((box) => box.checked).map((box) => box.value);
      return ticked.length ? ticked : undefined;
    }
    if (facts.type === "file") return controls[0].files[0];
    if (facts.type === "bool") return controls[0].checked;
    const text = controls[0].value.trim();
    return text === "" ? undefined : facts.type === "str" ? text : Number(text);
  }

  // An option that is left alone is undefined.
  return { element, values: () => Object.fromEntries(shown.map(([name, facts]) => [name, value(name, facts)])) };
}
