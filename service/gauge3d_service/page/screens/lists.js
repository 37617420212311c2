// The lists of jobs and of sweeps. A row's state is kept up to date in place, but rows come and go only when asked for.
import { action, ask, complain, follow } from "../api.js";
import { address, button, enable, fill, heading, make, row, tick, write } from "../dom.js";
import { isLive, jobTitle, sweepTitle, verdict, when } from "../words.js";

const PAGE = 20;
const REFRESH_MS = 1500;

// A search may give short pages, since the server looks at only so many items for each request.
export async function pageOf(kind, query, signal) {
  const items = [];
  let cursor = query.cursor;
  do {
    const page = await ask(kind, { query: { ...query, cursor, limit: PAGE - items.length }, signal });
    items.push(...page[kind]);
    cursor = page.next_cursor;
  } while (cursor && items.length < PAGE);
  return { items, cursor };
}

// `describe` gives an item's link and its line of facts.
function line(item, describe) {
  const [link, about] = describe(item);
  const [badge, reason] = [make("span"), make("span", { className: "reason" })];
  const element = make("li", {}, link, badge, make("small", { className: "dim" }, when(item), about), reason);
  const state = { element, update };

  function update(now) {
    const said = verdict(now);
    state.live = isLive(now);
    badge.className = `badge ${said.tone}`;
    write(badge, said.word);
    write(reason, (reason.title = said.reason));
  }
  update(item);
  return state;
}

async function listScreen(main, { route, signal }, kind, describe, filter) {
  const search = make("input", { type: "search", value: route.get("search") ?? "", "aria-label": "Search", placeholder: "Name, file, codec or id" });
  const list = make("ul", { className: `items ${kind}` });
  const older = make("a", {}, "Older");
  const newest = button("Show newer", action(() => load()));
  let lines, query, loads = 0;

  async function load(cursor) {
    const [asked, number] = [{ search: search.value.trim(), cursor, ...filter?.query() }, ++loads];
    const page = await pageOf(kind, asked, signal);
    if (number !== loads) return;
    const fields = { [kind]: true, search: asked.search, ...filter?.fields() };
    history.replaceState(history.state, "", address({ ...fields, cursor }));
    [query, lines] = [asked, new Map(page.items.map((item) => [item.id, line(item, describe)]))];
    fill(list, lines.size ? [...lines.values()].map(({ element }) => element) : make("p", { className: "dim" }, `No ${kind} were found.`));
    Object.assign(older, { href: address({ ...fields, cursor: page.cursor }), hidden: !page.cursor });
    enable(newest, Boolean(cursor));
  }

  async function refresh() {
    const [shown, latest] = [lines, new Map((await ask(kind, { query: { ...query, limit: PAGE }, signal }))[kind].map((item) => [item.id, item]))];
    for (const [id, own] of shown) {
      if (!own.live) continue;
      const gone = (error) => (error.status === 404 ? void (own.live = false) : Promise.reject(error));
      const item = latest.get(id) ?? (await ask(`${kind}/${id}`, { signal }).catch(gone));
      if (item) own.update(item);
    }
    if (shown === lines && !query.cursor) enable(newest, latest.size > 0 && !shown.has([...latest.keys()][0]));
  }

  const reload = (event) => {
    event.preventDefault();
    load().catch(complain);
  };
  if (filter) filter.element.onchange = reload;
  await load(route.get("cursor"));
  const form = make("form", { className: "row", role: "search", onsubmit: reload }, search, make("button", {}, "Search"), filter?.element, newest);
  fill(main, heading(kind === "jobs" ? "Jobs" : "Sweeps"), form, list, row(older));
  follow(signal, REFRESH_MS, refresh);
}

export function jobsScreen(main, context) {
  const box = make("input", { type: "checkbox", checked: context.route.has("all") });
  const filter = {
    element: tick("With the jobs of sweeps", box),
    query: () => ({ in_sweep: box.checked ? null : false }),
    fields: () => ({ all: box.checked || null }),
  };
  const describe = (job) => [
    make("a", { href: address({ job: job.id }) }, jobTitle(job)),
    [job.sweep && [" · ", make("a", { href: address({ sweep: job.sweep }) }, "part of a sweep")], job.name && ` · ${job.reference.name}`],
  ];
  return listScreen(main, context, "jobs", describe, filter);
}

export function sweepsScreen(main, context) {
  const describe = (sweep) => [
    make("a", { href: address({ sweep: sweep.id }) }, sweepTitle(sweep)),
    sweep.name && ` · ${sweepTitle({ ...sweep, name: null })}`,
  ];
  return listScreen(main, context, "sweeps", describe);
}
