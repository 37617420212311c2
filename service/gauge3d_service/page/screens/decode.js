// One decode: its damage in the viewer, and then all that its result says. The camera stays as other decodes are chosen.
import { action, ask, complain, download, setTrouble } from "../api.js";
import { address, button, enable, field, fill, heading, make, option, row, table } from "../dom.js";
import { conditions, counts, direction, remarkList, remarks, scoreTitle } from "../results.js";
import { damageView } from "../viewer/damage.js";
import { counted, failure, jobTitle, scoreText } from "../words.js";
import { decodeTitle } from "./sweep.js";

// The decodes that can be chosen: those of the job, or of the same content in its sweep.
async function siblings(job, number, signal) {
  if (!job.sweep) {
    const decodes = job.results.map((result, n) => ({ job: job.id, result: n, title: result.distorted.name }));
    return { decodes, back: make("a", { href: address({ job: job.id }) }, `the job ${jobTitle(job)}`) };
  }
  const { decodes } = await ask(`sweeps/${job.sweep}/decodes`, { signal });
  const content = decodes.find((decode) => decode.job === job.id && decode.result === number)?.content;
  return {
    decodes: decodes.filter((decode) => decode.content === content).map((decode) => ({ ...decode, title: decodeTitle(decode) })),
    back: make("a", { href: address({ sweep: job.sweep }) }, "its sweep"),
  };
}

// The maps that this kind of reference can have. The first is that of the result's first metric that shows damage.
function mapsFor(result, catalog) {
  const metric = (kind) => catalog.metrics.find(({ name }) => name === catalog.maps[kind]);
  const lacks = { faces: !("faces" in result.reference), splats: !("views" in result.details) };
  const kinds = Object.keys(catalog.maps).filter((kind) => !metric(kind).needs.some((need) => lacks[need]));
  const isOwn = (kind) => kind in catalog.error_maps && metric(kind).name in result.details;
  return { kinds, first: kinds.find(isOwn) ?? "d1" };
}

function account(result, catalog) {
  const scores = Object.values(catalog.scores).filter(({ key }) => key in result.scores);
  const cells = (score) => [score.key, `${scoreText(result.scores[score.key], score)} ${score.unit}`, direction(score), score.meaning];
  const files = [["Reference", result.reference], ["Decode", result.distorted]].map(([term, file]) => [term, `${file.name}: ${counts(file)}`]);
  return [
    result.error && failure(result.error.detail), remarkList(result),
    scores.length > 0 && [make("h2", {}, "Scores"), table(["score", "value", "direction", "meaning"], scores.map(cells))],
    make("h2", {}, "How they were computed"), conditions([result], files),
  ];
}

function brief(result, catalog) {
  const scores = Object.values(catalog.scores).filter(({ key, main }) => main && key in result.scores);
  const said = result.error ? "not scored" : remarks(result).length > 0 && `${counted(remarks(result).length, "note")} below`;
  return [
    said && make("span", { className: `badge ${result.error ? "bad" : "warn"}` }, said),
    scores.map((score) => make("span", {}, `${scoreTitle(score)} `, make("b", {}, scoreText(result.scores[score.key], score)))),
  ];
}

export async function decodeScreen(main, { route, signal, catalog }) {
  const jobs = new Map();
  async function resultOf(id, number) {
    if (!jobs.get(id)?.results[number]) jobs.set(id, await ask(`jobs/${encodeURIComponent(id)}`, { signal }));
    const { results, error } = jobs.get(id);
    if (!results[number]) throw new Error(error?.detail ?? "This decode has no result.");
    return results[number];
  }

  const [id, number] = [route.get("job"), Number(route.get("decode"))];
  const { kinds, first } = mapsFor(await resultOf(id, number), catalog);
  const { decodes, back } = await siblings(jobs.get(id), number, signal);
  const chosen = make("select", {}, decodes.map(({ title }, n) => option(n, title)));
  chosen.value = decodes.findIndex((decode) => decode.job === id && decode.result === number);
  const map = make("select", {}, kinds.map((kind) => option(kind, kind in catalog.error_maps ? kind : `${kind} (not damage)`)));
  map.value = kinds.includes(route.get("map")) ? route.get("map") : first;

  const [title, summary, below] = [heading(""), make("p", { className: "brief" }), make("div", { id: "result" })];
  const view = damageView(signal);
  const path = ({ job, result } = decodes[chosen.value]) => `jobs/${job}/results/${result}`;
  const saver = (format) => button(`Download ${format.toUpperCase()}`, action(() => download(`${path()}/error-map`, { kind: map.value, format })));
  const stepper = (text, by) => button(text, () => decodes[chosen.selectedIndex + by] && ((chosen.selectedIndex += by), chosen.onchange()));
  const [previous, next] = [stepper("Previous", -1), stepper("Next", 1)];

  async function show() {
    const decode = decodes[chosen.value];
    enable(previous, chosen.selectedIndex > 0);
    enable(next, chosen.selectedIndex < decodes.length - 1);
    setTrouble("");
    history.replaceState(history.state, "", address({ job: decode.job, decode: decode.result, map: map.value }));
    view.show(path(), decode.job, map.value);
    heading(decode.title, title);
    fill(summary);
    const result = await resultOf(decode.job, decode.result).catch((error) => error);
    if (decode !== decodes[chosen.value] || signal.aborted) return;
    if (result instanceof Error) return fill(below, failure(result.message));
    heading(decode.content ? `${decode.content}, ${decode.title}` : decode.title, title);
    fill(summary, brief(result, catalog));
    fill(below, account(result, catalog));
  }

  chosen.onchange = map.onchange = () => show().catch(complain);
  title.className = "line";
  fill(main,
    title, make("p", { className: "dim line" }, "Back to ", back),
    row(field("Decode", chosen), previous, next, field("Error map", map), saver("png"), saver("ply")), summary, view.element, below,
  );
  await show();
}
