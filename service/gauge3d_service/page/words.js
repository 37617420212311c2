// How numbers, states and errors are worded.
import { make } from "./dom.js";

export const whole = (number) => number.toLocaleString("en");
export const rounded = (number, digits = 3) => String(Number(number.toPrecision(digits)));
export const counted = (number, thing) => `${whole(number)} ${thing}${number === 1 ? "" : "s"}`;
export const when = (item) => new Date(item.created_at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const isLive = (item) => item.status === "queued" || item.status === "running";
export const jobTitle = (job) => job.name ?? job.reference.name;
export const sweepTitle = (sweep) => sweep.name ?? `${sweep.codecs.join(", ")} on ${sweep.contents.join(", ")}`;

export function size(bytes) {
  const power = Math.min(Math.max(Math.floor(Math.log10(bytes) / 3), 0), 4);
  return `${rounded(bytes / 1000 ** power)} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}

// The registry gives each score's format as Python's, such as ".2f".
export function scoreText(value, { format }) {
  if (value === "Infinity") return "∞";
  const digits = Number(format.match(/\d+/));
  return format.endsWith("f") ? value.toFixed(digits) : rounded(value, digits);
}

// The library's errors name the command's flags. Here the same settings are options of the form.
export const advice = (text) => text.replace(/(?<= )--([a-z]+(?:-[a-z]+)*)(?: \([a-z_]+\))?/g, (_, flag) => `the option ${flag.replaceAll("-", "_")}`);
export const failure = (text) => make("p", { className: "bad" }, advice(text));

export function progressText({ progress: { total, completed, failed } }) {
  return `${whole(completed - failed)} of ${counted(total, "decode")} scored` + (failed ? `, ${whole(failed)} failed` : "");
}

// A word, its colour and its reason. Green is only for a job that scored everything, and a sweep that passed.
export function verdict(item) {
  const count = progressText(item);
  if (isLive(item) || item.status === "canceled") return { word: item.status, tone: "plain", reason: count };
  if ("passed" in item) return item.passed ? { word: "passed", tone: "good", reason: count } : { word: "failed", tone: "bad", reason: item.reason };
  if (item.error) return { word: "failed", tone: "bad", reason: advice(item.error.detail) };
  return item.progress.failed ? { word: "incomplete", tone: "warn", reason: count } : { word: "scored", tone: "good", reason: count };
}
