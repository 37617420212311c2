// The team's storage, and the workers.
import { action, ask, follow } from "../api.js";
import { button, fill, heading, make, table, write } from "../dom.js";
import { counted, size } from "../words.js";

const REFRESH_MS = 2000;
const TONES = { ready: "good", failed: "bad", starting: "plain" };

export async function serverScreen(main, { signal }) {
  const [used, list] = [make("p", { id: "usage" }), make("div", { id: "workers" })];
  let drawn;

  async function refresh() {
    const [usage, { workers }] = await Promise.all([ask("usage", { signal }), ask("workers", { signal })]);
    const quota = usage.quota_bytes === null ? "with no quota" : `of a quota of ${size(usage.quota_bytes)}`;
    write(used, `Team ${usage.team} has ${counted(usage.files, "file")}: ${size(usage.bytes)}, ${quota}.`);
    if (drawn === (drawn = JSON.stringify(workers))) return;
    const cells = ({ name, device, version, status, error }) => [name, device, version, [make("span", { className: `badge ${TONES[status]}` }, status), " ", error]];
    fill(list, workers.length ? table(["name", "device", "version", "status"], workers.map(cells)) : make("p", { className: "bad" }, "No worker is running, so jobs wait."));
  }

  async function tidy() {
    if (!confirm("Delete the team's files that no job names? An upload that is under way loses its files too.")) return;
    await ask("files", { method: "DELETE" });
    await refresh();
  }

  await refresh();
  fill(main, heading("Server"), make("h2", {}, "Storage"), button("Delete unused files", action(tidy)), used, make("h2", {}, "Workers"), list);
  follow(signal, REFRESH_MS, refresh);
}
