// What the screens of a job and of a sweep share: the verdict, and the buttons to cancel and delete.
import { action, ask, request } from "./api.js";
import { button, enable, make, write } from "./dom.js";
import { isLive, progressText, verdict } from "./words.js";

// The buttons never change place, so Delete cannot come under a pointer that is about to click Cancel.
export function controls(kind, item, title) {
  const path = `${kind}s/${item.id}`;
  const [badge, reason] = [make("span"), make("span", { className: kind === "job" ? "line" : "" })];
  const cancel = button("Cancel", action(async () => update(await ask(`${path}/cancel`, { method: "POST" }))));

  async function remove() {
    const loss = item.sweep ? " Its sweep will lose its report." : "";
    if (!confirm(`Delete the ${kind} ${title} and its results?${loss}`)) return;
    await request(path, { method: "DELETE" });
    location.replace(`#${kind}s`);
  }

  function update(now) {
    if (isLive(now) && !isLive(item)) return; // An answer that was overtaken by the cancellation's.
    const said = verdict((item = now));
    badge.className = `badge ${said.tone}`;
    write(badge, said.word);
    write(reason, kind === "job" ? progressText(now) : said.reason); // A job's results lie below, and must not move.
    enable(cancel, isLive(now));
  }

  update(item);
  return { update, buttons: [cancel, button("Delete", action(remove))], status: make("p", { id: "status", role: "status" }, badge, reason) };
}
