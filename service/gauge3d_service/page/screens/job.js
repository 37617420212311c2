// One job. Results are added below the earlier ones as they come, and nothing that can be clicked lies below them.
import { action, ask, download, follow } from "../api.js";
import { controls } from "../controls.js";
import { address, button, enable, facts, fill, heading, make, row } from "../dom.js";
import { optionFields } from "../options.js";
import { conditions, counts, direction, remarkList, scoredPoints, scoreTitle } from "../results.js";
import { failure, isLive, jobTitle, scoreText, when } from "../words.js";

function resultTable(job, catalog) {
  const head = make("tr");
  const element = make("table", { id: "scores", className: "cards", hidden: true }, make("thead", {}, head));
  const rows = [];
  let columns = [];

  function fillRow({ line, name, result }) {
    while (name.nextSibling) name.nextSibling.remove();
    const cell = (title, text) => make("td", { className: "number", "data-of": title }, text);
    line.append(
      ...columns.map((score) => cell(scoreTitle(score), score.key in result.scores && scoreText(result.scores[score.key], score))),
      cell("points", scoredPoints(result) || null),
    );
  }

  function add(results) {
    const known = new Set([...columns.map(({ key }) => key), ...results.flatMap((result) => Object.keys(result.scores))]);
    const wanted = Object.values(catalog.scores).filter((score) => score.main && known.has(score.key));
    const first = wanted.length > columns.length ? 0 : rows.length;
    columns = wanted;
    for (const result of results) {
      const href = address({ job: job.id, decode: rows.length });
      const name = make("th", { scope: "row" }, result.distorted.points === null ? result.distorted.name : make("a", { href }, result.distorted.name));
      const said = make("td", { colSpan: 99 }, result.error && failure(result.error.detail), remarkList(result));
      const line = make("tr", {}, name);
      element.append(make("tbody", {}, line, said.textContent ? make("tr", { className: "said" }, said) : null));
      rows.push({ line, name, result });
    }
    rows.slice(first).forEach(fillRow);
    const title = (score) => make("th", { scope: "col", className: "number", title: `${score.meaning}; ${direction(score)}` },
      score.key, make("small", {}, scoreTitle(score).slice(score.key.length)));
    if (first === 0) fill(head, make("th", { scope: "col" }, "decode"), columns.map(title), make("th", { scope: "col", className: "number" }, "points"));
    element.hidden = !rows.length;
  }

  return { element, add, meanings: () => facts(columns.map((score) => [score.key, `${score.meaning}; ${score.unit && `in ${score.unit}; `}${direction(score)}`])) };
}

// The same stored files with other options, as an error may advise.
function scoreAgain(job, catalog) {
  const options = optionFields(catalog, job.options, false);
  async function submit() {
    const { distorted } = await ask(`jobs/${job.id}/files`);
    const json = { ...job.options, ...options.values(), name: job.name, reference: job.reference, distorted };
    location.hash = address({ job: (await ask("jobs", { method: "POST", json })).id });
  }
  const form = make("form", { onsubmit: action(submit) }, options.element, make("button", { className: "main" }, "Score again"));
  return make("details", {}, make("summary", {}, "Change the options"), form);
}

export async function jobScreen(main, { route, signal, catalog }) {
  const path = `jobs/${encodeURIComponent(route.get("job"))}`;
  const job = await ask(path, { signal });
  const [results, table, ending] = [[], resultTable(job, catalog), make("div")];
  const { buttons, status, update } = controls("job", job, jobTitle(job));
  const save = button("Download JSON", action(() => download(path, {}, `${jobTitle(job)}.json`)));

  function show(now) {
    update(now);
    results.push(...now.results);
    table.add(now.results);
    enable(save, results.length > 0);
    if (isLive(now)) return false;
    const isNews = now.error && !results.some((result) => result.error?.detail === now.error.detail);
    fill(ending, isNews && failure(now.error.detail), results.some((result) => !result.error) && [
      make("p", { className: "dim" }, "Open a decode to see its damage and all its scores."),
      make("h2", {}, "What the scores mean"), table.meanings(),
      make("h2", {}, "How they were computed"), conditions(results, [["Reference", `${job.reference.name}: ${counts(results[0].reference)}`]]),
    ]);
    return true;
  }

  fill(main,
    heading(jobTitle(job)),
    make("p", { className: "dim" }, `A job against ${job.reference.name}, from ${when(job)}`,
      job.sweep && [", and ", make("a", { href: address({ sweep: job.sweep }) }, "part of a sweep")]),
    row(buttons, save), scoreAgain(job, catalog), status, make("div", { className: "scroll" }, table.element), ending,
  );
  if (!show(job)) follow(signal, 100, async () => show(await ask(path, { query: { wait: 2, after: results.length }, signal })));
}
