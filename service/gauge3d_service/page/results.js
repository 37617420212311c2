// What is said about results beside their scores: all that a reader needs to trust them.
import { facts, make } from "./dom.js";
import { advice, counted, rounded, whole } from "./words.js";

export const direction = ({ better }) => `${better} is better`;
export const scoreTitle = ({ key, unit, better }) => `${key}${unit && ` (${unit})`} ${better === "higher" ? "↑" : "↓"}`;

// Its notes, and what was skipped and why.
export function remarks(result) {
  const skipped = [...Map.groupBy(Object.keys(result.skipped), (metric) => result.skipped[metric])];
  return [...result.notes.map((note) => note.detail), ...skipped.map(([why, metrics]) => `Skipped ${metrics.join(", ")}: ${why}`)].map(advice);
}

export const remarkList = (result) => make("ul", { className: "remarks" }, remarks(result).map((text) => make("li", {}, text)));

export function counts({ points, faces, dropped }) {
  if (points === null) return "not read";
  return [counted(points, "point") + (dropped ? ` (${whole(dropped)} dropped)` : ""), faces && counted(faces, "face")].filter(Boolean).join(", ");
}

// The points that were scored, and their share of the reference's.
export function scoredPoints({ reference, distorted }) {
  const [own, theirs] = [distorted, reference].map(({ points, dropped = 0 }) => points - dropped);
  return distorted.points === null ? "" : `${whole(own)} (${rounded((100 * own) / theirs)}%)`;
}

// The peaks and models that the results were computed with, each with its metrics, after the pairs in `first`.
export function conditions(results, first) {
  const used = new Map();
  for (const [metric, details] of results.flatMap((result) => Object.entries(result.details))) {
    for (const [term, value] of [["Peak", details.peak && rounded(details.peak, 9)], ["Model", details.model]]) {
      if (value) used.set(`${term} ${value}`, [term, value, new Set([...(used.get(`${term} ${value}`)?.[2] ?? []), metric])]);
    }
  }
  const computed = new Set(results.filter((result) => result.device).map((result) => `${result.device}, by gauge3d ${result.version}`));
  return facts([
    ...first,
    ...[...used.values()].map(([term, value, metrics]) => [`${term} of ${[...metrics].join(", ")}`, value]),
    ...[...computed].map((text) => ["Computed on", text]),
  ]);
}
