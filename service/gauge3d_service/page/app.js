// Text from users only ever becomes a text node, never markup.
import { bundled, modelsAmong } from "./bundle.js";

const REFRESH_MS = 1000;
const find = (selector) => document.querySelector(selector);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const coloured = (kind, text = kind) => make("span", { className: kind }, text);
const time = (item) => new Date(item.created_at).toLocaleString();
const count = ({ completed, total, failed }) => `${completed} of ${total}` + (failed ? `, ${failed} failed` : "");
const size = (bytes) => (bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(1)} GB`);
const isLive = (item) => item.status === "queued" || item.status === "running";
const openJobId = () => /^#job=(\w+)$/.exec(location.hash)?.[1];

async function request(path, options) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  if (response.status === 401 && token === sessionStorage.getItem("token")) {
    find("#sign-in").hidden = false;
    throw new Error(token ? "That token is not valid." : "This server needs a token.");
  }
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

const ask = async (path, options) => (await request(path, options)).json();

// A plain link cannot send the token, so with one the file is fetched first.
function link(properties, text) {
  async function follow(event) {
    event.preventDefault();
    const href = URL.createObjectURL(await (await request(properties.href)).blob());
    make("a", { ...properties, href }).click();
  }
  return make("a", { ...properties, onclick: (event) => sessionStorage.getItem("token") && follow(event).catch(report) }, text);
}

function table(titles, rows) {
  if (!rows.length) return coloured("empty", "None.");
  const line = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  return make("table", {}, line("th", titles), ...rows.map((cells) => line("td", cells)));
}

// Redraws only on a change, so that focus and selections survive a refresh.
const drawn = new Map();
function show(selector, data, draw) {
  const text = JSON.stringify(data);
  if (drawn.get(selector) !== text) find(selector).replaceChildren(draw());
  drawn.set(selector, text);
}

function cancelButton(kind, item) {
  const cancel = () => ask(`v1/${kind}/${item.id}/cancel`, { method: "POST" }).catch(report);
  return isLive(item) ? make("button", { onclick: cancel }, "Cancel") : "";
}

function report(error) {
  find("#outcome").replaceChildren(coloured("failed", error.message));
}

async function showLists() {
  const paths = ["v1/sweeps?limit=10", "v1/jobs?limit=20", "v1/workers", "v1/usage"];
  const [{ sweeps }, { jobs }, { workers }, usage] = await Promise.all(paths.map((path) => ask(path)));
  show("#sweeps", sweeps, () => table(
    ["submitted", "contents", "codecs", "status", "decodes", ""],
    sweeps.map((sweep) => [
      time(sweep), sweep.contents.join(", "), sweep.codecs.join(", "), coloured(sweep.status), count(sweep.progress),
      sweep.status === "succeeded" ? link({ href: `v1/sweeps/${sweep.id}/report` }, "Report") : cancelButton("sweeps", sweep),
    ]),
  ));
  show("#jobs", jobs, () => table(
    ["submitted", "reference", "status", "decodes", ""],
    jobs.map((job) => [
      time(job), make("a", { href: `#job=${job.id}` }, job.reference.name), coloured(job.status), count(job.progress),
      cancelButton("jobs", job),
    ]),
  ));
  show("#workers", workers, () => table(
    ["name", "device", "status"],
    workers.map((worker) => [worker.name, worker.device ?? "", coloured(worker.status, worker.error ?? worker.status)]),
  ));
  const use = [usage.team, `${usage.files}`, size(usage.bytes), usage.quota_bytes === null ? "none" : size(usage.quota_bytes)];
  show("#usage", use, () => table(["team", "files", "used", "quota"], [use]));
}

