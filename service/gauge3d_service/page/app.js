// Shows the screen that the address names. A screen is a function of its element and { route, signal, catalog }.
import { ask, forgetToken, isSignedIn, setTrouble } from "./api.js";
import { button, fill, heading, make } from "./dom.js";
import { decodeScreen } from "./screens/decode.js";
import { jobScreen } from "./screens/job.js";
import { jobsScreen, sweepsScreen } from "./screens/lists.js";
import { serverScreen } from "./screens/server.js";
import { signInScreen } from "./screens/sign-in.js";
import { submitScreen } from "./screens/submit.js";
import { sweepScreen } from "./screens/sweep.js";
import { failure } from "./words.js";

// The first of these fields that the address has picks the screen, and the link that is marked in the header.
const SCREENS = [
  ["decode", decodeScreen, null],
  ["job", jobScreen, "#jobs"],
  ["jobs", jobsScreen, "#jobs"],
  ["sweep", sweepScreen, "#sweeps"],
  ["sweeps", sweepsScreen, "#sweeps"],
  ["server", serverScreen, "#server"],
];
const account = document.querySelector("#account");
let leaving = new AbortController();
let catalog;

async function loadCatalog(signal) {
  const [metrics, { models }, { team }] = await Promise.all(["metrics", "models", "usage"].map((path) => ask(path, { signal })));
  account.hidden = !isSignedIn();
  account.querySelector("#team").textContent = `Team ${team}`;
  return { ...metrics, models };
}

// Each screen gets an element of its own, so that a late answer cannot draw into the next one.
function clear() {
  leaving.abort();
  leaving = new AbortController();
  setTrouble("");
  const main = make("main");
  document.querySelector("main").replaceWith(main);
  return main;
}

function signIn() {
  forgetToken();
  account.hidden = true;
  catalog = undefined;
  signInScreen(clear(), show);
}

async function show() {
  const main = clear();
  const { signal } = leaving;
  const route = new URLSearchParams(location.hash.slice(1));
  const [, screen, link] = SCREENS.find(([name]) => route.has(name)) ?? [null, submitScreen, "#"];
  for (const each of document.querySelectorAll("nav a")) each.setAttribute("aria-current", each.getAttribute("href") === link && "page");
  try {
    catalog ??= await loadCatalog(signal);
    await screen(main, { route, signal, catalog });
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 401) return signIn();
    fill(main, heading("This cannot be shown"), failure(error.message), button("Try again", show));
  }
  if (signal.aborted) return;
  if (!main.contains(document.activeElement)) main.querySelector("h1").focus({ preventScroll: true });
  scrollTo(0, history.state?.scrolled ?? 0);
}

account.querySelector("button").onclick = () => {
  forgetToken();
  location.reload(); // Nothing of the team stays in memory.
};
history.scrollRestoration = "manual";
addEventListener("click", (event) => {
  if (event.composedPath().some((node) => node.localName === "a")) history.replaceState({ scrolled: scrollY }, "");
});
addEventListener("hashchange", show);
addEventListener("unauthorized", signIn);
addEventListener("storage", ({ key }) => key === "token" && location.reload()); // Another tab signed in or out.
// A file that misses its place would otherwise be opened by the browser, and the form be lost.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
show();
