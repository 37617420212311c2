// Requests to the service. The token goes in a header, and never in an address.
import { make, write } from "./dom.js";

const UNREACHABLE = "The server cannot be reached.";
const storedToken = () => sessionStorage.getItem("token") ?? localStorage.getItem("token");
const authorization = (token) => (token ? { Authorization: `Bearer ${token}` } : {});

export const isSignedIn = () => storedToken() !== null;

export function forgetToken() {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem("token");
}

// `status` is 0 if there was no answer.
export class Refusal extends Error {
  constructor(status, body) {
    let detail = status ? `The server, or a proxy before it, answered with status ${status}.` : UNREACHABLE;
    try {
      detail = JSON.parse(body).detail ?? detail;
    } catch {} // A proxy's own errors are not JSON.
    super(detail);
    this.status = status;
  }
}

export async function request(path, { query = {}, json, token = storedToken(), ...options } = {}) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value !== null && value !== undefined && value !== "")));
  const headers = { ...authorization(token), ...(json && { "Content-Type": "application/json" }) };
  const response = await fetch(`v1/${path}${search && "?"}${search}`, { headers, body: json && JSON.stringify(json), ...options }).catch((error) => {
    throw error.name === "AbortError" ? error : new Refusal(0);
  });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

export const ask = async (path, options) => (await request(path, options)).json();

// A form with files. Only XMLHttpRequest tells how much has been sent.
export function upload(path, form, onProgress, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const sending = new XMLHttpRequest();
    sending.open("POST", `v1/${path}`);
    for (const header of Object.entries(authorization(storedToken()))) sending.setRequestHeader(...header);
    sending.upload.onprogress = ({ loaded, total }) => onProgress(loaded, total);
    sending.onabort = () => reject(signal.reason);
    sending.onerror = () => reject(new Error("The upload failed: the server is away or takes nothing this large, or a file has changed since it was chosen."));
    sending.onload = () => (sending.status === 202 ? resolve(JSON.parse(sending.response)) : reject(new Refusal(sending.status, sending.response)));
    signal.addEventListener("abort", () => sending.abort());
    sending.send(form);
  });
}

// A plain link cannot send the token, so the file is fetched first. Without `name`, it has the one that the server gives.
export async function download(path, query, name) {
  const response = await request(path, { query });
  name ??= decodeURIComponent(/UTF-8''(.*)/.exec(response.headers.get("Content-Disposition"))[1]);
  const href = URL.createObjectURL(new Blob([await response.blob()], { type: "application/octet-stream" }));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// What went wrong outside a screen's own content. It floats over the page, so that nothing moves.
export const setTrouble = (text) => write(document.querySelector("#trouble"), text);

export function complain(error) {
  if (error.status === 401) dispatchEvent(new Event("unauthorized"));
  else if (error.name !== "AbortError") setTrouble(error.message);
}

// A handler for a button, which does its work once however fast it is clicked.
export function action(work) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy || event.currentTarget.getAttribute("aria-disabled") === "true") return;
    busy = true;
    setTrouble("");
    await work().catch(complain);
    busy = false;
  };
}

// Repeats `step` until it returns true or the screen is left. It outlasts a restart of the server.
export async function follow(signal, pause, step) {
  for (let failing = false; !signal.aborted; ) {
    await new Promise((resolve) => setTimeout(resolve, failing || document.hidden ? 1000 : pause));
    if (document.hidden || signal.aborted) continue;
    try {
      const done = await step();
      if (failing) setTrouble("");
      failing = false;
      if (done) return;
    } catch (error) {
      complain(error);
      if (error.status >= 400 && error.status < 500) return;
      failing = true;
    }
  }
}