let errorMaps = {};
let scoreFacts = {};
let endedJobId;
async function showJob() {
  const id = openJobId();
  if (!id || id === endedJobId) return;
  const job = await ask(`v1/jobs/${id}`);
  if (id !== openJobId()) return;
  endedJobId = isLive(job) ? undefined : id;
  find("#job").hidden = false;
  find("#job h2").textContent = `Scores against ${job.reference.name}`;
  const skipped = new Set(job.results.flatMap((result) => Object.entries(result.skipped).map(([metric, why]) => `Skipped ${metric}: ${why}.`)));
  find("#job-status").replaceChildren(coloured(job.status), ` (${count(job.progress)}) `, job.error?.detail ?? [...skipped].join(" "));
  const notes = new Set(job.results.flatMap((result) => result.notes.map((note) => note.detail)));
  find("#notes").replaceChildren(...[...notes].map((note) => make("li", {}, note)));
  const keys = Object.keys(scoreFacts).filter((key) => scoreFacts[key].main && job.results.some((result) => key in result.scores));
  show("#scores", [id, job.results], () => table(
    ["decode", ...keys.map(scoreTitle), "error map"],
    job.results.map((result, number) => [
      result.distorted.name,
      ...keys.map((key) => (key in result.scores ? Number(result.scores[key]).toPrecision(4) : "")),
      result.error ? coloured("failed", result.error.detail) : make("span", {}, ...mapButtons(id, number, result)),
    ]),
  ));
}

function scoreTitle(key) {
  const { meaning, unit, better } = scoreFacts[key];
  return make("span", { title: `${meaning}${unit && `, in ${unit}`}; ${better} is better` }, key);
}

function mapButtons(id, number, result) {
  const kinds = Object.keys(errorMaps).filter((kind) => errorMaps[kind] in result.details);
  const path = (kind) => `v1/jobs/${id}/results/${number}/error-map?kind=${kind}`;
  return kinds.map((kind) => make("button", { onclick: () => showPicture(path(kind), result.distorted.name) }, kind));
}

async function showPicture(path, name) {
  const place = make("p", {}, "Drawing…");
  find("#picture").replaceChildren(place);
  try {
    const src = URL.createObjectURL(await (await request(`${path}&format=png`)).blob());
    const image = make("img", { src, alt: `Reference, decode and error map of ${name}`, onload: () => URL.revokeObjectURL(src) });
    place.replaceChildren(make("b", {}, name), " ", link({ href: `${path}&format=ply`, download: "error-map.ply" }, "Download as PLY"), image);
  } catch (error) {
    place.replaceChildren(coloured("failed", error.message));
  }
}

async function showMetrics() {
  const { metrics, scores, error_maps } = await ask("v1/metrics");
  errorMaps = error_maps;
  scoreFacts = scores;
  const box = ({ name }) => make("label", {}, make("input", { type: "checkbox", name: "metric", value: name }), name);
  find("#metrics").replaceChildren(...metrics.map(box));
}

async function refresh() {
  try {
    if (!find("#metrics").children.length) await showMetrics();
    await Promise.all([showLists(), showJob()]);
    find("#connection").textContent = "";
  } catch (error) {
    find("#connection").textContent = error.message;
  }
}

find("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", new FormData(event.target).get("token"));
  event.target.hidden = true;
  refresh();
};

find("#submit").onsubmit = async (event) => {
  event.preventDefault();
  const body = new FormData(event.target);
  if (!body.get("peak")) body.delete("peak");
  find("#submit button").disabled = true;
  find("#outcome").replaceChildren("Uploading…");
  try {
    for (const field of ["reference", "distorted"]) {
      const models = await bundled(body.getAll(field));
      if (field === "reference" && models.length > 1) throw new Error("Choose one reference, not several.");
      body.delete(field);
      for (const model of models) body.append(field, model);
    }
    location.hash = `job=${(await ask("v1/jobs", { method: "POST", body })).id}`;
    find("#outcome").replaceChildren();
  } catch (error) {
    report(error);
  }
  find("#submit button").disabled = false;
};

for (const zone of document.querySelectorAll(".drop")) {
  const input = zone.querySelector("input");
  zone.ondragover = (event) => {
    event.preventDefault();
    zone.classList.add("over");
  };
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    if (input.name === "reference" && modelsAmong([...event.dataTransfer.files]).length > 1) report(new Error("Drop one reference, not several."));
    else input.files = event.dataTransfer.files;
  };
}

window.onhashchange = () => {
  endedJobId = undefined;
  find("#job").hidden = true; // Or the last job's scores would stand for one that cannot be read.
  find("#picture").replaceChildren();
  refresh();
};

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
