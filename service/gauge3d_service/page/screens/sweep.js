// One sweep, alone or against another as its baseline. It shows the server's own report, with each point made a link.
import { action, ask, complain, download, follow, request } from "../api.js";
import { controls } from "../controls.js";
import { address, button, enable, field, fill, heading, make, option, row } from "../dom.js";
import { isLive, sweepTitle, when } from "../words.js";
import { pageOf } from "./lists.js";

const SVG = "http://www.w3.org/2000/svg";
const LINK_STYLE = `a { color: #0065a0; }
  svg a circle { fill: transparent; } svg a:hover circle, svg a:focus circle { stroke: #1c2330; }`;

const pointOf = ({ content, codec, rate }) => JSON.stringify([content, codec, rate]);
export const decodeTitle = ({ codec, rate, frame }) => `${codec} ${rate}${frame === null ? "" : `, frame ${frame}`}`;

// For each point of a sweep, in the report's order, its first decode.
async function pointsOf(id, signal) {
  const { decodes } = await ask(`sweeps/${encodeURIComponent(id)}/decodes`, { signal });
  const first = ([decode]) => ({ href: address({ job: decode.job, decode: decode.result }), title: `${decode.content}, ${decodeTitle(decode)}` });
  return new Map([...Map.groupBy(decodes, pointOf)].map(([point, own]) => [point, first(own)]));
}

function linkMark(mark, href) {
  const [link, target] = ["a", "circle"].map((tag) => document.createElementNS(SVG, tag));
  const mean = (axis) => [...mark.points].reduce((sum, corner) => sum + corner[axis], 0) / mark.points.length;
  for (const [name, value] of Object.entries({ cx: mean("x"), cy: mean("y"), r: 6 })) target.setAttribute(name, value);
  link.setAttribute("href", href);
  link.setAttribute("tabindex", -1); // The keyboard has the table of points, where each is listed once.
  mark.ownerSVGElement.setAttribute("role", "group");
  mark.replaceWith(link);
  link.append(mark.querySelector("title"), mark, target);
}

// The server escapes all text in the report. A shadow root keeps its styles and the page's apart.
async function report(id, query, points, signal) {
  const [text, earlier] = await Promise.all([
    request(`sweeps/${id}/report`, { query, signal }).then((response) => response.text()),
    query.baseline ? pointsOf(query.baseline, signal) : new Map(),
  ]);
  const parsed = new DOMParser().parseFromString(text, "text/html");
  const host = make("div", { id: "report" });
  const root = fill(host.attachShadow({ mode: "open" }), [...parsed.querySelectorAll("style")], make("style", {}, LINK_STYLE), [...parsed.body.children]);
  for (const mark of root.querySelectorAll("[data-point]")) {
    const [content, codec, rate, isBaseline] = JSON.parse(mark.dataset.point);
    const point = (isBaseline ? earlier : points).get(pointOf({ content, codec, rate }));
    if (point) linkMark(mark, point.href);
  }
  const [head, ...lines] = root.querySelectorAll("#points tr");
  head.prepend(make("th", {}, "decode"));
  [...points.values()].forEach(({ href, title }, n) => lines[n].prepend(make("td", {}, make("a", { href, "aria-label": `View ${title}` }, "View"))));
  root.querySelector(".charts")?.before(make("p", { className: "note" }, "Click a point to see its decode."));
  return host;
}

function comparer(sweep, baseline, anchorName, signal) {
  const search = make("input", { type: "search", placeholder: "Name, codec or id" });
  const [chosen, anchor] = [make("select", { required: true }), make("select")];
  let sweeps = [];

  async function find() {
    const words = search.value;
    const { items } = await pageOf("sweeps", { search: words }, signal);
    if (words !== search.value) return;
    const others = items.filter((item) => ![sweep.id, baseline?.id].includes(item.id) && ["succeeded", "failed"].includes(item.status));
    sweeps = baseline && (!words || items.some(({ id }) => id === baseline.id)) ? [baseline, ...others] : others;
    fill(chosen, sweeps.length ? sweeps.map((item) => option(item.id, `${sweepTitle(item)} (${when(item)})`)) : option("", "None was found"));
    listAnchors();
  }

  function listAnchors() {
    const codecs = sweeps[chosen.selectedIndex]?.codecs ?? [];
    fill(anchor, sweep.codecs.every((codec) => codecs.includes(codec)) && option("", "Each codec's namesake"), codecs.map((codec) => option(codec)));
    if (codecs.includes(anchorName)) anchor.value = anchorName;
  }

  function compare(event) {
    event.preventDefault();
    location.hash = address({ sweep: sweep.id, baseline: chosen.value, anchor: anchor.value });
  }

  search.oninput = () => find().catch(complain);
  chosen.onchange = listAnchors;
  const form = make("form", { className: "row", onsubmit: compare },
    field("Search sweeps", search), field("Baseline", chosen), field("Anchor", anchor), make("button", { className: "main" }, "Compare"));
  return make("details", { ontoggle: ({ target }) => target.open && search.oninput() }, make("summary", {}, "Compare with another sweep"), form);
}

export async function sweepScreen(main, { route, signal, catalog }) {
  const fetched = (id, query) => ask(`sweeps/${encodeURIComponent(id)}`, { query, signal });
  const query = { baseline: route.get("baseline"), anchor: route.get("anchor") };
  const [sweep, baseline] = await Promise.all([fetched(route.get("sweep")), query.baseline && fetched(query.baseline)]);
  const { buttons, status, update } = controls("sweep", sweep, sweepTitle(sweep));
  const file = make("select", { "aria-label": "File to download" }, catalog.sweep_files.map((name) => option(name)));
  const saved = () => download(`sweeps/${sweep.id}/report`, { ...query, file: file.value }, `${sweepTitle(sweep).slice(0, 80)}.${file.value}`);
  const [save, body] = [button("Download", action(saved)), make("div")];

  async function show(now) {
    update(now);
    enable(save, false);
    if (isLive(now)) return false;
    const points = await pointsOf(sweep.id, signal);
    const links = () => [make("h2", {}, "Decodes"), make("ul", {}, [...points.values()].map(({ href, title }) => make("li", {}, make("a", { href }, title))))];
    if (now.status !== "succeeded" && !baseline) return fill(body, links());
    try {
      fill(body, await report(sweep.id, query, points, signal));
      enable(save, true);
    } catch (error) {
      if (![409, 422].includes(error.status)) throw error;
      fill(body, make("p", { className: "bad" }, error.message), links());
    }
    return true;
  }

  const link = (item, text) => make("a", { href: address({ sweep: item.id }) }, text);
  const ended = await show(sweep);
  fill(main,
    heading(sweepTitle(sweep)),
    make("p", { className: "dim" }, `A sweep from ${when(sweep)}`),
    row(buttons, make("span", { className: "joined" }, file, save)), comparer(sweep, baseline, query.anchor, signal),
    baseline ? make("p", { id: "status" }, make("span", {}, "Compared with ", link(baseline, sweepTitle(baseline)), " as the baseline, without gates. ", link(sweep, "Its own verdict"))) : status,
    body,
  );
  if (!ended) follow(signal, 100, async () => show(await fetched(sweep.id, { wait: 1 })));
}
