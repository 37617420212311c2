// The form for a new job. It keeps what it holds while other screens are shown, and so does an upload.
import { action, complain, upload } from "../api.js";
import { address, button, enable, field, fill, heading, isEnabled, make, row } from "../dom.js";
import { bundled } from "../files/bundle.js";
import { modelsAmong } from "../files/kinds.js";
import { picker } from "../files/picker.js";
import { optionFields } from "../options.js";
import { advice, size } from "../words.js";

let form;

export function submitScreen(main, { catalog }) {
  fill(main, heading("Score decodes against their reference"), (form ??= newForm(catalog)));
}

function newForm(catalog) {
  const message = make("p", { id: "outcome", className: "bad", role: "alert" });
  const forget = () => fill(message);
  const reference = picker("reference", "Reference", "Drop a cloud, or a mesh with its materials and images.", forget);
  const distorted = picker("distorted", "Decodes", "Drop files or folders. Each drop adds to the list.", forget);
  const name = make("input", { type: "text", maxLength: 200, placeholder: "such as a commit" });
  const options = optionFields(catalog);
  const score = make("button", { className: "main" }, "Score");
  const [bar, sent] = [make("progress", { "aria-label": "Upload" }), make("span", { className: "dim" })];
  let stopping;
  const sending = Object.assign(row(button("Stop", () => stopping.abort()), bar, sent), { hidden: true });

  async function body() {
    const references = modelsAmong(reference.files());
    if (!references.length) throw new Error("Choose a reference: a cloud or a mesh.");
    if (references.length > 1) throw new Error(`Keep one reference, and remove the others: there are ${references.length}.`);
    if (!modelsAmong(distorted.files()).length) throw new Error("Choose at least one decode.");
    const fields = { name: name.value.trim() || undefined, ...options.values() };
    [fields.reference, fields.distorted] = [await bundled(reference.files()), await bundled(distorted.files())];
    const data = new FormData();
    for (const [key, values] of Object.entries(fields)) for (const value of [values ?? []].flat()) data.append(key, value);
    return data;
  }

  function showProgress(loaded, total) {
    bar.value = loaded / total;
    fill(sent, loaded < total ? `Sent ${size(loaded)} of ${size(total)}` : `Sent ${size(total)}; the server is storing it`);
  }

  async function submit() {
    if (!isEnabled(score)) return;
    stopping = new AbortController();
    forget();
    enable(score, false);
    bar.removeAttribute("value");
    fill(sent, "Preparing");
    sending.hidden = false;
    try {
      const job = await upload("jobs", await body(), showProgress, stopping.signal);
      if (form.isConnected) location.hash = address({ job: job.id });
      form = undefined;
      return; // The button stays off, for the second half of a double click.
    } catch (error) {
      if (error.status === 401) complain(error);
      else if (error.name !== "AbortError") fill(message, advice(error.message));
    }
    sending.hidden = true;
    enable(score, true);
  }

  return make("form", { onsubmit: action(submit), oninput: forget },
    make("div", { className: "pair" }, reference.element, distorted.element),
    make("details", {}, make("summary", {}, "Options"), options.element),
    row(field("Name", name), score), sending, message,
  );
}
